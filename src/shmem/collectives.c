#include "shmem/collectives.h"

#include "shmem/memory.h"

#include <errno.h>
#include <stdlib.h>

ALWAYS_INLINE void group_run(const struct group *group, const struct coll_call *call)
{
    int error = coll_run(group->coll, call);
    if (unlikely(error))
        fatal(group->routine, "%s",
              error == EMSGSIZE ? "the PEs have not all called it, or not with the same arguments"
                                : error_text(error));
}

static size_t checked_product(const struct group *group, size_t count, size_t size)
{
    size_t product;
    if (__builtin_mul_overflow(count, size, &product))
        fatal(group->routine, "%zu elements of %zu bytes are more than memory can hold", count,
              size);
    return product;
}

/* `dests` is the number of blocks in `dest`. */
static struct coll_call checked_call(const struct group *group, enum coll_kind kind,
                                     struct operands data, int dests)
{
    size_t size = checked_product(group, data.count, data.width);
    require_symmetric(group->routine, "dest", data.dest,
                      checked_product(group, (size_t)dests, size));
    require_symmetric(group->routine, "source", data.source, size);
    return (struct coll_call){.kind = kind,
                              .source.block = block_at(data.source, size),
                              .dest.block = block_at(data.dest, size)};
}

void group_sync(const struct group *group)
{
    static const struct coll_call barrier = {.kind = COLL_BARRIER};
    group_run(group, &barrier);
}

void group_broadcast(const struct group *group, struct operands data, int root, enum root_copy copy)
{
    struct coll_call call = checked_call(group, COLL_BROADCAST, data, 1);
    if (root < 0 || root >= group->size)
        fatal(group->routine, "PE_root (%d) is out of range: the collective has PEs 0 to %d", root,
              group->size - 1);
    call.root = root;
    if (group->me == root && copy == ROOT_KEEPS_DEST)
        call.dest = call.source;
    group_run(group, &call);
}

void group_reduce(const struct group *group, struct operands data, enum coll_kind kind,
                  enum atomic_op op, enum atomic_type type)
{
    struct coll_call call = checked_call(group, kind, data, 1);
    reduction_init(&call.reduction, op, type);
    group_run(group, &call);
    if (kind == COLL_EXSCAN && group->me == 0 && data.count > 0)
        memset(data.dest, 0, call.dest.block.size);
}

void group_fcollect(const struct group *group, struct operands data)
{
    struct coll_call call = checked_call(group, COLL_ALLGATHER, data, group->size);
    group_run(group, &call);
}

void group_collect(const struct group *group, struct operands data)
{
    size_t ranks = (size_t)group->size, size = checked_product(group, data.count, data.width);
    size_t *sizes = collective_memory(group->routine, ranks, sizeof *sizes), total = 0;
    struct block *blocks = collective_memory(group->routine, ranks, sizeof *blocks);
    require_symmetric(group->routine, "source", data.source, size);
    group_run(group, &(struct coll_call){.kind = COLL_ALLGATHER,
                                         .source.block = block_at(&size, sizeof size),
                                         .dest.block = block_at(sizes, sizeof size)});
    for (size_t rank = 0; rank < ranks; rank++) {
        blocks[rank] = block_part(block_at(data.dest, SIZE_MAX), total, sizes[rank]);
        total += blocks[rank].size;
    }
    require_symmetric(group->routine, "dest", data.dest, total);
    group_run(group, &(struct coll_call){.kind = COLL_ALLGATHER,
                                         .is_varying = true,
                                         .source.block = block_at(data.source, size),
                                         .dest.by_rank = blocks});
    free(blocks);
    free(sizes);
}

/* ---- All-to-all ---- */

struct strided {
    struct coll_typemap typemap;
    struct typemap_node node;
};

static struct block checked_strided(const struct group *group, const char *argument,
                                    const void *array, struct operands data, ptrdiff_t stride,
                                    struct strided *strided)
{
    if (stride < 1)
        fatal(group->routine, "the stride of %s (%td) must be at least 1", argument, stride);
    size_t step = checked_product(group, (size_t)stride, data.width);
    size_t count = checked_product(group, data.count, (size_t)group->size);
    if (count > 0)
        require_symmetric(group->routine, argument, array,
                          checked_product(group, count, step) - step + data.width);
    *strided = (struct strided){{(uintptr_t)array, &strided->node},
                                {.stride = (int64_t)step, .count = count, .size = data.width}};
    struct location place = stride == 1 ? place_at(array) : (struct location){0, &strided->typemap};
    return (struct block){place, data.count * data.width};
}

void group_alltoall(const struct group *group, struct operands data, ptrdiff_t dest_stride,
                    ptrdiff_t source_stride)
{
    struct strided dest, source;
    struct coll_call call = {.kind = COLL_ALLTOALL};
    call.dest.block = checked_strided(group, "dest", data.dest, data, dest_stride, &dest);
    call.source.block = checked_strided(group, "source", data.source, data, source_stride, &source);
    group_run(group, &call);
}
