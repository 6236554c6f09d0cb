/* Operations on targets that are not mapped, from their start until they are flushed. */
#pragma once

#include "ompi/osc/window.h"

/* What the transfers of one call share, where it has a request or scattered local data. */
struct batch {
    size_t references;
    struct buffer local; /* that it releases */
    struct rma_request *request;
};

struct transfer {
    struct op op; /* its `owner` is the target */
    struct backlog *backlog;
    struct list link;
    uint64_t number;
    struct batch *batch; /* or null */
    struct packer part;  /* stands for the batch's buffer, from `op.data` on */
};

/* ---- transfer.c. These need the lock. ---- */

/* Takes over `local`, even if it fails. With `request`, makes one that completes with the batch. */
struct batch *batch_new(struct buffer local, ompi_request_t **request);
void batch_release(struct batch *batch, int error);

/* Its operation must then be started. Null if memory has run out. */
struct transfer *transfer_new(struct target *target, uint32_t flags, bool is_zero_copy,
                              struct batch *batch);

/* After an operation that asked for no answer. */
static inline void target_note_unconfirmed(struct target *target)
{
    target->is_unconfirmed = true;
    list_append_once(&target->window->busy, &target->busy_link);
}

/* Lets go of the lock while it waits. */
void target_limit_backlog(struct target *target);

/* Asks for an answer, if the last operations did not. */
void target_confirm(struct target *target);

/* ---- Flushing. These take the lock, and report the targets' errors. ---- */

/* Waits for the operations so far: until they have taken effect, or without `remotely` until their
 * buffers are free. */
int target_flush(struct target *target, bool remotely);
int window_flush(struct window *window, bool remotely);

/* ---- request.c ---- */

struct rma_request *rma_request_new(ompi_request_t **handle);

/* With the lock. */
void rma_request_fail(struct rma_request *request, int error);
void rma_request_end(struct rma_request *request);
