/* The parts of this process that are symmetric: the heap, and the program's static data. */
#pragma once

#include "engine/access.h"
#include "shmem/job.h"

/* What a neighbour needs to map this PE's heap. */
struct heap_handle {
    uint64_t size, device, inode;
    int32_t pid, fd; /* which is negative if the heap is no file, and so cannot be mapped */
};

/* Creates `job.heap`, with `size` bytes after the scratch memory. Failures end the job. */
struct heap_handle segments_create(const char *routine, size_t size);

/* Maps the first `job.heap_size` bytes. Null if that cannot be done from here. */
char *segments_map_heap(const struct heap_handle *handle);

/* Once every neighbour has mapped the heap. */
void segments_close_handle(const struct heap_handle *handle);

void segments_register(const char *routine, struct worker *worker);
void segments_destroy(void);

/* The segment that holds the whole range, or null. */
const struct region *segment_of(const void *address, size_t size);

static inline struct place place_in(const struct region *segment, const void *address)
{
    return (struct place){segment->key,
                          (uintptr_t)address - (uintptr_t)segment->memory.pieces[0].iov_base};
}

/* Ends the job unless the range is symmetric, with those rights. */
static ALWAYS_INLINE struct place locate(const char *routine, const char *argument,
                                         const void *address, size_t size, unsigned rights)
{
    const struct region *segment = segment_of(address, size);
    if (unlikely(!segment && segment_of(address, 1)))
        fatal(routine, "%s (%p) with %zu bytes runs past the end of symmetric memory", argument,
              address, size);
    if (unlikely(!segment))
        fatal(routine,
              "%s (%p) is not symmetric: it is neither in the symmetric heap nor a global or "
              "static variable of the program",
              argument, address);
    if (unlikely(rights & ~segment->rights))
        fatal(routine, "%s (%p) is read-only", argument, address);
    return place_in(segment, address);
}
