/* Which of the engine's atomics an accumulate or a swap is. */
#include "ompi/osc/access.h"

#include "ompi/atomics.h"

ALWAYS_INLINE int choose_reduction(struct access *access, MPI_Op op)
{
    unsigned name = atomic_op_of(op), type = atomic_type_of(access->target.type);
    /* Open MPI lets any type be read or replaced. */
    if (unlikely(type == NO_ATOMIC) && (name == ATOMIC_READ || name == ATOMIC_WRITE))
        type = TYPE_UINT8;
    access->op = name;
    access->type = type;
    if (likely(atomic_is_valid(name, type)))
        return MPI_SUCCESS;
    return name != NO_ATOMIC && type == NO_ATOMIC ? MPI_ERR_TYPE : MPI_ERR_OP;
}

/* It compares bits, whatever they stand for. */
ALWAYS_INLINE int choose_swap(struct access *access)
{
    static const enum atomic_type by_log_size[] = {TYPE_UINT8, TYPE_UINT16, TYPE_UINT32,
                                                   TYPE_UINT64, TYPE_UINT128};
    size_t size = size_of(access->target);
    if (!is_contiguous(access->target) || __builtin_popcountl(size) != 1 ||
        size > sizeof(__uint128_t))
        return MPI_ERR_TYPE;
    access->op = ATOMIC_CSWAP;
    access->type = by_log_size[__builtin_ctzl(size)];
    return MPI_SUCCESS;
}
