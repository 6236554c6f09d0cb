/* Opening, locking and closing workers. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/launcher.h"
#include "engine/endpoint.h"
#include "engine/payload.h"
#include "engine/survey/member.h"
#include "engine/unexpected.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

enum { OPS_AT_HAND = 256 };

static pthread_mutex_t workers_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list workers = {&workers, &workers};
static atomic_uint workers_generation; /* a forked child must not wait for that mutex */

static void lock_workers(void)
{
    unsigned generation = fork_generation();
    if (atomic_exchange(&workers_generation, generation) != generation) {
        pthread_mutex_init(&workers_mutex, NULL);
        list_init(&workers);
    }
    pthread_mutex_lock(&workers_mutex);
}

static void worker_init(struct worker *worker, const struct settings *settings)
{
    worker->settings = *settings;
    worker->fork_generation = fork_generation();
    worker->is_launched = launcher_rank() != NO_RANK;
    launcher_disable_nagle();
    batch_init(&worker->batch);
    list_init(&worker->identities);
    list_init(&worker->ready_triggers);
    list_init(&worker->tasks.due);
    lock_init(&worker->lock);
    if (!settings->helper)
        lock_allow_bias(&worker->lock); /* which a helper does beside the rest of the start */
    list_init(&worker->busy_peers);
    list_init(&worker->due_peers);
    pool_init(&worker->ops, OP_ROOM);
    pool_keep_at_hand(&worker->ops, OPS_AT_HAND);
    pool_init(&worker->rendezvous_pool, sizeof(struct rendezvous));
    match_pool_init(&worker->match_nodes);
    unexpected_init(worker);
    rails_init(&worker->rails);
}

static void worker_free(struct worker *worker)
{
    unexpected_destroy(worker);
    pool_destroy(&worker->match_nodes);
    pool_destroy(&worker->rendezvous_pool);
    pool_destroy(&worker->ops);
    lock_destroy(&worker->lock);
    map_clear(&worker->regions);
    stats_free(worker->stats);
    free(worker->endpoints);
    free(worker);
}

static int start_threads(struct worker *worker)
{
    int status = worker->settings.helper ? helper_start(worker) : 0;
    if (status == 0 && (status = stats_start_saving(worker)) < 0)
        helper_stop(worker);
    return status;
}

int worker_open(const struct settings *settings, struct worker **opened)
{
    return worker_open_with_clock(settings, &system_clock, opened);
}

int worker_open_with_clock(const struct settings *settings, const struct clock *clock,
                           struct worker **opened)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return -ENOMEM;
    worker->clock = clock;
    worker_init(worker, settings);
    int status = stats_open(settings, &worker->stats);
    if (status == 0)
        status = identity_open(&worker->identity, worker, &worker->settings, 0);
    if (status == 0 && (status = start_threads(worker)) < 0)
        identity_close(&worker->identity);
    if (status < 0) {
        worker_free(worker);
        return status;
    }
    lock_workers();
    list_append(&workers, &worker->link);
    pthread_mutex_unlock(&workers_mutex);
    *opened = worker;
    return 0;
}

void worker_close(struct worker *worker)
{
    lock_workers();
    list_remove(&worker->link);
    pthread_mutex_unlock(&workers_mutex);

    lock_enter_as_guest(&worker->lock);
    helper_stop(worker);
    worker_leave_job(worker);
    identity_shut_down(&worker->identity, worker->settings.peer_timeout_ns);
    stats_save_last(worker, "finished");
    lock_leave_as_guest(&worker->lock);
    stats_join_saver(worker->stats);
    identity_close(&worker->identity);
    worker_free(worker);
}

static NOINLINE void lock_slowly(struct worker *worker)
{
    lock_enter_slowly(&worker->lock);
    helper_step_back(worker);
}

ALWAYS_INLINE void worker_lock(struct worker *worker)
{
    if (unlikely(!lock_enter_by_bias(&worker->lock)))
        lock_slowly(worker);
}

/* Threads that only send never poll, so this one queues if nobody has since it last stood back. */
static NOINLINE bool lock_slowly_or_yield(struct worker *worker)
{
    static _Thread_local unsigned polls_seen;
    if (lock_enter_unless_busy(&worker->lock)) {
        helper_step_back(worker);
    } else if (worker_polls(worker) == polls_seen) {
        lock_slowly(worker);
    } else {
        polls_seen = worker_polls(worker);
        sched_yield();
        return false;
    }
    return true;
}

ALWAYS_INLINE bool worker_lock_to_wait(struct worker *worker)
{
    return likely(lock_enter_by_bias(&worker->lock)) || lock_slowly_or_yield(worker);
}

ALWAYS_INLINE void worker_unlock(struct worker *worker)
{
    lock_leave(&worker->lock);
}

void worker_unlock_to_sleep(struct worker *worker)
{
    waiting_note_sleepers(worker);
    worker->sleepers++;
    worker_unlock(worker);
}

void worker_lock_after_sleep(struct worker *worker)
{
    worker_lock(worker);
    waiting_note_sleepers(worker);
    worker->sleepers--;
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

/* Another thread may be inside for good, or this one, if exit() came from a signal handler. */
bool worker_lock_for_exit(struct worker *worker)
{
    /* A helper that holds it may be waiting for a core. */
    uint64_t deadline = clock_now() + tuning.exit_timeout / 2;
    while (!lock_try_as_guest(&worker->lock)) {
        if (lock_is_held_here(&worker->lock) || atomic_load(&worker->awaits_launcher) ||
            clock_now() > deadline)
            return false;
        sched_yield();
    }
    return true;
}

static void worker_exit(struct worker *worker, enum exit_manner manner)
{
    if (!worker_lock_for_exit(worker))
        return;
    helper_stop(worker);
    worker_leave_job(worker);
    worker->exiting = true;
    worker->is_abrupt = manner == EXIT_ABRUPT;
    /* Regions and the buffers of pending operations may have gone with main()'s frame. */
    for (size_t i = 0; i < worker->endpoint_count; i++) {
        struct endpoint *endpoint = worker->endpoints[i].endpoint;
        if (endpoint) {
            endpoint->rights = 0;
            endpoint_abort(endpoint);
        }
    }
    list_for_each (link, &worker->identities)
        identity_shut_down(CONTAINER_OF(link, struct identity, link),
                           min_u64(worker->settings.peer_timeout_ns, tuning.exit_timeout));
    stats_save_last(worker, worker->is_abrupt ? "exited without finalizing" : "finished");
    lock_leave_as_guest(&worker->lock);
}

void workers_exit(enum exit_manner manner)
{
    lock_workers();
    list_for_each (link, &workers)
        worker_exit(CONTAINER_OF(link, struct worker, link), manner);
    pthread_mutex_unlock(&workers_mutex);
}

bool worker_is_inherited(const struct worker *worker)
{
    return worker->fork_generation != fork_generation();
}

bool worker_is_launched(const struct worker *worker)
{
    return worker->is_launched;
}

bool worker_keeps_stats(const struct worker *worker)
{
    return worker->stats != NULL;
}

void worker_count_collective(struct worker *worker, unsigned kind, const char *name, size_t bytes,
                             uint64_t duration)
{
    struct collective_stats *stats = &worker->stats->collectives[kind];
    stats->name = name;
    stats->calls++;
    stats->bytes += bytes;
    stats->time += duration;
}
