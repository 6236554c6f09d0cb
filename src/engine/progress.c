/* The progress loop, and what a poller does when it finds nothing. */
#include "engine/worker.h"

#include "base/clock.h"
#include "engine/counter.h"
#include "engine/peer.h"
#include "engine/unexpected.h"

#include <sched.h>
#include <sys/resource.h>

enum {
    LONG_IDLE = 128, /* polls; after these, quiet sockets are worth looking at often */
    LONG_IDLE_WEIGHT = 16,
    SHORT_WAIT = 32, /* polls; ending a lull costs more than so short a one saves */
    LULL_MAX = LONG_IDLE,
    POLLS_PER_TRIAL_YIELD = 4096,
    POLLS_PER_DORMANT_YIELD = 512,
    DORMANT = 4096,
    YIELDS_PER_TRIAL = 16,
    CROWDING_MEMORY = 4, /* trials in a row that must find the core free */
};

#define LOAD(word) atomic_load_explicit(word, memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(word, value, memory_order_relaxed)

static NOINLINE void lock_slowly(struct worker *worker)
{
    lock_enter_slowly(&worker->lock);
    helper_step_back(worker);
}

ALWAYS_INLINE void worker_lock(struct worker *worker)
{
    if (unlikely(!lock_enter_by_bias(&worker->lock)))
        lock_slowly(worker);
    STORE(&worker->lull, 0);
}

ALWAYS_INLINE void worker_unlock(struct worker *worker)
{
    lock_leave(&worker->lock);
}

void worker_lock_for_control(struct worker *worker)
{
    lock_enter_as_guest(&worker->lock);
    helper_step_back(worker);
}

void worker_unlock_for_control(struct worker *worker)
{
    lock_leave_as_guest(&worker->lock);
}

static uint64_t next_deadline(struct worker *worker)
{
    return min_u64(peers_deadline(worker), unexpected_deadline(worker));
}

static NOINLINE bool run_timers(struct worker *worker)
{
    STORE(&worker->countdown, worker->thorough_period);
    uint64_t deadline = next_deadline(worker);
    uint64_t now = deadline == NEVER ? 0 : worker_now(worker);
    if (now < deadline)
        return false;
    peers_tick(worker, now);
    unexpected_tick(worker, now);
    return true;
}

static struct transport *transport_at(struct list *link)
{
    return &CONTAINER_OF(link, struct identity, link)->transport;
}

static bool run_queues(struct worker *worker, bool thorough)
{
    bool active = thorough && run_timers(worker);
    if (worker_has_triggers(worker)) {
        worker_run_triggers(worker);
        active = true;
    }
    return (!list_empty(&worker->busy_peers) && peers_serve(worker)) || active;
}

static NOINLINE bool poll_everything(struct worker *worker, bool thorough)
{
    bool active = false;
    list_for_each (link, &worker->identities)
        active |= transport_poll(transport_at(link), thorough);
    active |= run_queues(worker, thorough);
    list_for_each (link, &worker->identities)
        transport_end_poll(transport_at(link));
    return active;
}

static ALWAYS_INLINE bool has_services(const struct worker *worker)
{
    return worker->identities.next != worker->identities.prev;
}

static ALWAYS_INLINE bool has_queued_work(const struct worker *worker)
{
    return !list_empty(&worker->busy_peers) || !list_empty(&worker->ready_triggers);
}

ALWAYS_INLINE bool worker_poll(struct worker *worker, bool thorough)
{
    if (unlikely(thorough || has_services(worker)))
        return poll_everything(worker, thorough);
    bool active = transport_poll(&worker->identity.transport, false);
    if (unlikely(has_queued_work(worker)))
        active |= run_queues(worker, false);
    transport_end_poll(&worker->identity.transport);
    return active;
}

static ALWAYS_INLINE int poll_weight(const struct worker *worker, unsigned idle_polls)
{
    return idle_polls > LONG_IDLE && worker->remote_channels > 0 ? LONG_IDLE_WEIGHT : 1;
}

