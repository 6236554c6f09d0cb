/* When to poll what, and when to yield the processor. This directory holds all such policy; the
 * transports only do as they are told, and report what happened and their next deadline.
 *
 * Every poll reads shared memory. All else is due at some time on the worker's clock. */
#pragma once

#include "base/tuning.h"

struct peer;
struct worker;

/* Sockets that are polled the less often, the longer they have been quiet. */
struct backoff {
    uint64_t active_at, polled_at;
};

struct progress {
    unsigned polls_to_clock; /* that may still pass without a reading */
    unsigned stride;
    uint64_t now; /* the last reading */

    struct backoff poller, direct;
    uint64_t timers_at, demotion_at;

    /* Time spent polling in vain: since there was work, and since then or the last yield. */
    uint64_t idle_for, spun_for;
    atomic_uint crowding; /* above 0 while yielding lets others run; not under the lock */

    /* On a crowded host. */
    bool was_vain_test;       /* the last poll */
    uint64_t operations_seen; /* by it */
    uint64_t at_work_until;
};

/* Reading the clock costs as much as several polls or batched sends, so calls in quick succession
 * share a reading. Returns for how many the next one stands, given that the last `stride` calls
 * took `elapsed`. */
static inline unsigned next_stride(unsigned stride, uint64_t elapsed)
{
    if (elapsed >= 2 * tuning.clock_resolution || stride == 0)
        return 1;
    return elapsed >= tuning.clock_resolution
               ? stride
               : (unsigned)min_u64(2 * (uint64_t)stride, tuning.clock_stride_max);
}

/* The application's next poll will look at everything. */
static inline void progress_reset(struct progress *progress)
{
    progress->polls_to_clock = progress->stride = 0;
    progress->timers_at = 0;
}

/* A poll of all sockets and timers, whether they are due or not. True if anything happened. It does
 * not count as the application's. */
bool worker_poll_all(struct worker *worker);

/* A send that counts as complete is not yet on its way, and its caller has no reason to poll. The
 * first two are for one in the peer's queue or without a connection, and may poll; the last is for
 * one that found its socket full, and raises no event. */
bool progress_has_unsent(const struct peer *peer);
void progress_attend_to_queue(struct peer *peer);
void progress_attend_to_socket(struct peer *peer);

/* Returns 0 if there is work to do. Otherwise the poller's descriptor will be ready when there is,
 * and worker_poll_all() is due by the time returned. */
uint64_t worker_prepare_sleep(struct worker *worker);
