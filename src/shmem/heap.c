/* First fit, with its records outside the heap, where no stray put can reach them. */
#include "shmem/heap.h"

#include "base/list.h"
#include "base/map.h"
#include "shmem/job.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* No two blocks share a cache line, so a flag is never slowed by its neighbour. */
enum { GRAIN = CACHE_LINE, WORTH_RELEASING = 16 * MIB };

struct extent {
    struct list link;      /* by address */
    struct list free_link; /* detached while it is in use */
    size_t offset, size;
};

static struct list extents, free_extents;
static struct map used; /* by offset */

static struct extent *extent_at(struct list *link)
{
    return CONTAINER_OF(link, struct extent, link);
}

static bool is_free(struct list *link)
{
    return link != &extents && !list_empty(&extent_at(link)->free_link);
}

static struct extent *add_free(const char *routine, struct list *after, size_t offset, size_t size)
{
    struct extent *extent = malloc(sizeof *extent);
    if (!extent)
        out_of_memory(routine);
    extent->offset = offset;
    extent->size = size;
    list_prepend(after, &extent->link);
    list_prepend(&free_extents, &extent->free_link);
    return extent;
}

void heap_start(void)
{
    list_init(&extents);
    list_init(&free_extents);
    add_free("shmem_init", &extents, 0, job.heap_size);
}

void heap_finish(void)
{
    list_for_each_safe (link, &extents)
        free(extent_at(link));
    map_clear(&used);
}

/* Leaves it `size` bytes, and returns the rest as a free extent. */
static struct extent *split(const char *routine, struct extent *extent, size_t size)
{
    struct extent *rest =
        add_free(routine, &extent->link, extent->offset + size, extent->size - size);
    extent->size = size;
    return rest;
}

static void absorb_next(struct extent *extent)
{
    struct extent *next = extent_at(extent->link.next);
    extent->size += next->size;
    list_remove(&next->link);
    list_remove(&next->free_link);
    assert(extent->link.next != &next->link && free_extents.next != &next->free_link);
    free(next);
}

static size_t whole_grains(size_t size)
{
    return size > job.heap_size ? SIZE_MAX : round_up(size, GRAIN);
}

void *heap_allocate(const char *routine, size_t size, size_t alignment)
{
    size = whole_grains(size);
    if (alignment > HEAP_ALIGNMENT_MAX)
        return NULL;
    list_for_each (link, &free_extents) {
        struct extent *extent = CONTAINER_OF(link, struct extent, free_link);
        size_t lead = round_up(extent->offset, max_u64(alignment, GRAIN)) - extent->offset;
        if (lead > extent->size || size > extent->size - lead)
            continue;
        if (lead > 0)
            extent = split(routine, extent, lead);
        if (extent->size > size)
            split(routine, extent, size);
        list_detach(&extent->free_link);
        if (map_put(&used, extent->offset, extent) < 0)
            out_of_memory(routine);
        return job.heap + extent->offset;
    }
    return NULL;
}

static struct extent *extent_of(const char *routine, const void *block)
{
    struct extent *extent = map_get(&used, (uintptr_t)block - (uintptr_t)job.heap);
    if (!extent)
        fatal(routine, "ptr (%p) is not a block of the symmetric heap, or has been freed", block);
    return extent;
}

void heap_free(const char *routine, void *block)
{
    struct extent *extent = extent_of(routine, block);
    map_remove(&used, extent->offset);
    if (extent->size >= WORTH_RELEASING)
        heap_clear(block, extent->size);
    list_prepend(&free_extents, &extent->free_link);
    if (is_free(extent->link.next))
        absorb_next(extent);
    if (is_free(extent->link.prev))
        absorb_next(extent_at(extent->link.prev));
}

void *heap_resize(const char *routine, void *block, size_t size)
{
    struct extent *extent = extent_of(routine, block);
    size_t spare = is_free(extent->link.next) ? extent_at(extent->link.next)->size : 0;
    if (whole_grains(size) <= extent->size + spare) {
        if (spare > 0)
            absorb_next(extent);
        if (extent->size > whole_grains(size))
            split(routine, extent, whole_grains(size));
        return block;
    }
    void *moved = heap_allocate(routine, size, 0);
    if (moved) {
        memcpy(moved, block, extent->size);
        heap_free(routine, block);
    }
    return moved;
}

void heap_clear(void *bytes, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = -(uintptr_t)bytes % page;
    size_t pages = size >= MIB ? (size - lead) / page * page : 0;
    if (pages == 0 || madvise((char *)bytes + lead, pages, MADV_REMOVE) < 0) {
        memset(bytes, 0, size);
        return;
    }
    memset(bytes, 0, lead);
    memset((char *)bytes + lead + pages, 0, size - lead - pages);
}
