/* One call of an MPI collective, as the collective layer takes it. */
#pragma once

#include "ompi/datatype.h"
#include "ompi/front.h"

#include <ompi/mca/coll/coll.h>

struct invocation {
    struct coll_call call;
    int status;          /* an MPI error that was found in describing it, or in a reduction */
    struct owned *owned; /* memory that is freed with it */

    /* A reduction of scattered data runs in place on a packed copy. */
    struct block packed, unpacked_source, unpacked_dest;

    MPI_Op op; /* null unless it is foreign; then both are retained */
    ompi_datatype_t *type;
    void *operands; /* room in which an application's operation gets them */
    size_t operands_size;
};

/* ---- invocation.c. A failure is left in `status`. ---- */

static ALWAYS_INLINE void invocation_init(struct invocation *invocation, enum coll_kind kind,
                                          int root)
{
    struct coll_call *call = &invocation->call;
    call->kind = kind;
    call->root = root;
    call->is_varying = call->is_in_place = false;
    call->source = (struct operand){0};
    call->dest = (struct operand){0};
    call->reduction.unit = call->reduction.is_commutative = 0;
    invocation->status = MPI_SUCCESS;
    invocation->op = NULL;
    invocation->owned = invocation->operands = NULL;
    invocation->packed.size = invocation->operands_size = 0;
}

void *invocation_allocate(struct invocation *invocation, size_t size);

/* Around each run. The second turns the collective's error into MPI's. */
void invocation_begin(struct invocation *invocation);
int invocation_end(struct invocation *invocation, int error);

void invocation_destroy(struct invocation *invocation);

/* Open MPI drops some calls whose count is 0, and another rank may have some of an empty type. */
static ALWAYS_INLINE bool is_empty(const struct coll_call *call)
{
    return (call->source.block.size | call->dest.block.size) == 0 && call->kind != COLL_BARRIER &&
           !call->is_varying && !call->source.by_rank;
}

/* Returns `status`, unless that is a shortage of memory. */
int unless_fatal(int status, ompi_communicator_t *comm);

struct block describe_block(struct invocation *invocation, struct typed_data data);

/* `data` for each rank, in a row. */
struct operand describe_row(struct invocation *invocation, struct typed_data data, int ranks);

/* The arguments of a `v` form, or with `types` of a `w` form, whose displacements count bytes. */
struct varying {
    const void *base;
    const int *counts, *displacements;
    ompi_datatype_t *type;
    ompi_datatype_t *const *types;
};

struct operand describe_varying(struct invocation *invocation, struct varying data, int ranks);

/* ---- reduction.c ---- */

/* `source` is not MPI_IN_PLACE. A `dest` with no type is not written. */
void describe_reduction(struct invocation *invocation, struct typed_data source,
                        struct typed_data dest, MPI_Op op);

/* ---- request.c ---- */

int coll_requests_start(void);
void coll_requests_finish(void);

/* Null if memory has run out. */
struct invocation *coll_request_new(void);

/* Takes over a request whose invocation has been described, and starts it unless it is persistent.
 */
int coll_request_submit(struct invocation *invocation, ompi_communicator_t *comm,
                        mca_coll_base_module_t *module, enum coll_mode mode, ompi_request_t **made);

/* ---- component.c ---- */

typedef struct coll_module {
    mca_coll_base_module_t base;
    char growth[COLL_MODULE_GROWTH];
    struct coll_group *group; /* null until first used */
} coll_module_t;

int group_meet(struct coll_module *module, ompi_communicator_t *comm, struct coll_group **group);

static ALWAYS_INLINE int group_of(mca_coll_base_module_t *base, ompi_communicator_t *comm,
                                  struct coll_group **group)
{
    struct coll_module *module = CONTAINER_OF(base, struct coll_module, base);
    *group = __atomic_load_n(&module->group, __ATOMIC_ACQUIRE);
    return likely(*group) ? OMPI_SUCCESS : group_meet(module, comm, group);
}

/* ---- calls.c ---- */

void install_calls(mca_coll_base_module_t *module);
