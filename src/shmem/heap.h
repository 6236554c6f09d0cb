/* The symmetric heap's allocator. Every PE makes the same calls, and so gets the same offsets.
 * These do not synchronise: the routines around them do. */
#pragma once

#include "base/compiler.h"

enum { HEAP_ALIGNMENT_MAX = 1 << 30 }; /* every PE's heap starts at a multiple of this */

void heap_start(void);
void heap_finish(void);

/* Null if there is no room. `size` is not 0, and `alignment` is 0 or a power of two. */
void *heap_allocate(const char *routine, size_t size, size_t alignment);

/* These end the job unless `block` came from heap_allocate(). */
void heap_free(const char *routine, void *block);
void *heap_resize(const char *routine, void *block, size_t size);

/* Zeroes it, and leaves whole pages of a large range untouched. */
void heap_clear(void *bytes, size_t size);
