/* The lock on one target. A mapped one's is taken in place. Any other is asked for, and accesses
 * ride behind the request. They are remembered until the answer, because the target refuses them
 * if the lock has to queue. */
#include "ompi/osc/access.h"

#include "base/barrier.h"
#include "base/clock.h"
#include "base/tuning.h"
#include "ompi/osc/transfer.h"

#include <stdlib.h>

enum { RIDERS_MAX = 256, UNANSWERED = -1 };

static bool is_exclusive(const struct target *target)
{
    return target->lock_type == MPI_LOCK_EXCLUSIVE;
}

/* The readers whom a writer waits for may be waiting for this process. MPI_Win_lock_all makes that
 * likely, since it holds some locks while it asks for others. */
static uint64_t overtaking_time(const struct target *target)
{
    bool is_all = target->window->epoch == EPOCH_LOCK_ALL;
    return clock_now() + (is_all ? tuning.lock_all_patience : tuning.lock_patience);
}

/* With the lock. */
static int send_action(struct target *target, enum lock_action action, op_callback *complete)
{
    struct op *op = op_new(front.endpoint, 0);
    if (!op)
        return MPI_ERR_NO_MEM;
    op->remote = target->remote;
    op->context = target;
    op->complete = complete;
    lock_start(op, target->card.key, action);
    return MPI_SUCCESS;
}

/* ---- Mapped targets ---- */

/* Ranks of other hosts wait through the target's engine, which does not watch the lock. */
static int wake_proxies(struct target *target)
{
    struct window *window = target->window;
    if (atomic_load(&target->guard->proxies) == 0)
        return MPI_SUCCESS;
    bool is_own = target->rank == window->rank;
    int status = is_own ? MPI_SUCCESS : target_meet(target);
    worker_lock(front.worker);
    if (is_own)
        region_grant_locks(&window->region);
    else if (status == MPI_SUCCESS)
        status = send_action(target, LOCK_RECHECK, op_free);
    worker_unlock(front.worker);
    if (is_own)
        front_poll(); /* sends the grants */
    return status;
}

static bool take_mapped(struct target *target)
{
    struct guard *guard = target->guard;
    target->request = fair_lock_request(&guard->lock, is_exclusive(target));
    if (target->request.is_held)
        return true;
    uint64_t deadline = overtaking_time(target);
    struct blocked_call call;
    unsigned polls = 0;
    blocked_call_begin(&call, describe_lock_wait, target);
    while (!fair_lock_try(&guard->lock, &target->request, clock_now() >= deadline) &&
           !atomic_load(&guard->is_broken))
        front_wait_a_little(&polls);
    blocked_call_end(&call);
    return target->request.is_held;
}

/* ---- Riders ---- */

struct rider {
    struct list link;
    struct access access;
    char compare[sizeof(__uint128_t)];
    char origin[];
};

static void hold_type(ompi_datatype_t *type, bool is_held)
{
    if (type && is_held)
        OMPI_DATATYPE_RETAIN(type)
    else if (type)
        OMPI_DATATYPE_RELEASE(type)
}

static void hold_types(const struct access *access, bool is_held)
{
    hold_type(access->target.type, is_held);
    hold_type(access->origin.type, is_held);
    hold_type(access->result.type, is_held);
}

/* A short origin is copied, as it is when an access goes at once. */
static struct rider *rider_new(const struct access *access)
{
    size_t copied = access->origin.type && access->size <= INJECT_MAX ? access->size : 0;
    struct rider *rider = malloc(sizeof *rider + copied);
    struct buffer origin;
    if (!rider || (copied > 0 && !describe_data(&origin, access->origin, PACKING))) {
        free(rider);
        return NULL;
    }
    rider->access = *access;
    if (copied > 0) {
        buffer_read(&origin, 0, rider->origin, copied);
        release_data(&origin);
        rider->access.origin = (struct typed_data){rider->origin, copied, MPI_BYTE};
    }
    if (access->compare)
        rider->access.compare = memcpy(rider->compare, access->compare, access->size);
    hold_types(&rider->access, true);
    return rider;
}

/* Threads would have to agree on who repeats them, and a request's end cannot be taken back. */
static bool can_ride(const struct target *target, const struct access *access)
{
    return !target->guard && !opal_using_threads() && !access->request &&
           target->rider_count < RIDERS_MAX &&
           (access->kind != ACCUMULATE || access->size <= step_of(access)) &&
           (target->state == TARGET_UNASKED || target->lock_answer == UNANSWERED);
}

