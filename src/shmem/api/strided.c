/* Put and get of elements, or blocks of them, at regular distances. */
#include "engine/access.h"
#include "shmem/api/arguments.h"
#include "shmem/context.h"
#include "shmem/memory.h"
#include "shmem/types.h"

enum direction { PUT, GET };

struct strided {
    char *dest;
    const char *source;
    ptrdiff_t dest_step, source_step; /* in bytes */
    size_t size, count;
};

/* Also makes sure that no later arithmetic on the step overflows. */
static ptrdiff_t step_in_bytes(const char *routine, const char *argument, ptrdiff_t stride,
                               size_t element_size, size_t count)
{
    ptrdiff_t step;
    ptrdiff_t reach;
    if (__builtin_mul_overflow(stride, element_size, &step) ||
        __builtin_mul_overflow(step, count, &reach))
        fatal(routine, "%zu steps of %s (%td) reach beyond all memory", count, argument, stride);
    return step;
}

/* Where the first of the blocks is mapped, if they all are. */
static char *map_blocks(const char *first, ptrdiff_t step, const struct strided *blocks, int pe)
{
    ptrdiff_t last = step * (ptrdiff_t)(blocks->count - 1);
    size_t below = last < 0 ? -(size_t)last : 0;
    size_t span = (last < 0 ? below : (size_t)last) + blocks->size;
    char *lowest = in_mapped_heap((const void *)((uintptr_t)first - below), span, pe);
    return lowest ? lowest + below : NULL;
}

static ALWAYS_INLINE void copy_each(struct strided blocks, size_t size)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)blocks.count; i++)
        memmove(blocks.dest + i * blocks.dest_step, blocks.source + i * blocks.source_step, size);
}

/* A constant size makes each copy a load and a store. */
static void copy_mapped(struct strided blocks)
{
    switch (blocks.size) {
    case 1:
        copy_each(blocks, 1);
        break;
    case 2:
        copy_each(blocks, 2);
        break;
    case 4:
        copy_each(blocks, 4);
        break;
    case 8:
        copy_each(blocks, 8);
        break;
    case 16:
        copy_each(blocks, 16);
        break;
    default:
        copy_each(blocks, blocks.size);
        break;
    }
}

/* All blocks start before any is awaited. Short puts are copied, and need no wait at all. */
static void copy_remote(const char *routine, enum direction direction, struct strided blocks,
                        int pe)
{
    bool waits = direction == GET || blocks.size > ORDERED_ACCESS_MAX;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)blocks.count; i++)
        (direction == PUT ? remote_put : remote_get)(routine, blocks.dest + i * blocks.dest_step,
                                                     blocks.source + i * blocks.source_step,
                                                     blocks.size, pe, waits ? DEFERRED : BLOCKING);
    if (waits)
        quiet_pes(routine, &pe, 1);
}

/* Strides and `bsize` count elements, as in the API. */
static NOINLINE void copy_strided(const char *routine, enum direction direction,
                                  size_t element_size, void *dest, const void *source,
                                  ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t count, int pe)
{
    struct strided blocks = {
        .dest = dest,
        .source = source,
        .dest_step = step_in_bytes(routine, "dst", dst, element_size, count),
        .source_step = step_in_bytes(routine, "sst", sst, element_size, count),
        .size = size_in_bytes(routine, "bsize", bsize, element_size),
        .count = count,
    };
    if (bsize == 0 || count == 0 || (dst == (ptrdiff_t)bsize && sst == dst)) {
        if (direction == PUT)
            put_bytes(routine, dest, source, blocks.size * count, pe, BLOCKING);
        else
            get_bytes(routine, dest, source, blocks.size * count, pe, BLOCKING);
        return;
    }
    struct strided mapped = blocks;
    if (direction == PUT ? (mapped.dest = map_blocks(dest, blocks.dest_step, &blocks, pe))
                         : (mapped.source = map_blocks(source, blocks.source_step, &blocks, pe)))
        copy_mapped(mapped);
    else
        copy_remote(routine, direction, blocks, pe);
}

#define DEFINE_STRIDED(elements, blocks, direction, T, size)                                    \
    ROUTINE_WITH_CTX(                                                                           \
        void, elements,                                                                         \
        (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe),       \
        copy_strided(THIS_ROUTINE, direction, size, dest, source, dst, sst, 1, nelems, pe))     \
    ROUTINE_WITH_CTX(                                                                           \
        void, blocks,                                                                           \
        (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, \
         int pe),                                                                               \
        copy_strided(THIS_ROUTINE, direction, size, dest, source, dst, sst, bsize, nblocks, pe))

#define DEFINE_TYPED(name, T, op)                                \
    DEFINE_STRIDED(name##_iput, name##_ibput, PUT, T, sizeof(T)) \
    DEFINE_STRIDED(name##_iget, name##_ibget, GET, T, sizeof(T))

#define DEFINE_SIZED(bits, op)                                     \
    DEFINE_STRIDED(iput##bits, ibput##bits, PUT, void, (bits) / 8) \
    DEFINE_STRIDED(iget##bits, ibget##bits, GET, void, (bits) / 8)

RMA_TYPES(DEFINE_TYPED, )
RMA_SIZES(DEFINE_SIZED, )
