/* Accesses that the target's engine carries out. */
#include "ompi/osc/access.h"

#include "ompi/osc/transfer.h"

#include <stdlib.h>

/* The first of a burst asks for an answer, so that a flush after a lone operation sends nothing.
 * Only the target of a dynamic window knows whether a range is right, so there all do. */
static ALWAYS_INLINE bool may_go_unanswered(const struct target *target)
{
    return (target->is_unconfirmed || !list_empty(&target->copied.transfers)) &&
           !target->window->is_dynamic;
}

static ALWAYS_INLINE struct place run_of(const struct target *target, const struct access *access)
{
    return (struct place){target->card.key, (uintptr_t)start_of(access->target)};
}

/* An access that is being turned into operations. */
struct plan {
    struct target *target;
    const struct access *access;
    struct place place;
    struct scattered *layout; /* of the target, or null for one run */
    uint64_t layout_number;
    struct buffer lent; /* of a put its origin, and otherwise its result */
    struct batch *batch;
};

/* Sends the layout first, and again if another thread has sent one meanwhile. */
static ALWAYS_INLINE struct transfer *begin_transfer(struct plan *plan, uint32_t flags,
                                                     bool is_zero_copy)
{
    struct remote remote = plan->target->remote;
    struct scattered *layout = plan->layout;
    if (layout && !layout_is_current(remote, plan->layout_number) &&
        !(plan->layout_number = layout_send(front.endpoint, remote, layout->nodes, layout->count)))
        return NULL;
    return transfer_new(plan->target, flags | (layout ? OP_SCATTERED : 0), is_zero_copy,
                        is_zero_copy ? plan->batch : NULL);
}