bool worker_progress(struct worker *worker)
{
    unsigned polls = LOAD(&worker->polls);
    unsigned skipped = polls - worker->polls_accounted;
    unsigned idle_polls = LOAD(&worker->idle_polls);
    int countdown = LOAD(&worker->countdown) - poll_weight(worker, idle_polls) * (int)(skipped + 1);
    STORE(&worker->countdown, countdown);
    STORE(&worker->polls, worker->polls_accounted = polls + 1);
    if (skipped > 0)
        transport_skip_polls(&worker->identity.transport, skipped);
    bool active = worker_poll(worker, countdown <= 0);
    STORE(&worker->idle_polls, active ? 0 : idle_polls + skipped + 1);
    return active;
}

/* It ends in time for the next thorough poll and the next trial yield. */
void worker_start_lull(struct worker *worker)
{
    unsigned idle_polls = LOAD(&worker->idle_polls);
    int to_thorough = LOAD(&worker->countdown) / poll_weight(worker, idle_polls) - 1;
    int to_yield = POLLS_PER_TRIAL_YIELD - 2 - (int)(idle_polls % POLLS_PER_TRIAL_YIELD);
    if (idle_polls < SHORT_WAIT || to_thorough <= 0 || to_yield <= 0 || !worker->lock.biasable ||
        worker_is_crowded(worker) || has_services(worker) || has_queued_work(worker))
        return;
    unsigned polls = transport_foresee_lull(&worker->identity.transport, &worker->lookout);
    STORE(&worker->lull, (unsigned)min_u64(min_u64(polls, LULL_MAX),
                                           min_u64((unsigned)to_thorough, (unsigned)to_yield)));
}

/* A guest leaves the bias revoked, so its work shows. The lock keeps the rings mapped. */
ALWAYS_INLINE bool worker_is_in_lull(struct worker *worker)
{
    unsigned lull = LOAD(&worker->lull);
    if (lull == 0 || !lock_enter_by_bias(&worker->lock))
        return false;
    bool is_quiet = lookout_is_quiet(&worker->lookout);
    lock_leave(&worker->lock);
    if (likely(is_quiet)) {
        STORE(&worker->lull, lull - 1);
        STORE(&worker->polls, LOAD(&worker->polls) + 1);
    }
    return is_quiet;
}

uint64_t worker_prepare_sleep(struct worker *worker)
{
    uint64_t deadline = NEVER;
    list_for_each (link, &worker->identities)
        deadline = min_u64(deadline, transport_prepare_sleep(transport_at(link)));
    /* A peer that is still busy lacks room, but it may have gained some since it last tried. */
    if (deadline == 0 || peers_serve(worker) || worker_has_triggers(worker))
        return 0;
    return min_u64(deadline, next_deadline(worker));
}

static long involuntary_switches(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nivcsw : 0;
}

/* Counting ranks and cores would miss other jobs, containers and pinning. Whether a yield lets
 * anything else run shows crowding whatever its cause. */
static NOINLINE void yield(struct worker *worker, unsigned crowding)
{
    static _Thread_local unsigned yields;
    bool is_trial = crowding == 0 || ++yields % YIELDS_PER_TRIAL == 0;
    long before = is_trial ? involuntary_switches() : 0;
    helper_expect_return(&worker->helper, true);
    sched_yield();
    helper_expect_return(&worker->helper, false);
    if (is_trial && involuntary_switches() != before)
        STORE(&worker->crowding, CROWDING_MEMORY);
    else if (is_trial && crowding > 0)
        STORE(&worker->crowding, crowding - 1);
    worker_prompt(worker); /* much time may have passed */
}

bool worker_is_crowded(struct worker *worker)
{
    return LOAD(&worker->crowding) > 0;
}

ALWAYS_INLINE void worker_relax(struct worker *worker)
{
    unsigned crowding = LOAD(&worker->crowding);
    unsigned idle_polls = LOAD(&worker->idle_polls);
    /* A dormant worker is often polled beside a busy one, and must not give its turn away. */
    bool is_due = crowding == 0 ? (idle_polls + 1) % POLLS_PER_TRIAL_YIELD == 0
                                : idle_polls < DORMANT || idle_polls % POLLS_PER_DORMANT_YIELD == 0;
    if (unlikely(is_due))
        yield(worker, crowding);
}
