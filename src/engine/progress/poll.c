/* The progress loop. */
#include "engine/worker.h"

#include "engine/counter.h"
#include "engine/peer.h"
#include "engine/survey/survey.h"
#include "engine/unexpected.h"

static struct transport *transport_at(struct list *link)
{
    return &CONTAINER_OF(link, struct identity, link)->transport;
}

/* ---- The engine's own work ---- */

static uint64_t next_deadline(struct worker *worker)
{
    return min_u64(min_u64(peers_deadline(worker), unexpected_deadline(worker)),
                   membership_deadline(worker));
}

static bool run_timers(struct worker *worker, uint64_t now)
{
    if (now < next_deadline(worker))
        return false;
    peers_tick(worker, now);
    unexpected_tick(worker, now);
    if (now >= membership_deadline(worker))
        membership_tick(worker->membership, now);
    return true;
}

static ALWAYS_INLINE bool has_queued_work(const struct worker *worker)
{
    return !list_empty(&worker->busy_peers) || !list_empty(&worker->ready_triggers) ||
           !list_empty(&worker->tasks.due);
}

static NOINLINE bool run_queues(struct worker *worker)
{
    bool active = worker_has_triggers(worker);
    if (active)
        worker_run_triggers(worker);
    active |= !list_empty(&worker->tasks.due) && tasks_run(worker);
    if (active)
        batch_flush(worker);
    return (!list_empty(&worker->busy_peers) && peers_serve(worker)) || active;
}

/* ---- Sockets ---- */

/* Polling a socket is a system call, which costs as much as dozens of polls of shared memory. The
 * pause after one adds a fixed share at most to a wait, on a link with any delay. */
static uint64_t pause_of(const struct backoff *backoff, uint64_t now)
{
    return (now - backoff->active_at) / tuning.backoff_divisor;
}

static bool take_turn(struct backoff *backoff, uint64_t now)
{
    if (now - backoff->polled_at < pause_of(backoff, now))
        return false;
    backoff->polled_at = now;
    return true;
}

static void note_activity(struct progress *progress, struct transport *transport)
{
    unsigned activity = transport_take_activity(transport);
    if (activity & ACTIVITY_POLLER)
        progress->poller.active_at = progress->now;
    if (activity & ACTIVITY_DIRECT)
        progress->direct.active_at = progress->now;
}

/* A socket is read directly for as long as it alone keeps delivering. */
static void choose_direct_socket(struct progress *progress, struct transport *transport)
{
    if (transport_has_direct(transport)) {
        if (pause_of(&progress->direct, progress->now) > tuning.socket_poll_interval)
            transport_stop_direct(transport);
    } else if (transport_streak(transport) >= tuning.direct_read_streak) {
        transport_start_direct(transport);
        progress->direct.active_at = progress->now;
    }
}

/* ---- One poll ---- */

struct agenda {
    bool direct, poller, timers, demotion;
};

/* On a crowded host most of the time between polls is other processes'. */
static uint64_t longest_pause(const struct worker *worker)
{
    return tuning.socket_poll_interval * (worker_is_crowded(worker) ? tuning.backoff_divisor : 1);
}

static struct agenda plan(struct worker *worker)
{
    struct progress *progress = &worker->progress;
    uint64_t now = progress->now;
    struct agenda due = {.timers = now >= progress->timers_at,
                         .demotion = now >= progress->demotion_at};
    due.direct = take_turn(&progress->direct, now) || due.timers;
    due.poller = take_turn(&progress->poller, now) || due.timers;
    if (due.timers)
        progress->timers_at = now + longest_pause(worker);
    if (due.demotion)
        progress->demotion_at = now + tuning.ring_idle_time;
    return due;
}

/* Timers come after the sockets, lest they take what is merely unread for silence. */
static bool poll_transport(struct progress *progress, struct transport *transport,
                           struct agenda due)
{
    bool active = due.direct && transport_read_direct(transport);
    if (due.poller) {
        active |= transport_run_poller(transport);
        choose_direct_socket(progress, transport);
    }
    if (due.timers)
        active |= transport_run_timers(transport, progress->now);
    if (due.demotion)
        transport_demote_idle_rings(transport);
    return transport_poll_memory(transport) || active;
}

