/* MPI's collectives. Each is described once, and has a blocking, a non-blocking and a persistent
 * form. Open MPI has checked their arguments. */
#include "ompi/coll/invocation.h"

/* Runs of parameters. */
#define OUT(name) void *name, int name##_count, ompi_datatype_t *name##_type
#define VARYING_OUT(name) void *name, const int *name##_counts, const int *name##_displacements
#define DATA(name) const OUT(name)
#define VARYING(name) const VARYING_OUT(name)

#define TYPED(name) ((struct typed_data){name, (size_t)name##_count, name##_type})

/* What a description knows beside the call's own arguments. */
struct site {
    struct invocation *invocation;
    struct coll_call *call;
    int me, ranks;
};

static ALWAYS_INLINE struct site site_of(struct invocation *invocation, ompi_communicator_t *comm)
{
    return (struct site){invocation, &invocation->call, ompi_comm_rank(comm), ompi_comm_size(comm)};
}

/* ---- Moving data ---- */

static ALWAYS_INLINE void barrier(struct site site)
{
    invocation_init(site.invocation, COLL_BARRIER, 0);
}

static ALWAYS_INLINE void bcast(struct site site, struct typed_data data, int root)
{
    invocation_init(site.invocation, COLL_BROADCAST, root);
    site.call->source.block = site.call->dest.block = describe_block(site.invocation, data);
}

/* The data of the ranks that one rank has in a buffer: in a row, or listed. */
struct many {
    struct typed_data data;
    struct varying varying;
    bool is_varying;
};

