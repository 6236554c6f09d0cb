/* Epochs in which the target takes no part: locks and flushes. */
#include "ompi/osc/access.h"

#include "base/barrier.h"
#include "base/tuning.h"
#include "ompi/osc/transfer.h"

/* A lock that MPI_Win_lock has left unasked. The next waits for it, so that locks are acquired in
 * the order in which the program takes them. Unused with threads. */
static struct target *deferred;

static bool is_passive(const struct window *window)
{
    return window->epoch == EPOCH_LOCKS || window->epoch == EPOCH_LOCK_ALL;
}

/* A loop that watches mapped memory may wait for an access that this process has to serve, or for
 * a rank that needs its core. One that stores is at work, and keeps the core. */
static NOINLINE void poll_between_syncs(struct window *window)
{
    atomic_store_explicit(&window->local_syncs, 0, memory_order_relaxed);
    if (atomic_exchange_explicit(&window->has_stored, false, memory_order_relaxed))
        front_poll();
    else
        front_progress();
}

static ALWAYS_INLINE int sync_locally(struct window *window)
{
    unsigned count = atomic_load_explicit(&window->local_syncs, memory_order_relaxed) + 1;
    atomic_store_explicit(&window->local_syncs, count, memory_order_relaxed);
    if (unlikely(count >= tuning.secondary_poll_period))
        poll_between_syncs(window);
    barrier_full();
    return MPI_SUCCESS;
}

/* ---- Flushes ---- */

static NOINLINE int settle_for_flush(struct target *target, bool remotely)
{
    if (target->state == TARGET_CLOSED)
        return target->window->epoch == EPOCH_LOCK_ALL ? MPI_SUCCESS : MPI_ERR_RMA_SYNC;
    worker_lock(front.worker);
    if (remotely)
        target_confirm(target); /* it rides too */
    worker_unlock(front.worker);
    return lock_settle(target);
}

static ALWAYS_INLINE int flush(struct target *target, bool remotely)
{
    int status =
        likely(target->state == TARGET_OPEN) ? MPI_SUCCESS : settle_for_flush(target, remotely);
    return first_failure(status, target->guard ? sync_locally(target->window)
                                               : target_flush(target, remotely));
}

static ALWAYS_INLINE int flush_rank(struct window *window, int rank, bool remotely)
{
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    struct target *target;
    int status = target_of(window, rank, &target);
    if (unlikely(status != MPI_SUCCESS))
        return status;
    return likely(is_passive(window)) ? flush(target, remotely) : MPI_ERR_RMA_SYNC;
}

static int flush_all(struct window *window, bool remotely)
{
    if (!is_passive(window))
        return MPI_ERR_RMA_SYNC;
    /* With threads nothing rides, and a lock that is still due is another thread's to wait for. */
    int status =
        opal_using_threads() ? window_flush(window, remotely) : epoch_flush(window, remotely);
    return first_failure(status, sync_locally(window));
}

int osc_flush(int rank, ompi_win_t *win)
{
    return flush_rank(window_of(win), rank, true);
}

int osc_flush_local(int rank, ompi_win_t *win)
{
    return flush_rank(window_of(win), rank, false);
}

int osc_flush_all(ompi_win_t *win)
{
    return flush_all(window_of(win), true);
}

int osc_flush_local_all(ompi_win_t *win)
{
    return flush_all(window_of(win), false);
}

int osc_sync(ompi_win_t *win)
{
    return sync_locally(window_of(win));
}

/* ---- Locks ---- */

/* A rank of this host may share the window's memory in ways that only the program knows. */
static bool can_defer(const struct target *target)
{
    const struct window *window = target->window;
    return !target->guard && target->card.host != window->cards[window->rank].host &&
           !opal_using_threads();
}

static void settle_deferred(void)
{
    if (deferred)
        lock_settle(deferred); /* its own epoch reports a failure */
    deferred = NULL;
}

void passive_forget(const struct window *window)
{
    if (deferred && deferred->window == window)
        deferred = NULL;
}

static int unlock(struct target *target)
{
    struct window *window = target->window;
    int status = flush(target, true);
    status = first_failure(status, lock_release(target));
    if (deferred == target)
        deferred = NULL;
    worker_lock(front.worker);
    target_leave(target);
    if (list_empty(&window->reached))
        window->epoch = EPOCH_NONE;
    worker_unlock(front.worker);
    return status;
}

int osc_lock(int type, int rank, int assertions, ompi_win_t *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct window *window = window_of(win);
    struct target *target;
    int status = target_of(window, rank, &target);
    if (status != MPI_SUCCESS)
        return status;
    if (deferred && !(assertions & MPI_MODE_NOCHECK))
        settle_deferred();
    worker_lock(front.worker);
    status = target->state == TARGET_CLOSED ? epoch_begin(window, EPOCH_LOCKS) : MPI_ERR_RMA_SYNC;
    if (status == MPI_SUCCESS) {
        target->lock_type = type;
        target_enter(target, assertions & MPI_MODE_NOCHECK ? TARGET_OPEN : TARGET_UNASKED);
    }
    worker_unlock(front.worker);
    if (status != MPI_SUCCESS || assertions & MPI_MODE_NOCHECK)
        return status;
    if (can_defer(target))
        deferred = target;
    else if ((status = lock_settle(target)) != MPI_SUCCESS)
        unlock(target);
    return status;
}

int osc_unlock(int rank, ompi_win_t *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct window *window = window_of(win);
    struct target *target;
    int status = target_of(window, rank, &target);
    if (status != MPI_SUCCESS)
        return status;
    bool is_locked = window->epoch == EPOCH_LOCKS && target->state != TARGET_CLOSED;
    return is_locked ? unlock(target) : MPI_ERR_RMA_SYNC;
}

static int lock_shared(struct window *window, int rank)
{
    struct target *target;
    int status = target_of(window, rank, &target);
    if (status != MPI_SUCCESS)
        return status;
    worker_lock(front.worker);
    target->lock_type = MPI_LOCK_SHARED;
    target_enter(target, TARGET_UNASKED);
    worker_unlock(front.worker);
    return lock_settle(target);
}

/* Memory that the program can load and store is locked now, and the rest when it is accessed. */
int osc_lock_all(int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    worker_lock(front.worker);
    int status = epoch_begin(window, EPOCH_LOCK_ALL);
    if (status == MPI_SUCCESS)
        window->is_uncontended = assertions & MPI_MODE_NOCHECK;
    worker_unlock(front.worker);
    if (status != MPI_SUCCESS || window->is_uncontended)
        return status;
    if (deferred)
        settle_deferred();
    if (!window->mapping.memory)
        return lock_shared(window, window->rank);
    for (size_t i = 0; i < window->mapping.count; i++)
        status = first_failure(status, lock_shared(window, window->mapping.neighbours[i].rank));
    return status;
}

int osc_unlock_all(ompi_win_t *win)
{
    struct window *window = window_of(win);
    return window->epoch == EPOCH_LOCK_ALL ? epoch_end(window) : MPI_ERR_RMA_SYNC;
}
