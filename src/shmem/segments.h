/* The parts of this process that are symmetric: the heap, and the program's static data. */
#pragma once

#include "base/memfd.h"
#include "engine/access.h"
#include "shmem/job.h"

/* Creates `job.heap`, with `size` bytes. Failures end the job. Returns
 * what a neighbour needs to map it. */
struct memfd segments_create(const char *routine, size_t size);

/* Maps the first `job.heap_size` bytes. Null if that cannot be done from here. */
char *segments_map_heap(const struct memfd *file);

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
