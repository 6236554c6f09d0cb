/* Waiting: polls, and when to give up the processor between them. */
#include "engine/peer.h"

#include <sched.h>
#include <sys/resource.h>

static unsigned crowding_of(const struct worker *worker)
{
    return atomic_load_explicit(&worker->progress.crowding, memory_order_relaxed);
}

bool worker_is_crowded(const struct worker *worker)
{
    return crowding_of(worker) > 0;
}

static long involuntary_switches(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nivcsw : 0;
}

/* Counting ranks and cores would miss other jobs, containers and pinning. Whether yields let
 * anything else run shows crowding whatever its cause. `crowding` counts down the yields until
 * that is asked again, as the question costs more than a yield. */
static void yield_and_judge_crowding(struct worker *worker)
{
    static _Thread_local long switches;
    unsigned crowding = crowding_of(worker);
    if (crowding == 0)
        switches = involuntary_switches();
    sched_yield();
    if (crowding <= 1) {
        long before = switches;
        switches = involuntary_switches();
        crowding = switches == before ? 0 : (unsigned)tuning.crowded_yields;
    } else {
        crowding--;
    }
    atomic_store_explicit(&worker->progress.crowding, crowding, memory_order_relaxed);
}

static NOINLINE void unlock_and_yield(struct worker *worker)
{
    uint64_t start = worker->progress.now;
    bool is_timed = waiting_note(worker, start);
    worker->progress.spun_for = 0;
    worker->progress.polls_to_clock = 0;
    worker_unlock(worker);
    helper_expect_return(&worker->helper, true);
    yield_and_judge_crowding(worker);
    helper_expect_return(&worker->helper, false);
    if (is_timed)
        waiting_note_yield(worker_now(worker) - start);
}

/* A program that sends after a test that found nothing was not waiting in it. Its tests lie between
 * steps of work, and to yield at each would cost far more than those. */
static NOINLINE bool is_at_work(struct worker *worker)
{
    struct progress *progress = &worker->progress;
    bool is_test = waiting_is_test(worker);
    if (is_test && progress->was_vain_test && progress->operations_seen != worker->operations)
        progress->at_work_until = progress->now + tuning.dormant_time;
    progress->was_vain_test = is_test;
    progress->operations_seen = worker->operations;
    return is_test && progress->now < progress->at_work_until;
}

static ALWAYS_INLINE bool should_yield(struct worker *worker)
{
    struct progress *progress = &worker->progress;
    if (likely(!worker_is_crowded(worker)))
        return progress->spun_for >= tuning.spin_time;
    /* A dormant worker is often polled beside a busy one, and must not give its turn away. */
    return (progress->idle_for < tuning.dormant_time && !is_at_work(worker)) ||
           progress->spun_for >= tuning.spin_time / tuning.backoff_divisor;
}

ALWAYS_INLINE bool worker_wait(struct worker *worker, wait_check *check, void *context)
{
    bool active = worker_progress(worker);
    active |= check && check(context);
    if (!active && unlikely(should_yield(worker)))
        unlock_and_yield(worker);
    else
        worker_unlock(worker);
    return active;
}

/* ---- Sends that could not leave ---- */

/* With no helper, such a send would stay until the application's next call. So the first waits a
 * little. If that was in vain the peer is away, and those behind it just try once. */
static uint64_t unaided_deadline(const struct worker *worker, bool is_first)
{
    return is_first ? worker_now(worker) + tuning.unaided_send_wait : 0;
}

bool progress_has_unsent(const struct peer *peer)
{
    return peer->request_count > 0 || (peer->channel && channel_is_dialling(peer->channel));
}

void progress_attend_to_queue(struct peer *peer)
{
    struct worker *worker = peer->worker;
    if (worker->settings.helper) {
        helper_stay_alert(worker);
        return;
    }
    uint64_t deadline = unaided_deadline(worker, peer->request_count <= 1);
    peer->holds++; /* a poll may resolve a named peer, which frees it */
    bool active = worker_poll_all(worker);
    while (progress_has_unsent(peer) && worker_now(worker) < deadline) {
        if (!active)
            sched_yield(); /* the peer may need this processor */
        active = worker_poll_all(worker);
    }
    if (peer->channel)
        channel_write(peer->channel);
    peer_release_hold(peer);
}

void progress_attend_to_socket(struct peer *peer)
{
    struct worker *worker = peer->worker;
    struct channel *channel = peer->channel;
    if (worker->settings.helper) {
        helper_stay_alert(worker);
        return;
    }
    uint64_t deadline = unaided_deadline(worker, !channel->was_blocked);
    channel_write_again(channel);
    while (channel_is_blocked(channel) && worker_now(worker) < deadline) {
        sched_yield();
        channel_write_again(channel);
    }
    channel->was_blocked = channel_is_blocked(channel);
}
