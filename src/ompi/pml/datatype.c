#include "ompi/pml/datatype.h"

#include <opal/datatype/opal_convertor.h>
#include <stdlib.h>

enum { ELEMENT_MAX = 64 }; /* bytes of a predefined type */

struct scattered {
    struct codec codec;
    opal_convertor_t convertor;
    ompi_datatype_t *type;
};

static opal_convertor_t *convertor_of(struct codec *codec)
{
    return &CONTAINER_OF(codec, struct scattered, codec)->convertor;
}

/* Returns where it is: a sending convertor goes back to the start of an element. */
static size_t seek(opal_convertor_t *convertor, size_t offset)
{
    opal_convertor_set_position(convertor, &offset);
    return offset;
}

/* Returns how much it packed: it stops before an element that does not fit. */
static size_t pack_elements(opal_convertor_t *convertor, void *to, size_t size)
{
    uint32_t count = 1;
    opal_convertor_pack(convertor, &(struct iovec){to, size}, &count, &size);
    return size;
}

/* The engine cuts anywhere, so an element at either end goes through a small buffer. */
static void pack(struct codec *codec, size_t offset, void *bytes, size_t size)
{
    opal_convertor_t *convertor = convertor_of(codec);
    char *to = bytes;
    for (size_t end = offset + size, packed; offset < end; offset += packed, to += packed) {
        size_t lead = offset - seek(convertor, offset);
        packed = lead == 0 ? pack_elements(convertor, to, end - offset) : 0;
        if (packed > 0)
            continue;
        char edge[ELEMENT_MAX];
        packed = min_u64(pack_elements(convertor, edge, sizeof edge) - lead, end - offset);
        memcpy(to, edge + lead, packed);
    }
}

static void unpack(struct codec *codec, size_t offset, void *bytes, size_t size)
{
    uint32_t count = 1;
    seek(convertor_of(codec), offset);
    opal_convertor_unpack(convertor_of(codec), &(struct iovec){bytes, size}, &count, &size);
}

bool describe_scattered(struct buffer *buffer, struct typed_data data, enum direction direction)
{
    struct scattered *scattered = malloc(sizeof *scattered);
    if (!scattered)
        return false;
    opal_convertor_t *convertor = &scattered->convertor;
    OBJ_CONSTRUCT(convertor, opal_convertor_t);
    OBJ_RETAIN(data.type);
    scattered->type = data.type;
    scattered->codec.copy = direction == PACKING ? pack : unpack;
    if (direction == PACKING)
        opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &data.type->super,
                                                 data.count, data.base, 0, convertor);
    else
        opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, &data.type->super,
                                                 data.count, data.base, 0, convertor);
    buffer_set_coded(buffer, &scattered->codec, size_of(data));
    return true;
}

void release_scattered(struct buffer *buffer)
{
    struct scattered *scattered = CONTAINER_OF(buffer->codec, struct scattered, codec);
    OBJ_DESTRUCT(&scattered->convertor);
    OBJ_RELEASE(scattered->type);
    free(scattered);
    buffer_set(buffer, NULL, 0);
}
