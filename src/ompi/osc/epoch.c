/* Which targets an access epoch has reached. */
#include "ompi/osc/access.h"

#include "ompi/osc/transfer.h"

/* With the lock. A fence or MPI_Win_lock_all covers a target from its first access on. */
static bool reach(struct target *target)
{
    struct window *window = target->window;
    if (window->epoch == EPOCH_LOCK_ALL) {
        target->lock_type = MPI_LOCK_SHARED;
        target_enter(target, window->is_uncontended ? TARGET_OPEN : TARGET_UNASKED);
    } else if (window->epoch == EPOCH_NONE && window->is_fenced) {
        target_enter(target, TARGET_OPEN);
    }
    return target->state != TARGET_CLOSED;
}

int epoch_admit(struct target *target, const struct access *access, bool *has_ridden)
{
    int status = MPI_SUCCESS;
    worker_lock(front.worker);
    if (target->state == TARGET_CLOSED && !reach(target))
        status = MPI_ERR_RMA_SYNC;
    else if (access->size > 0 &&
             (target->state == TARGET_UNASKED || target->state == TARGET_REQUESTED))
        *has_ridden = lock_ride(target, access, &status);
    worker_unlock(front.worker);
    if (status != MPI_SUCCESS || *has_ridden || access->size == 0)
        return status;
    target_await_post(target);
    return lock_settle(target);
}

/* After a fence, it takes an access to show that an epoch has begun. */
int epoch_begin(struct window *window, enum epoch epoch)
{
    bool adds_lock = epoch == EPOCH_LOCKS && window->epoch == EPOCH_LOCKS;
    if (!adds_lock && (window->epoch != EPOCH_NONE || !list_empty(&window->reached)))
        return MPI_ERR_RMA_SYNC;
    window->epoch = epoch;
    window->is_fenced = false;
    return MPI_SUCCESS;
}

int epoch_flush(struct window *window, bool remotely)
{
    int status = MPI_SUCCESS;
    worker_lock(front.worker);
    list_for_each (link, &window->unsettled) {
        struct target *target = CONTAINER_OF(link, struct target, unsettled_link);
        lock_request(target);
        if (remotely)
            target_confirm(target); /* it rides too */
    }
    while (!list_empty(&window->unsettled)) {
        struct target *target = list_first(&window->unsettled, struct target, unsettled_link);
        worker_unlock(front.worker);
        status = first_failure(status, lock_settle(target));
        worker_lock(front.worker);
    }
    worker_unlock(front.worker);
    return first_failure(status, window_flush(window, remotely));
}

/* No other thread may use the window's access epoch meanwhile. */
int epoch_end(struct window *window)
{
    int status = epoch_flush(window, true);
    list_for_each (link, &window->reached) {
        struct target *target = CONTAINER_OF(link, struct target, epoch_link);
        if (target->state == TARGET_FAILED)
            status = first_failure(status, MPI_ERR_OTHER);
        status = first_failure(status, lock_release(target));
    }
    worker_lock(front.worker);
    while (!list_empty(&window->reached))
        target_leave(list_first(&window->reached, struct target, epoch_link));
    window->epoch = EPOCH_NONE;
    worker_unlock(front.worker);
    return status;
}
