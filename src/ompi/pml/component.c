/* What Open MPI loads. It lies outside Open MPI's directories, so only those who ask get it. */
#include "ompi/pml/request.h"

#include <ompi/mca/pml/base/base.h>
#include <opal/mca/pmix/pmix.h>
#include <stdio.h>

enum { PRIORITY = 60 };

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
    .pml_add_procs = pml_add_procs,
    .pml_del_procs = pml_del_procs,
    .pml_enable = succeed,
    .pml_progress = pml_progress,
    .pml_add_comm = pml_add_comm,
    .pml_del_comm = pml_del_comm,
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
    .pml_max_contextid = INT32_MAX,
    .pml_max_tag = INT32_MAX,
};

/* Open MPI's internal structures may change in any release. */
static bool fits_this_open_mpi(void)
{
    static const char expected[] = "Open MPI v" WEFT_OPEN_MPI_VERSION ",";
    char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    PMPI_Get_library_version(running, &length);
    if (strncmp(running, expected, sizeof expected - 1) == 0)
        return true;
    log_error("mca_pml_weft.so was built for Open MPI " WEFT_OPEN_MPI_VERSION
              ", and this is %.*s; rebuild weft, or use weft run --via provider",
              (int)strcspn(running, ","), running);
    return false;
}

/* Unless a pml is named, Open MPI tries only those on a list of its own. `weft env` cannot name
 * this one, since that would stop any other Open MPI that is started from the same shell. */
static int join_candidates(void)
{
    opal_pointer_array_add(&mca_pml_base_pml, strdup("weft"));
    return OMPI_SUCCESS;
}

static void on_lost_sends(void *owner, int error)
{
    (void)owner;
    pml.lost_sends = error;
}

static void close_worker(void)
{
    worker_lock(pml.worker);
    if (pml.endpoint)
        endpoint_close(pml.endpoint);
    worker_unlock(pml.worker);
    worker_close(pml.worker);
    pml = (struct pml){0};
}

static mca_pml_base_module_t *start(int *priority, bool has_progress_threads, bool has_mpi_threads)
{
    static const struct endpoint_hooks hooks = {.lost_sends = on_lost_sends};
    enum worker_threads threads =
        has_progress_threads || has_mpi_threads ? WORKER_CONCURRENT : WORKER_SERIALISED;
    struct settings settings;
    list_init(&pml.finished);
    if (!fits_this_open_mpi() || settings_load(&settings) < 0 ||
        worker_open(&settings, threads, &pml.worker) < 0)
        return NULL;
    worker_lock(pml.worker);
    int status =
        endpoint_open(pml.worker, &(struct endpoint_config){.hooks = &hooks}, &pml.endpoint);
    worker_unlock(pml.worker);
    if (status < 0 || processes_start() != OMPI_SUCCESS || requests_start() != OMPI_SUCCESS) {
        close_worker();
        return NULL;
    }
    *priority = PRIORITY;
    return &module;
}

static int finish(void)
{
    if (!pml.worker || worker_is_inherited(pml.worker))
        return OMPI_SUCCESS;
    bool was_chosen = mca_pml.pml_progress == pml_progress;
    opal_progress_unregister(pml_progress);
    close_worker();
    processes_finish();
    requests_finish();
    return was_chosen ? opal_pmix.fence(NULL, 0) : OMPI_SUCCESS;
}

static __attribute__((destructor)) void on_exit_without_finalize(void)
{
    workers_exit(EXIT_ABRUPT);
}

__attribute__((visibility("default"))) mca_pml_base_component_t mca_pml_weft_component = {
    .pmlm_version = {MCA_PML_BASE_VERSION_2_0_0, .mca_component_name = "weft",
                     .mca_component_major_version = WEFT_VERSION_MAJOR,
                     .mca_component_minor_version = WEFT_VERSION_MINOR,
                     .mca_open_component = join_candidates},
    .pmlm_init = start,
    .pmlm_finalize = finish,
};