static bool poll_what_is_due(struct worker *worker)
{
    struct progress *progress = &worker->progress;
    bool active = false;
    list_for_each (link, &worker->identities) {
        active |= transport_flush(transport_at(link));
        note_activity(progress, transport_at(link));
    }
    struct agenda due = plan(worker);
    list_for_each (link, &worker->identities)
        active |= poll_transport(progress, transport_at(link), due);
    active |= due.timers && run_timers(worker, progress->now);
    active |= has_queued_work(worker) && run_queues(worker);
    list_for_each (link, &worker->identities)
        transport_flush_urgent(transport_at(link));
    return active;
}

bool worker_poll_all(struct worker *worker)
{
    worker_assert_locked(worker);
    batch_flush(worker);
    progress_reset(&worker->progress);
    worker->progress.now = worker_now(worker);
    return poll_what_is_due(worker);
}

static bool has_services(const struct worker *worker)
{
    return worker->identities.next != worker->identities.prev;
}

static bool are_sockets_due_soon(const struct progress *progress)
{
    uint64_t active_at = max_u64(progress->poller.active_at, progress->direct.active_at);
    return progress->now - active_at < tuning.clock_resolution * tuning.backoff_divisor;
}

static NOINLINE bool poll_by_clock(struct worker *worker)
{
    struct progress *progress = &worker->progress;
    uint64_t now = worker_now(worker);
    uint64_t elapsed = now - progress->now;
    progress->now = now;
    progress->stride = next_stride(progress->stride, elapsed);

    /* Any more went on the application's work, or another process's. */
    uint64_t polling = min_u64(elapsed, 2 * tuning.clock_resolution);
    progress->idle_for += polling;
    progress->spun_for += polling;

    batch_end_burst(worker, now);
    bool active = poll_what_is_due(worker);
    bool needs_clock = has_services(worker) || are_sockets_due_soon(progress);
    progress->polls_to_clock = needs_clock ? 0 : progress->stride - 1;
    return active;
}

static ALWAYS_INLINE bool poll_memory(struct worker *worker)
{
    worker->progress.polls_to_clock--;
    bool active = transport_poll_memory(&worker->identity.transport);
    if (unlikely(has_queued_work(worker)))
        active |= run_queues(worker);
    transport_flush_urgent(&worker->identity.transport);
    return active;
}

ALWAYS_INLINE bool worker_poll_is_light(const struct worker *worker)
{
    return worker->progress.polls_to_clock > 0 &&
           !transport_has_output(&worker->identity.transport);
}

ALWAYS_INLINE bool worker_progress(struct worker *worker)
{
    worker_assert_locked(worker);
    struct progress *progress = &worker->progress;
    atomic_store_explicit(&worker->polls, worker_polls(worker) + 1, memory_order_relaxed);
    bool active =
        likely(worker_poll_is_light(worker)) ? poll_memory(worker) : poll_by_clock(worker);
    if (active) {
        /* A wait may be ending here, and the next poll may be far off. */
        progress->polls_to_clock = 0;
        progress->was_vain_test = false;
        progress->idle_for = progress->spun_for = 0;
    }
    return active;
}

uint64_t worker_prepare_sleep(struct worker *worker)
{
    worker_assert_locked(worker);
    uint64_t deadline = NEVER;
    batch_flush(worker);
    list_for_each (link, &worker->identities)
        deadline = min_u64(deadline, transport_prepare_sleep(transport_at(link)));
    /* A peer that is still busy lacks room, but it may have gained some since it last tried. */
    if (deadline == 0 || peers_serve(worker) || worker_has_triggers(worker))
        return 0;
    return min_u64(min_u64(deadline, tasks_deadline(worker)), next_deadline(worker));
}
