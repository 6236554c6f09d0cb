/* What Open MPI loads. It lies outside Open MPI's directories, so only those who ask get it. */
#include "ompi/pml/request.h"

#include <ompi/mca/pml/base/base.h>

enum { PRIORITY = 60 };

static int add_procs(ompi_proc_t **procs, size_t count)
{
    front_join_job();
    return mca_pml_base_pml_check_selected("weft", procs, count);
}

/* Open MPI calls this only as it finalizes, and closing the worker leaves all peers at once. */
static int del_procs(ompi_proc_t **procs, size_t count)
{
    (void)procs, (void)count;
    return OMPI_SUCCESS;
}

static int succeed(bool enable)
{
    (void)enable;
    return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t *comm, int verbose)
{
    (void)comm, (void)verbose;
    return OMPI_ERR_NOT_IMPLEMENTED;
}

static mca_pml_base_module_t module = {
    .pml_add_procs = add_procs,
    .pml_del_procs = del_procs,
    .pml_enable = succeed,
    .pml_progress = front_progress,
    .pml_add_comm = members_open,
    .pml_del_comm = members_close,
    .pml_irecv_init = pml_irecv_init,
    .pml_irecv = pml_irecv,
    .pml_recv = pml_recv,
    .pml_isend_init = pml_isend_init,
    .pml_isend = pml_isend,
    .pml_send = pml_send,
    .pml_iprobe = pml_iprobe,
    .pml_probe = pml_probe,
    .pml_start = pml_start,
    .pml_improbe = pml_improbe,
    .pml_mprobe = pml_mprobe,
    .pml_imrecv = pml_imrecv,
    .pml_mrecv = pml_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = CONTEXT_MAX,
    .pml_max_tag = INT32_MAX,
    .pml_flags = PML_FLAGS,
};

/* Unless a pml is named, Open MPI tries only those on a list of its own. `weft env` cannot name
 * this one, since that would stop any other Open MPI that is started from the same shell. */
static int join_candidates(void)
{
    opal_pointer_array_add(&mca_pml_base_pml, strdup("weft"));
    return OMPI_SUCCESS;
}

static mca_pml_base_module_t *start(int *priority, bool has_progress_threads, bool has_mpi_threads)
{
    (void)has_progress_threads, (void)has_mpi_threads;
    if (!front_open())
        return NULL;
    if (requests_start() != OMPI_SUCCESS) {
        front_close();
        return NULL;
    }
    waits_start();
    *priority = PRIORITY;
    return &module;
}

static int finish(void)
{
    if (!front.worker || worker_is_inherited(front.worker))
        return OMPI_SUCCESS;
    opal_progress_unregister(front_progress);
    waits_finish();
    front_close();
    requests_finish();
    return OMPI_SUCCESS;
}

EXPORTED mca_pml_base_component_t mca_pml_weft_component = {
    .pmlm_version = {PML_INTERFACE, .mca_component_name = "weft",
                     .mca_component_major_version = WEFT_VERSION_MAJOR,
                     .mca_component_minor_version = WEFT_VERSION_MINOR,
                     .mca_open_component = join_candidates},
    .pmlm_init = start,
    .pmlm_finalize = finish,
};
