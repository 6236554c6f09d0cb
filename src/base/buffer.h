/* A user's buffer: a few pieces of memory, addressed as one run of bytes. */
#pragma once

#include "base/compiler.h"

#include <sys/uio.h>

enum { BUFFER_PIECES = 4 };

/* The memory of a generic buffer, which is too scattered to list. It is asked for any range, in any
 * order, under the worker's lock, and either fills `bytes` or takes them, as its buffer is sent or
 * received. */
struct packer {
    void (*copy)(struct packer *packer, size_t offset, void *bytes, size_t size);
};

struct buffer {
    size_t size; /* of all pieces together */
    size_t count;
    union {
        struct iovec pieces[BUFFER_PIECES];
        struct packer *packer;
    };
};

#define BUFFER_GENERIC SIZE_MAX /* in place of a count */

static inline void buffer_set_generic(struct buffer *buffer, struct packer *packer, size_t size)
{
    *buffer = (struct buffer){.size = size, .count = BUFFER_GENERIC, .packer = packer};
}

static inline bool buffer_is_generic(const struct buffer *buffer)
{
    return buffer->count == BUFFER_GENERIC;
}

static inline void buffer_set(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer->size = size;
    buffer->count = 1;
    buffer->pieces[0] = (struct iovec){(void *)bytes, size};
}

/* False if there are too many pieces or their sizes overflow. */
bool buffer_set_pieces(struct buffer *buffer, const struct iovec *pieces, size_t count);

/* Describes a range of the buffer in at most BUFFER_PIECES entries, and returns their number.
 * Not for a generic one. */
size_t buffer_slice(const struct buffer *buffer, size_t offset, size_t size, struct iovec *slice);

/* The range must lie inside the buffer. */
void buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t size);
void buffer_write(const struct buffer *buffer, size_t offset, const void *from, size_t size);