#define ROW(name) ((struct many){.data = TYPED(name)})
#define LISTED(name, ...)                                                               \
    ((struct many){.data.base = name,                                                   \
                   .varying = {name, name##_counts, name##_displacements, __VA_ARGS__}, \
                   .is_varying = true})

static ALWAYS_INLINE struct operand describe_many(struct site site, struct many many)
{
    return many.is_varying ? describe_varying(site.invocation, many.varying, site.ranks)
                           : describe_row(site.invocation, many.data, site.ranks);
}

/* A gather, a scatter or an allgather: each rank has its own block, and some have all. */
static ALWAYS_INLINE void one_and_all(struct site site, enum coll_kind kind, struct typed_data own,
                                      struct many many, int root)
{
    struct coll_call *call = site.call;
    invocation_init(site.invocation, kind, root);
    call->is_varying = many.is_varying;
    struct operand *all = kind == COLL_SCATTER ? &call->source : &call->dest;
    struct block *one = kind == COLL_SCATTER ? &call->dest.block : &call->source.block;
    bool has_all = kind == COLL_ALLGATHER || site.me == root;
    if (has_all)
        *all = describe_many(site, many);
    *one = own.base == MPI_IN_PLACE ? block_of(all, site.me) : describe_block(site.invocation, own);
}

static ALWAYS_INLINE void alltoall(struct site site, struct many source, struct many dest)
{
    struct coll_call *call = site.call;
    invocation_init(site.invocation, COLL_ALLTOALL, 0);
    call->is_varying = dest.is_varying;
    call->is_in_place = source.data.base == MPI_IN_PLACE;
    call->dest = describe_many(site, dest);
    call->source = call->is_in_place ? call->dest : describe_many(site, source);
}

/* ---- Reductions ---- */

#define OPERANDS const void *source, void *dest
#define OPERATION ompi_datatype_t *type, MPI_Op op

static ALWAYS_INLINE void reduction(struct site site, enum coll_kind kind, OPERANDS, int count,
                                    OPERATION, int root)
{
    bool has_dest = kind == COLL_REDUCE ? site.me == root : kind != COLL_EXSCAN || site.me > 0;
    invocation_init(site.invocation, kind, root);
    describe_reduction(
        site.invocation,
        (struct typed_data){source == MPI_IN_PLACE ? dest : source, (size_t)count, type},
        (struct typed_data){dest, (size_t)count, has_dest ? type : NULL}, op);
}

/* Without `counts`, every rank gets `count` elements. */
static void reduce_scatter(struct site site, OPERANDS, const int *counts, int count, OPERATION)
{
    struct coll_call *call = site.call;
    size_t total = (size_t)count * (size_t)site.ranks;
    for (int rank = 0; counts && rank < site.ranks; rank++)
        total += (size_t)counts[rank];
    invocation_init(site.invocation, COLL_REDUCE_SCATTER, 0);
    describe_reduction(
        site.invocation, (struct typed_data){source == MPI_IN_PLACE ? dest : source, total, type},
        (struct typed_data){dest, (size_t)(counts ? counts[site.me] : count), type}, op);
    struct block whole = call->source.block;
    struct block *blocks =
        counts ? invocation_allocate(site.invocation, (size_t)site.ranks * sizeof *blocks) : NULL;
    for (size_t rank = 0, at = 0; blocks && rank < (size_t)site.ranks; at += blocks[rank++].size)
        blocks[rank] = block_part(whole, at, (size_t)counts[rank] * type->super.size);
    call->source = (struct operand){block_part(whole, 0, (size_t)count * type->super.size), blocks};
}

/* ---- The three forms ---- */

/* X(name, parameters, description) */
#define CALLS(X)                                                                                \
    X(barrier, (), barrier(site))                                                               \
    X(bcast, (OUT(data), int root, ), bcast(site, TYPED(data), root))                           \
    X(gather, (DATA(own), OUT(all), int root, ),                                                \
      one_and_all(site, COLL_GATHER, TYPED(own), ROW(all), root))                               \
    X(gatherv, (DATA(own), VARYING_OUT(all), ompi_datatype_t * type, int root, ),               \
      one_and_all(site, COLL_GATHER, TYPED(own), LISTED(all, .type = type), root))              \
    X(scatter, (DATA(all), OUT(own), int root, ),                                               \
      one_and_all(site, COLL_SCATTER, TYPED(own), ROW(all), root))                              \
    X(scatterv, (VARYING(all), ompi_datatype_t * type, OUT(own), int root, ),                   \
      one_and_all(site, COLL_SCATTER, TYPED(own), LISTED(all, .type = type), root))             \
    X(allgather, (DATA(own), OUT(all), ),                                                       \
      one_and_all(site, COLL_ALLGATHER, TYPED(own), ROW(all), 0))                               \
    X(allgatherv, (DATA(own), VARYING_OUT(all), ompi_datatype_t * type, ),                      \
      one_and_all(site, COLL_ALLGATHER, TYPED(own), LISTED(all, .type = type), 0))              \
    X(alltoall, (DATA(source), OUT(dest), ), alltoall(site, ROW(source), ROW(dest)))            \
    X(alltoallv,                                                                                \
      (VARYING(source), ompi_datatype_t * source_type, VARYING_OUT(dest),                       \
       ompi_datatype_t * dest_type, ),                                                          \
      alltoall(site, LISTED(source, .type = source_type), LISTED(dest, .type = dest_type)))     \
    X(alltoallw,                                                                                \
      (VARYING(source), ompi_datatype_t *const *source_types, VARYING_OUT(dest),                \
       ompi_datatype_t *const *dest_types, ),                                                   \
      alltoall(site, LISTED(source, .types = source_types), LISTED(dest, .types = dest_types))) \
    X(reduce, (OPERANDS, int count, OPERATION, int root, ),                                     \
      reduction(site, COLL_REDUCE, source, dest, count, type, op, root))                        \
    X(allreduce, (OPERANDS, int count, OPERATION, ),                                            \
      reduction(site, COLL_ALLREDUCE, source, dest, count, type, op, 0))                        \
    X(scan, (OPERANDS, int count, OPERATION, ),                                                 \
      reduction(site, COLL_SCAN, source, dest, count, type, op, 0))                             \
    X(exscan, (OPERANDS, int count, OPERATION, ),                                               \
      reduction(site, COLL_EXSCAN, source, dest, count, type, op, 0))                           \
    X(reduce_scatter, (OPERANDS, const int *counts, OPERATION, ),                               \
      reduce_scatter(site, source, dest, counts, 0, type, op))                                  \
    X(reduce_scatter_block, (OPERANDS, int count, OPERATION, ),                                 \
      reduce_scatter(site, source, dest, NULL, count, type, op))

static ALWAYS_INLINE int run(struct invocation *invocation, ompi_communicator_t *comm,
                             mca_coll_base_module_t *module)
{
    struct coll_group *group;
    int status = unlikely(invocation->status) ? invocation->status : group_of(module, comm, &group);
    if (likely(status == OMPI_SUCCESS && !is_empty(&invocation->call))) {
        invocation_begin(invocation);
        status = invocation_end(invocation, coll_run(group, &invocation->call));
    }
    invocation_destroy(invocation);
    return unless_fatal(status, comm);
}

#define UNBRACKET(...) __VA_ARGS__

#define DEFINE_FORMS(name, parameters, description)                                               \
    static int blocking_##name(UNBRACKET parameters ompi_communicator_t *comm,                    \
                               mca_coll_base_module_t *module)                                    \
    {                                                                                             \
        struct invocation invocation;                                                             \
        struct site site = site_of(&invocation, comm);                                            \
        description;                                                                              \
        return run(&invocation, comm, module);                                                    \
    }                                                                                             \
    DEFINE_REQUEST_FORM(nonblocking_##name, parameters, (), description, COLL_NONBLOCKING)        \
    DEFINE_REQUEST_FORM(persistent_##name, parameters, (MPI_Info info __attribute__((unused)), ), \
                        description, COLL_PERSISTENT)

#define DEFINE_REQUEST_FORM(function, parameters, more, description, mode)                    \
    static int function(UNBRACKET parameters ompi_communicator_t *comm,                       \
                        UNBRACKET more ompi_request_t **made, mca_coll_base_module_t *module) \
    {                                                                                         \
        struct invocation *invocation = coll_request_new();                                   \
        if (unlikely(!invocation))                                                            \
            return unless_fatal(MPI_ERR_NO_MEM, comm);                                        \
        struct site site = site_of(invocation, comm);                                         \
        description;                                                                          \
        return coll_request_submit(invocation, comm, module, mode, made);                     \
    }

CALLS(DEFINE_FORMS)

#define INSTALL_FORMS(name, ...)               \
    module->coll_##name = blocking_##name;     \
    module->coll_i##name = nonblocking_##name; \
    module->coll_##name##_init = persistent_##name;

void install_calls(mca_coll_base_module_t *module)
{
    CALLS(INSTALL_FORMS)
}
