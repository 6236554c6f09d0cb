/* The collectives, on bytes. They check their arguments, and a mistake ends the job. */
#pragma once

#include "shmem/group.h"

/* `count` elements of `width` bytes each. */
struct operands {
    void *dest;
    const void *source;
    size_t count, width;
};

enum scan_kind { INCLUSIVE, EXCLUSIVE };
enum root_copy { ROOT_COPIES, ROOT_KEEPS_DEST };

void group_sync(const struct group *group);
void group_broadcast(const struct group *group, struct operands data, int root,
                     enum root_copy copy);
void group_collect(const struct group *group, struct operands data);
void group_fcollect(const struct group *group, struct operands data);
void group_alltoall(const struct group *group, struct operands data, ptrdiff_t dest_stride,
                    ptrdiff_t source_stride);
void group_reduce(const struct group *group, struct operands data, combiner *combine);
void group_scan(const struct group *group, struct operands data, combiner *add,
                enum scan_kind kind);

/* ---- Their shared parts ---- */

static inline size_t checked_product(const char *routine, size_t count, size_t size)
{
    size_t product;
    if (__builtin_mul_overflow(count, size, &product))
        fatal(routine, "%zu elements of %zu bytes are more than memory can hold", count, size);
    return product;
}

/* Returns the size of each. */
static inline size_t check_operands(const struct group *group, struct operands data)
{
    size_t size = checked_product(group->routine, data.count, data.width);
    require_symmetric(group->routine, "dest", data.dest, size);
    require_symmetric(group->routine, "source", data.source, size);
    return size;
}

static inline void copy_unless_in_place(void *dest, const void *source, size_t size)
{
    if (dest != source && size > 0)
        memmove(dest, source, size);
}

/* The size of the subtree below a position in a binomial tree, were that tree complete. The parent
 * is that far behind, and the children are each smaller power of two ahead. */
static inline int subtree_span(int position, int size)
{
    if (position > 0)
        return position & -position;
    return size > 1 ? 2 << (31 - __builtin_clz((unsigned)size - 1)) : 1;
}

/* From the root's `source` to every other PE's `dest`. */
void ring_broadcast(const struct ring *ring, void *dest, const void *source, size_t size, int root);

/* An array that is cut into one block for each rank of a ring. */
struct blocks {
    char *array;
    size_t (*start)(const struct blocks *blocks, int rank); /* also takes the ring's size */
};

/* Each PE has its own block, and gets all the others. */
void ring_allgather(const struct ring *ring, const struct blocks *blocks);

/* Each PE's own block becomes the combination of that block on all PEs. */
void ring_reduce_scatter(const struct ring *ring, const struct blocks *blocks, combiner *combine);