bool lock_ride(struct target *target, const struct access *access, int *status)
{
    struct rider *rider = can_ride(target, access) ? rider_new(access) : NULL;
    if (!rider)
        return false;
    list_append(&target->riders, &rider->link);
    target->rider_count++;
    bool is_first = target->state == TARGET_UNASKED;
    if (is_first)
        remote_gather(target->remote);
    lock_request(target);
    *status = access_remote(target, access);
    if (is_first)
        remote_release(target->remote, true);
    return true;
}

/* With the lock. */
static int repeat_riders(struct target *target)
{
    int status = send_action(target, LOCK_RESUME, op_free);
    list_for_each (link, &target->riders)
        if (status == MPI_SUCCESS)
            status = access_remote(target, &CONTAINER_OF(link, struct rider, link)->access);
    return status;
}

static void free_riders(struct list *riders)
{
    list_for_each_safe (link, riders) {
        struct rider *rider = CONTAINER_OF(link, struct rider, link);
        hold_types(&rider->access, false);
        free(rider);
    }
}

/* ---- Taking and releasing ---- */

static void on_answer(struct op *op)
{
    struct target *target = op->context;
    target->lock_answer = op->error;
    op_free(op);
}

void lock_request(struct target *target)
{
    if (target->state != TARGET_UNASKED || target->guard)
        return;
    target->state = TARGET_REQUESTED;
    target->lock_answer = UNANSWERED;
    enum lock_action action = is_exclusive(target) ? LOCK_TAKE_EXCLUSIVE : LOCK_TAKE_SHARED;
    target->must_release = send_action(target, action, on_answer) == MPI_SUCCESS;
    if (!target->must_release)
        target->lock_answer = ENOMEM;
}

/* Of several threads, the first acts on it. */
static int act_on_answer(struct target *target)
{
    struct list riders;
    worker_lock(front.worker);
    if (target->state == TARGET_REQUESTED) {
        bool is_held = target->lock_answer == 0 ||
                       (target->lock_answer == EAGAIN && repeat_riders(target) == MPI_SUCCESS);
        target->state = is_held ? TARGET_OPEN : TARGET_FAILED;
        list_detach(&target->unsettled_link);
    }
    list_take(&riders, &target->riders);
    target->rider_count = 0;
    worker_unlock(front.worker);
    free_riders(&riders); /* a type's last release may call the application */
    return target->state == TARGET_FAILED ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void await_answer(struct target *target)
{
    uint64_t deadline = is_exclusive(target) ? NEVER : overtaking_time(target);
    struct blocked_call call;
    blocked_call_begin(&call, describe_lock_wait, target);
    for (unsigned polls = 0; target->lock_answer == UNANSWERED; front_wait_a_little(&polls)) {
        if (clock_now() < deadline)
            continue;
        worker_lock(front.worker);
        if (send_action(target, LOCK_OVERTAKE, op_free) == MPI_SUCCESS)
            deadline = NEVER;
        worker_unlock(front.worker);
    }
    blocked_call_end(&call);
}

int lock_settle(struct target *target)
{
    if (target->state == TARGET_UNASKED && target->guard) {
        target->must_release = take_mapped(target);
        target->state = target->must_release ? TARGET_OPEN : TARGET_FAILED;
    }
    if (target->state != TARGET_UNASKED && target->state != TARGET_REQUESTED)
        return target->state == TARGET_FAILED ? MPI_ERR_OTHER : MPI_SUCCESS;
    worker_lock(front.worker);
    lock_request(target);
    worker_unlock(front.worker);
    await_answer(target);
    return act_on_answer(target);
}

int lock_release(struct target *target)
{
    bool must_release = target->must_release;
    target->must_release = false;
    if (target->guard && must_release) {
        fair_lock_release(&target->guard->lock, target->request);
        return wake_proxies(target);
    }
    barrier_full();
    if (!must_release)
        return MPI_SUCCESS;
    worker_lock(front.worker);
    remote_gather(target->remote);
    int status = send_action(target, LOCK_RELEASE, op_free);
    remote_release(target->remote, true);
    worker_unlock(front.worker);
    return status;
}
