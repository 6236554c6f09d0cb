/* The routines of the symmetric heap. A barrier follows an allocation, so that every PE's block is
 * ready, and precedes a release, so that no PE still uses one. */
#include "shmem/export.h"
#include "shmem/heap.h"
#include "shmem/job.h"

enum contents { UNDEFINED, ZEROED };

static void *allocate(const char *routine, size_t size, size_t alignment, enum contents contents)
{
    require_init(routine);
    if (size == 0)
        return NULL;
    void *block = heap_allocate(routine, size, alignment);
    if (block && contents == ZEROED)
        heap_clear(block, size);
    barrier_all(routine);
    return block;
}

static void *allocate_aligned(const char *routine, size_t size, size_t alignment)
{
    if (alignment == 0 || (alignment & (alignment - 1)) != 0)
        fatal(routine, "alignment (%zu) is not a power of two", alignment);
    return allocate(routine, size, alignment, UNDEFINED);
}

static void release(const char *routine, void *block)
{
    if (!block)
        return;
    require_init(routine);
    barrier_all(routine);
    heap_free(routine, block);
}

static void *resize(const char *routine, void *block, size_t size)
{
    if (!block)
        return allocate(routine, size, 0, UNDEFINED);
    if (size == 0) {
        release(routine, block);
        return NULL;
    }
    require_init(routine);
    barrier_all(routine);
    void *resized = heap_resize(routine, block, size);
    barrier_all(routine);
    return resized;
}

#define DEFINE_HEAP_ROUTINES(malloc_name, align_name, realloc_name, free_name) \
    ROUTINE(void *, malloc_name, size_t size)                                  \
    {                                                                          \
        return allocate(THIS_ROUTINE, size, 0, UNDEFINED);                     \
    }                                                                          \
    ROUTINE(void *, align_name, size_t alignment, size_t size)                 \
    {                                                                          \
        return allocate_aligned(THIS_ROUTINE, size, alignment);                \
    }                                                                          \
    ROUTINE(void *, realloc_name, void *ptr, size_t size)                      \
    {                                                                          \
        return resize(THIS_ROUTINE, ptr, size);                                \
    }                                                                          \
    ROUTINE(void, free_name, void *ptr)                                        \
    {                                                                          \
        release(THIS_ROUTINE, ptr);                                            \
    }

DEFINE_HEAP_ROUTINES(shmem_malloc, shmem_align, shmem_realloc, shmem_free)
DEFINE_HEAP_ROUTINES(shmalloc, shmemalign, shrealloc, shfree)

/* Every block suits atomics and signals. */
ROUTINE(void *, shmem_malloc_with_hints, size_t size, long hints)
{
    (void)hints;
    return allocate(THIS_ROUTINE, size, 0, UNDEFINED);
}

ROUTINE(void *, shmem_calloc, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX; /* no heap has room for it */
    return allocate(THIS_ROUTINE, total, 0, ZEROED);
}