static ALWAYS_INLINE int put(struct plan *plan)
{
    bool is_zero_copy = plan->access->size > INJECT_MAX;
    uint32_t lent_flags = plan->target->window->is_dynamic ? 0 : OP_UNANSWERED;
    struct transfer *transfer =
        begin_transfer(plan, is_zero_copy ? lent_flags : OP_COPY, is_zero_copy);
    if (unlikely(!transfer))
        return MPI_ERR_NO_MEM;
    transfer->op.buffer = plan->lent;
    write_start(&transfer->op, plan->place);
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int get(struct plan *plan)
{
    struct transfer *transfer = begin_transfer(plan, 0, true);
    if (unlikely(!transfer))
        return MPI_ERR_NO_MEM;
    transfer->op.buffer = plan->lent;
    read_start(&transfer->op, plan->place);
    return MPI_SUCCESS;
}

/* ---- Accumulates ---- */

static void write_part(struct packer *part, size_t offset, void *bytes, size_t size)
{
    struct transfer *transfer = CONTAINER_OF(part, struct transfer, part);
    buffer_write(&transfer->batch->local, transfer->op.data + offset, bytes, size);
}

static void describe_result(struct transfer *transfer, const struct buffer *result, size_t offset,
                            size_t size)
{
    if (likely(!buffer_is_generic(result))) {
        buffer_set(&transfer->op.buffer, (char *)result->pieces[0].iov_base + offset, size);
        return;
    }
    transfer->part.copy = write_part;
    buffer_set_generic(&transfer->op.buffer, &transfer->part, size);
}

static ALWAYS_INLINE int accumulate_step(struct plan *plan, size_t offset, const void *operands,
                                         size_t size)
{
    const struct access *access = plan->access;
    struct target *target = plan->target;
    size_t count = size / atomic_type_size(access->type);
    bool fetches = access->result.type;
    struct place place = {plan->place.key, plan->place.address + (plan->layout ? 0 : offset)};
    if (!fetches && !plan->layout && may_go_unanswered(target) &&
        atomic_unanswered(front.endpoint, target->remote, place, access->op, access->type, count,
                          operands)) {
        target_note_unconfirmed(target);
        return MPI_SUCCESS;
    }
    struct transfer *transfer = begin_transfer(plan, 0, fetches);
    if (unlikely(!transfer))
        return MPI_ERR_NO_MEM;
    if (fetches)
        describe_result(transfer, &plan->lent, offset, size);
    else
        buffer_set(&transfer->op.buffer, NULL, 0);
    struct buffer operand_buffer, compare_buffer;
    buffer_set(&operand_buffer, operands, size);
    buffer_set(&compare_buffer, access->compare, size);
    transfer->op.data = offset;
    atomic_start(
        &transfer->op, place,
        &(struct atomic_call){access->op, access->type, count, &operand_buffer, &compare_buffer});
    return MPI_SUCCESS;
}

static NOINLINE int accumulate_in_steps(struct plan *plan)
{
    const struct access *access = plan->access;
    struct buffer origin;
    buffer_set(&origin, NULL, 0);
    if (access->origin.type && !describe_data(&origin, access->origin, PACKING))
        return MPI_ERR_NO_MEM;
    int status = MPI_SUCCESS;
    for (size_t at = 0, size; at < access->size && status == MPI_SUCCESS; at += size) {
        char packed[ATOMIC_BYTES_MAX];
        const char *operands = packed;
        size = min_u64(access->size - at, step_of(access));
        if (buffer_is_generic(&origin))
            buffer_read(&origin, at, packed, size);
        else if (origin.size > 0)
            operands = (const char *)origin.pieces[0].iov_base + at;
        if (at > 0)
            target_limit_backlog(plan->target);
        status = accumulate_step(plan, at, operands, size);
    }
    release_data(&origin);
    return status;
}

static ALWAYS_INLINE int accumulate(struct plan *plan)
{
    const struct access *access = plan->access;
    if (likely(access->size <= ATOMIC_BYTES_MAX && access->origin.type &&
               is_contiguous(access->origin)))
        return accumulate_step(plan, 0, start_of(access->origin), access->size);
    return accumulate_in_steps(plan);
}

/* ---- Planning ---- */

static ALWAYS_INLINE int carry_out(struct plan *plan)
{
    enum access_kind kind = plan->access->kind;
    return kind == PUT ? put(plan) : kind == GET ? get(plan) : accumulate(plan);
}

/* With a layout, a dynamic window's target checks the whole range before the first step. */
static ALWAYS_INLINE bool needs_layout(const struct target *target, const struct access *access)
{
    return !is_contiguous(access->target) ||
           (access->size > ATOMIC_BYTES_MAX && access->kind == ACCUMULATE &&
            target->window->is_dynamic);
}

static ALWAYS_INLINE struct typed_data lent_data(const struct access *access)
{
    return access->kind == PUT ? access->origin : access->result;
}

static NOINLINE int access_in_general(struct target *target, const struct access *access)
{
    struct plan plan = {target, access, .place = run_of(target, access)};
    struct typed_data lent = lent_data(access);
    if (lent.type && !describe_data(&plan.lent, lent, access->kind == PUT ? PACKING : UNPACKING))
        return MPI_ERR_NO_MEM;
    plan.lent.size = access->size; /* a result may have more room */
    if (!(plan.batch = batch_new(plan.lent, access->request)))
        return MPI_ERR_NO_MEM;
    int status = MPI_SUCCESS;
    if (needs_layout(target, access)) {
        plan.place.address = (uintptr_t)access->target.base;
        plan.layout = scattered_new(access->target);
        status = plan.layout ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    }
    if (plan.layout && plan.layout->count > LAYOUT_NODES_MAX)
        status = MPI_ERR_TYPE;
    if (status == MPI_SUCCESS)
        status = carry_out(&plan);
    free(plan.layout);
    batch_release(plan.batch, 0);
    return status;
}

ALWAYS_INLINE int access_remote(struct target *target, const struct access *access)
{
    struct typed_data lent = lent_data(access);
    if (unlikely(needs_layout(target, access) || (lent.type && !is_contiguous(lent))))
        return access_in_general(target, access);
    bool is_short_put = access->kind == PUT && access->size <= INJECT_MAX;
    if (is_short_put && may_go_unanswered(target) &&
        likely(write_unanswered(front.endpoint, target->remote, run_of(target, access),
                                start_of(lent), access->size))) {
        target_note_unconfirmed(target);
        return MPI_SUCCESS;
    }
    if (access->request && lent.type && !is_short_put)
        return access_in_general(target, access);
    struct plan plan = {target, access, .place = run_of(target, access)};
    if (lent.type)
        buffer_set(&plan.lent, start_of(lent), access->size);
    return carry_out(&plan);
}
