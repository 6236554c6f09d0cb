/* MPI's operations, as reductions of packed bytes. */
#include "ompi/coll/invocation.h"

#include "ompi/atomics.h"

#include <ompi/op/op.h>
#include <stdlib.h>

static char *room_for_operands(struct invocation *invocation, size_t size)
{
    if (size > invocation->operands_size) {
        free(invocation->operands);
        invocation->operands = aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
        invocation->operands_size = invocation->operands ? size : 0;
    }
    if (!invocation->operands)
        invocation->status = MPI_ERR_NO_MEM;
    return invocation->operands;
}

/* For a type with no gaps. An MPI operation overwrites its right operand. */
static void apply_packed(const struct reduction *reduction, void *out, const void *left,
                         const void *right, size_t size)
{
    struct invocation *invocation = (struct invocation *)reduction->context;
    char *result = out == left ? room_for_operands(invocation, size) : out;
    if (!result)
        return;
    if (result != right)
        memcpy(result, right, size);
    uintptr_t offset = (uintptr_t)invocation->type->super.true_lb;
    ompi_op_reduce(invocation->op, (void *)((uintptr_t)left - offset),
                   (void *)((uintptr_t)result - offset), size / reduction->unit, invocation->type);
    if (result != out)
        memcpy(out, result, size);
}

/* The operation gets arrays as the type lays them out, and may touch their padding. */
static void apply_unpacked(const struct reduction *reduction, void *out, const void *left,
                           const void *right, size_t size)
{
    struct invocation *invocation = (struct invocation *)reduction->context;
    const opal_datatype_t *type = &invocation->type->super;
    size_t count = size / reduction->unit;
    ptrdiff_t extent = type->ub - type->lb, reach = (ptrdiff_t)(count - 1) * extent;
    ptrdiff_t low = (type->lb < type->true_lb ? type->lb : type->true_lb) + (reach < 0 ? reach : 0);
    ptrdiff_t high =
        (type->ub > type->true_ub ? type->ub : type->true_ub) + (reach > 0 ? reach : 0);
    low &= -(ptrdiff_t)CACHE_LINE;
    size_t span = round_up((size_t)(high - low), CACHE_LINE);

    char *room = room_for_operands(invocation, 2 * span);
    struct scattered *array = scattered_new((struct typed_data){NULL, count, invocation->type});
    if (room && array) {
        uintptr_t in = (uintptr_t)room - (uintptr_t)low, in_out = in + span;
        typemap_unpack(array->nodes, in, 0, left, size);
        typemap_unpack(array->nodes, in_out, 0, right, size);
        ompi_op_reduce(invocation->op, (void *)in, (void *)in_out, count, invocation->type);
        typemap_pack(array->nodes, in_out, 0, out, size);
    } else {
        invocation->status = MPI_ERR_NO_MEM;
    }
    free(array);
}

static NOINLINE struct reduction foreign_reduction(struct invocation *invocation, MPI_Op op,
                                                   ompi_datatype_t *type)
{
    OBJ_RETAIN(op); /* Open MPI does not, for a persistent request */
    OBJ_RETAIN(type);
    invocation->op = op;
    invocation->type = type;
    return (struct reduction){
        .apply = type->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS ? apply_packed : apply_unpacked,
        .unit = max_u64(type->super.size, 1),
        .is_commutative = ompi_op_is_commute(op),
        .is_foreign = true,
        .context = invocation};
}

static NOINLINE void pack_operands(struct invocation *invocation)
{
    struct coll_call *call = &invocation->call;
    size_t size = call->source.block.size;
    invocation->unpacked_source = call->source.block;
    invocation->unpacked_dest = call->dest.block;
    invocation->packed = call->source.block = block_at(invocation_allocate(invocation, size), size);
    call->dest.block.place = invocation->packed.place;
    call->is_in_place = true;
}

ALWAYS_INLINE void describe_reduction(struct invocation *invocation, struct typed_data source,
                                      struct typed_data dest, MPI_Op op)
{
    struct coll_call *call = &invocation->call;
    unsigned name = atomic_op_of(op);
    bool is_plain = name != NO_ATOMIC && name != ATOMIC_READ && name != ATOMIC_WRITE;
    unsigned type = is_plain ? atomic_type_of(source.type) : NO_ATOMIC;
    if (likely(atomic_is_valid(name, type)))
        reduction_init(&call->reduction, name, type);
    else
        call->reduction = foreign_reduction(invocation, op, source.type);
    call->source.block = describe_block(invocation, source);
    if (dest.type)
        call->dest.block = describe_block(invocation, dest);
    call->is_in_place = source.base == dest.base;
    if (unlikely(call->source.block.place.typemap || call->dest.block.place.typemap))
        pack_operands(invocation);
}
