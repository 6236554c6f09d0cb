/* The time that the application spends waiting, and what it waits for. All of it is noted when a
 * wait yields, so one that ends within its first spin costs nothing, and is not counted. */
#pragma once

#include "base/clock.h"
#include "proto/status.h"

#define REPORT_PATIENCE (20 * MSEC) /* by when a thread that only polls has come to yield */

struct worker;

/* Under the worker's lock. */
struct waiting {
    uint64_t total;
    uint64_t noted_at;
    const void *thread;      /* that noted it then */
    uint64_t yielded_before; /* by that thread */
    uint64_t unattributed;   /* to a peer, for the statistics */
    uint64_t sample_cost;
    uint64_t sleepers_noted_at;

    /* Polls outside any blocked call may be a wait, or tests between steps of work. */
    unsigned tightness; /* rises while little time passes between them */
    uint64_t polling_since, steps_seen;

    /* Each thread that waits adds itself to the report, once for each time it is asked. */
    atomic_uint blocked_calls; /* that have been looked at, and have not ended */
    uint64_t asked_at;
    bool is_asked, has_poller;
    struct status report;
};

/* Whether this thread is surely in no blocked call. The provider cannot tell. */
bool waiting_is_test(const struct worker *worker);

/* Before a yield. It may let go of the lock meanwhile. Returns whether anybody needs that yield's
 * duration. */
bool waiting_note(struct worker *worker, uint64_t now);

/* After it, if so. Without the lock. */
void waiting_note_yield(uint64_t duration);

/* With the yield that is under way, which on a crowded host can be long. */
uint64_t waiting_total(const struct worker *worker, uint64_t now);

/* Before the number of threads that sleep in a wait changes. */
void waiting_note_sleepers(struct worker *worker);

/* Starts the report afresh, and returns the time. It is whole once the second says so. */
uint64_t waiting_ask(struct worker *worker);
bool waiting_has_answered(struct worker *worker, uint64_t asked_at);
