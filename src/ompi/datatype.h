/* MPI datatypes as the engine's buffers. Contiguous data is used where it lies. The rest is packed
 * and unpacked a part at a time, straight into and out of the transport's own memory. */
#pragma once

#include "base/buffer.h"
#include "base/typemap.h"
#include "ompi/compat.h"

#include <ompi/datatype/ompi_datatype.h>

struct typed_data {
    const void *base;
    size_t count;
    ompi_datatype_t *type;
};

enum direction { PACKING, UNPACKING };

static ALWAYS_INLINE bool is_contiguous(struct typed_data data)
{
    unsigned flags = data.type->super.flags;
    return likely(flags & OPAL_DATATYPE_FLAG_NO_GAPS) ||
           (flags & OPAL_DATATYPE_FLAG_CONTIGUOUS && data.count == 1) || data.count == 0 ||
           data.type->super.size == 0;
}

static ALWAYS_INLINE size_t size_of(struct typed_data data)
{
    return data.type->super.size * data.count;
}

/* Of contiguous data. The base may be MPI_BOTTOM, which is null. */
static ALWAYS_INLINE void *start_of(struct typed_data data)
{
    return (void *)((uintptr_t)data.base + (uintptr_t)data.type->super.true_lb);
}

struct scattered {
    struct packer packer;
    uintptr_t base;
    size_t count;
    struct typemap_node nodes[];
};

/* Of data that is not empty. The caller frees it. Null if memory has run out. */
struct scattered *scattered_new(struct typed_data data);

bool describe_scattered(struct buffer *buffer, struct typed_data data, enum direction direction);
void release_scattered(struct buffer *buffer);

/* False if memory has run out. */
static ALWAYS_INLINE bool describe_data(struct buffer *buffer, struct typed_data data,
                                        enum direction direction)
{
    if (unlikely(!is_contiguous(data)))
        return describe_scattered(buffer, data, direction);
    buffer_set(buffer, start_of(data), size_of(data));
    return true;
}

static ALWAYS_INLINE void release_data(struct buffer *buffer)
{
    if (unlikely(buffer_is_generic(buffer)))
        release_scattered(buffer);
}
