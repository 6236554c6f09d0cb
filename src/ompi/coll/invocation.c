/* From MPI's buffers to blocks. Scattered ones are packed and unpacked as they move. */
#include "ompi/coll/invocation.h"

#include "coll/place.h"

#include <errno.h>
#include <ompi/runtime/mpiruntime.h>
#include <stdlib.h>

struct owned {
    struct owned *next;
    struct scattered *scattered; /* or null */
    _Alignas(max_align_t) char bytes[];
};

void *invocation_allocate(struct invocation *invocation, size_t size)
{
    struct owned *owned = malloc(sizeof *owned + size);
    if (!owned) {
        invocation->status = MPI_ERR_NO_MEM;
        return NULL;
    }
    *owned = (struct owned){.next = invocation->owned};
    invocation->owned = owned;
    return owned->bytes;
}

static NOINLINE void free_owned(struct invocation *invocation)
{
    for (struct owned *owned = invocation->owned, *next; owned; owned = next) {
        next = owned->next;
        free(owned->scattered);
        free(owned);
    }
    free(invocation->operands);
    if (invocation->op) {
        OBJ_RELEASE(invocation->op);
        OBJ_RELEASE(invocation->type);
    }
}

ALWAYS_INLINE void invocation_destroy(struct invocation *invocation)
{
    if (unlikely(invocation->owned || invocation->op))
        free_owned(invocation);
}

ALWAYS_INLINE void invocation_begin(struct invocation *invocation)
{
    if (unlikely(invocation->packed.size > 0))
        place_read(invocation->unpacked_source.place, address_of(invocation->packed),
                   invocation->packed.size);
}

ALWAYS_INLINE int invocation_end(struct invocation *invocation, int error)
{
    if (unlikely(error == EMSGSIZE))
        return MPI_ERR_TRUNCATE;
    if (unlikely(error))
        return error == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
    if (unlikely(invocation->packed.size > 0) && invocation->unpacked_dest.size > 0)
        place_write(invocation->unpacked_dest.place, address_of(invocation->packed),
                    invocation->unpacked_dest.size);
    return invocation->status;
}

ALWAYS_INLINE int unless_fatal(int status, ompi_communicator_t *comm)
{
    if (unlikely(status == MPI_ERR_NO_MEM)) {
        log_error("ending the job, as a collective has run out of memory and the other ranks would "
                  "wait for ever");
        ompi_mpi_abort(comm, status);
    }
    return status;
}

/* ---- Blocks ---- */

static NOINLINE struct location describe_typemap(struct invocation *invocation,
                                                 struct typed_data data)
{
    struct coll_typemap *typemap = invocation_allocate(invocation, sizeof *typemap);
    struct scattered *scattered =
        typemap ? invocation->owned->scattered = scattered_new(data) : NULL;
    if (scattered)
        *typemap = (struct coll_typemap){scattered->base, scattered->nodes};
    else
        invocation->status = MPI_ERR_NO_MEM;
    return (struct location){0, typemap};
}

ALWAYS_INLINE struct block describe_block(struct invocation *invocation, struct typed_data data)
{
    return (struct block){likely(is_contiguous(data)) ? place_at(start_of(data))
                                                      : describe_typemap(invocation, data),
                          size_of(data)};
}

ALWAYS_INLINE struct operand describe_row(struct invocation *invocation, struct typed_data data,
                                          int ranks)
{
    size_t each = size_of(data);
    data.count *= (size_t)ranks;
    return (struct operand){.block = {describe_block(invocation, data).place, each}};
}

static struct typed_data data_of(const struct varying *data, int rank)
{
    ompi_datatype_t *type = data->types ? data->types[rank] : data->type;
    if (data->counts[rank] == 0) /* its type need not be valid */
        return (struct typed_data){data->base, 0, MPI_BYTE};
    ptrdiff_t unit = data->types ? 1 : type->super.ub - type->super.lb;
    uintptr_t base = (uintptr_t)data->base + (uintptr_t)(data->displacements[rank] * unit);
    return (struct typed_data){(const void *)base, (size_t)data->counts[rank], type};
}

struct operand describe_varying(struct invocation *invocation, struct varying data, int ranks)
{
    struct block *blocks = invocation_allocate(invocation, (size_t)ranks * sizeof *blocks);
    for (int rank = 0; blocks && rank < ranks; rank++)
        blocks[rank] = describe_block(invocation, data_of(&data, rank));
    return (struct operand){.by_rank = blocks};
}
