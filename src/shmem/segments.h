/* The parts of this process that are symmetric: the heap, and the program's static data. */
#pragma once

#include "engine/access.h"

/* What a neighbour needs to map this PE's heap. */
struct heap_handle {
    uint64_t size, device, inode;
    int32_t pid, fd;
};

/* Creates `job.heap`, with `size` bytes after the scratch memory. Failures end the job. */
struct heap_handle segments_create(const char *routine, size_t size);

/* Null if that cannot be done from here. */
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
