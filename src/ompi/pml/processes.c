/* From ranks to peers. A communicator takes a reference on a peer when it first uses it, so the
 * last communicator to be freed or disconnected ends the session. This job's own processes stay. */
#include "ompi/pml/pml.h"

#include "base/map.h"

#include <ompi/mca/pml/base/base.h>
#include <opal/mca/pmix/pmix.h>
#include <stdlib.h>

static struct map own_job; /* from vpid to a `struct remote` that holds it */

// NOLINTNEXTLINE(readability-function-size): it counts the nesting inside Open MPI's macro
int processes_start(void)
{
    int status;
    struct long_address address;
    worker_lock(pml.worker);
    endpoint_long_address(pml.endpoint, &address);
    worker_unlock(pml.worker);
    OPAL_MODEX_SEND(status, OPAL_PMIX_GLOBAL, &mca_pml_weft_component.pmlm_version, &address,
                    long_address_size(&address))
    return status;
}

void processes_finish(void)
{
    for (size_t i = 0; i < own_job.capacity; i++)
        free(own_job.slots[i].value);
    map_clear(&own_job);
}

int pml_add_procs(ompi_proc_t **procs, size_t count)
{
    return mca_pml_base_pml_check_selected("weft", procs, count);
}

/* Open MPI calls this only as it finalizes, and closing the worker leaves all peers at once. */
int pml_del_procs(ompi_proc_t **procs, size_t count)
{
    (void)procs, (void)count;
    return OMPI_SUCCESS;
}

int pml_add_comm(ompi_communicator_t *comm)
{
    struct remote *remotes = calloc((size_t)ompi_group_size(comm->c_remote_group), sizeof *remotes);
    comm->c_pml_comm = (void *)remotes;
    return comm->c_pml_comm ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
}

int pml_del_comm(ompi_communicator_t *comm)
{
    struct remote *remotes = (struct remote *)comm->c_pml_comm;
    worker_lock(pml.worker);
    for (int rank = 0; remotes && rank < ompi_group_size(comm->c_remote_group); rank++)
        if (remotes[rank].peer)
            remote_close(remotes[rank]);
    worker_unlock(pml.worker);
    free(remotes);
    comm->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

// NOLINTNEXTLINE(readability-function-size): as above
static int fetch_address(opal_process_name_t *name, struct long_address *address)
{
    void *published = NULL;
    size_t size = 0;
    int status;
    OPAL_MODEX_RECV(status, &mca_pml_weft_component.pmlm_version, name, &published, &size)
    bool is_valid = status == OPAL_SUCCESS && long_address_parse(published, size, address) == 0;
    if (!is_valid)
        log_error("process %s %s", OPAL_NAME_PRINT(*name),
                  status == OPAL_SUCCESS ? "runs a weft with another wire version"
                                         : "has published no weft address: is it running on weft?");
    free(published);
    return is_valid ? OMPI_SUCCESS : OMPI_ERR_UNREACH;
}

static bool is_own(opal_process_name_t name)
{
    return name.jobid == OMPI_PROC_MY_NAME->jobid;
}

/* The peer itself has kept the rest of the long address. */
static bool recall_address(opal_process_name_t name, struct long_address *address)
{
    worker_lock(pml.worker);
    const struct remote *known = is_own(name) ? map_get(&own_job, name.vpid) : NULL;
    if (known)
        address->address = remote_address(*known);
    address->more_count = 0;
    worker_unlock(pml.worker);
    return known != NULL;
}

/* Only a saving, so it may fail. */
static void keep_address(opal_process_name_t name, const struct long_address *address)
{
    struct remote *kept =
        is_own(name) && !map_get(&own_job, name.vpid) ? malloc(sizeof *kept) : NULL;
    if (kept && (remote_open_long(pml.endpoint, address, kept) < 0 ||
                 map_put(&own_job, name.vpid, kept) < 0))
        free(kept);
}

int meet_rank(ompi_communicator_t *comm, int rank)
{
    opal_process_name_t name = ompi_group_get_proc_name(comm->c_remote_group, rank);
    struct long_address address;
    int status = recall_address(name, &address) ? OMPI_SUCCESS : fetch_address(&name, &address);
    if (status != OMPI_SUCCESS)
        return status;

    struct remote *entry = (struct remote *)comm->c_pml_comm + rank;
    struct remote remote;
    worker_lock(pml.worker);
    keep_address(name, &address);
    if (!entry->peer && remote_open_long(pml.endpoint, &address, &remote) == 0) {
        entry->endpoint = remote.endpoint;
        __atomic_store_n(&entry->peer, remote.peer, __ATOMIC_RELEASE); /* read without the lock */
    }
    status = entry->peer ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
    worker_unlock(pml.worker);
    return status;
}
