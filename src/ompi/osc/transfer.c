#include "ompi/osc/transfer.h"

#include "base/barrier.h"
#include "base/tuning.h"

#include <stdlib.h>

_Static_assert(sizeof(struct transfer) <= OP_ROOM, "a transfer fits its operation's block");

/* ---- Batches ---- */

struct batch *batch_new(struct buffer local, ompi_request_t **request)
{
    struct batch *batch = malloc(sizeof *batch);
    struct rma_request *made = batch && request ? rma_request_new(request) : NULL;
    if (batch && (made || !request)) {
        *batch = (struct batch){1, local, made};
        return batch;
    }
    free(batch);
    release_data(&local);
    return NULL;
}

void batch_release(struct batch *batch, int error)
{
    if (error && batch->request)
        rma_request_fail(batch->request, error);
    if (--batch->references > 0)
        return;
    if (batch->request)
        rma_request_end(batch->request);
    release_data(&batch->local);
    free(batch);
}

/* ---- Transfers ---- */

static void note_oldest(struct backlog *backlog)
{
    uint64_t oldest = list_empty(&backlog->transfers)
                          ? UINT64_MAX
                          : list_first(&backlog->transfers, struct transfer, link)->number;
    atomic_store_explicit(&backlog->oldest, oldest, memory_order_release);
}

static void on_ended(struct op *op)
{
    struct transfer *transfer = CONTAINER_OF(op, struct transfer, op);
    struct target *target = op->owner;
    if (unlikely(op->error) && op->error != EAGAIN) /* a refused rider will be repeated */
        target->error = op->error;
    if (transfer->batch)
        batch_release(transfer->batch, op->error);
    target->unfinished--;
    list_remove(&transfer->link);
    note_oldest(transfer->backlog);
    op_free(op);
}

ALWAYS_INLINE struct transfer *transfer_new(struct target *target, uint32_t flags,
                                            bool is_zero_copy, struct batch *batch)
{
    struct op *op = op_new(front.endpoint, flags);
    if (unlikely(!op))
        return NULL;
    struct transfer *transfer = CONTAINER_OF(op, struct transfer, op);
    op->complete = on_ended;
    op->remote = target->remote;
    op->data = 0;
    op->owner = target;
    transfer->backlog = is_zero_copy ? &target->lent : &target->copied;
    transfer->number = ++target->window->transfers;
    transfer->batch = batch;
    if (batch)
        batch->references++;
    list_append(&transfer->backlog->transfers, &transfer->link);
    note_oldest(transfer->backlog);
    target->unfinished++;
    /* The target works in order, so an answer to this also confirms all that went before. */
    target->is_unconfirmed = flags & OP_UNANSWERED;
    list_append_once(&target->window->busy, &target->busy_link);
    return transfer;
}

ALWAYS_INLINE void target_limit_backlog(struct target *target)
{
    for (unsigned polls = 0; unlikely(target->unfinished > tuning.queued_ops_max);) {
        worker_unlock(front.worker);
        front_wait_a_little(&polls);
        worker_lock(front.worker);
    }
}

/* An empty write. A FLUSH would also wait for the long messages to that peer. */
void target_confirm(struct target *target)
{
    if (!target->is_unconfirmed)
        return;
    struct transfer *transfer = transfer_new(target, 0, false, NULL);
    if (!transfer) {
        target->error = ENOMEM;
        return;
    }
    buffer_set(&transfer->op.buffer, NULL, 0);
    write_start(&transfer->op, (struct place){target->card.key, 0});
}

/* ---- Flushing ---- */

/* Other threads' later operations are not waited for. */
static bool has_unfinished(const struct target *target, uint64_t last, bool remotely)
{
    return atomic_load_explicit(&target->lent.oldest, memory_order_acquire) <= last ||
           (remotely && atomic_load_explicit(&target->copied.oldest, memory_order_acquire) <= last);
}

/* With the lock, which it lets go meanwhile. */
static ALWAYS_INLINE int await_transfers(struct target *target, uint64_t last, bool remotely)
{
    if (has_unfinished(target, last, remotely)) {
        worker_unlock(front.worker);
        struct blocked_call call;
        unsigned polls = 0;
        blocked_call_begin(&call, describe_accesses, front.worker);
        do
            front_wait_a_little(&polls);
        while (has_unfinished(target, last, remotely));
        blocked_call_end(&call);
        worker_lock(front.worker);
    }
    int error = target->error;
    target->error = 0;
    return error_class(error);
}

int target_flush(struct target *target, bool remotely)
{
    worker_lock(front.worker);
    if (remotely)
        target_confirm(target);
    int status = await_transfers(target, target->window->transfers, remotely);
    worker_unlock(front.worker);
    return status;
}

/* Drops those that have nothing left from the list, so that flushes cost only what is pending. */
static struct target *next_to_await(struct window *window, uint64_t last, bool remotely)
{
    list_for_each_safe (link, &window->busy) {
        struct target *target = CONTAINER_OF(link, struct target, busy_link);
        if (target->error || has_unfinished(target, last, remotely))
            return target;
        if (target->unfinished == 0 && !target->is_unconfirmed)
            list_detach(link);
    }
    return NULL;
}

int window_flush(struct window *window, bool remotely)
{
    int status = MPI_SUCCESS;
    worker_lock(front.worker);
    if (remotely)
        list_for_each (link, &window->busy)
            target_confirm(CONTAINER_OF(link, struct target, busy_link));
    uint64_t last = window->transfers;
    for (struct target *target; (target = next_to_await(window, last, remotely));)
        status = first_failure(status, await_transfers(target, last, remotely));
    worker_unlock(front.worker);
    barrier_full(); /* for mapped targets */
    return status;
}
