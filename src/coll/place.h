/* Copying to and from memory that may be scattered. */
#pragma once

#include "base/copy.h"
#include "coll/call.h"

static ALWAYS_INLINE void place_read(struct location from, void *to, size_t size)
{
    if (unlikely(from.typemap))
        typemap_pack(from.typemap->nodes, from.typemap->base, from.at, to, size);
    else
        copy_short(to, (const void *)from.at, size);
}

static ALWAYS_INLINE void place_write(struct location to, const void *from, size_t size)
{
    if (unlikely(to.typemap))
        typemap_unpack(to.typemap->nodes, to.typemap->base, to.at, from, size);
    else
        copy_short((void *)to.at, from, size);
}

static inline void place_copy(struct location to, struct location from, size_t size)
{
    if (likely(!from.typemap)) {
        place_write(to, (const void *)from.at, size);
    } else if (!to.typemap) {
        place_read(from, (void *)to.at, size);
    } else {
        char packed[4 * KIB];
        for (size_t part; (part = min_u64(size, sizeof packed)) > 0; size -= part) {
            place_read(from, packed, part);
            place_write(to, packed, part);
            from.at += part;
            to.at += part;
        }
    }
}
