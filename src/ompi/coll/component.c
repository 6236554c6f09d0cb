/* What Open MPI loads as a layer of collectives. It serves intra-communicators wherever the pml is
 * weft, and leaves the others, and neighbourhood collectives, to Open MPI's own. */
#include "ompi/coll/invocation.h"

#include <stdlib.h>

enum { PRIORITY = 45 }; /* above all general ones, and below those that wrap another */

static void construct_module(struct coll_module *module)
{
    module->group = NULL;
}

static void destruct_module(struct coll_module *module)
{
    if (module->group)
        coll_group_close(module->group);
}

static OBJ_CLASS_INSTANCE(coll_module_t, mca_coll_base_module_t, construct_module, destruct_module);

static int list_members(ompi_communicator_t *comm, struct coll_member *members)
{
    int status = OMPI_SUCCESS;
    for (int rank = 0; status == OMPI_SUCCESS && rank < ompi_comm_size(comm); rank++) {
        struct member member;
        if ((status = member_of(comm, rank, &member)) == OMPI_SUCCESS)
            status = member_host(comm, rank, &members[rank].host);
        members[rank].remote = remote_of(member);
    }
    return status;
}

/* Another thread may be here too, on behalf of MPI_Comm_idup. */
int group_meet(struct coll_module *module, ompi_communicator_t *comm, struct coll_group **group)
{
    int size = ompi_comm_size(comm);
    struct coll_member *members = calloc((size_t)size, sizeof *members);
    int status = members ? list_members(comm, members) : MPI_ERR_NO_MEM;
    if (status != OMPI_SUCCESS) {
        free(members);
        return status;
    }
    struct coll_group *made = coll_group_open(front.coll, members, size, ompi_comm_rank(comm),
                                              (uint64_t)context_of(comm) << 32);
    if (!made)
        return MPI_ERR_NO_MEM;
    *group = NULL;
    if (__atomic_compare_exchange_n(&module->group, group, made, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        *group = made;
    else
        coll_group_close(made);
    return OMPI_SUCCESS;
}

static int enable(mca_coll_base_module_t *module, ompi_communicator_t *comm)
{
    (void)module, (void)comm;
    return OMPI_SUCCESS;
}

static mca_coll_base_module_t *query(ompi_communicator_t *comm, int *priority)
{
    if (!front.worker || OMPI_COMM_IS_INTER(comm) || ompi_comm_size(comm) < 2)
        return NULL;
    struct coll_module *module = OBJ_NEW(coll_module_t);
    if (!module)
        return NULL;
    module->base.coll_module_enable = enable;
    install_calls(&module->base);
    *priority = PRIORITY;
    return &module->base;
}

static int start(bool has_progress_threads, bool has_mpi_threads)
{
    (void)has_progress_threads, (void)has_mpi_threads;
    return OMPI_SUCCESS;
}

static int close_component(void)
{
    coll_requests_finish();
    return OMPI_SUCCESS;
}

EXPORTED mca_coll_base_component_t mca_coll_weft_component = {
    .collm_version = {COLL_INTERFACE, .mca_component_name = "weft",
                      .mca_component_major_version = WEFT_VERSION_MAJOR,
                      .mca_component_minor_version = WEFT_VERSION_MINOR,
                      .mca_open_component = coll_requests_start,
                      .mca_close_component = close_component},
    .collm_init_query = start,
    .collm_comm_query = query,
};
