/* A point-to-point layer for Open MPI 4.1, straight on the engine.
 *
 * A message's tag is its communicator's id and its MPI tag, and its sender's rank rides as
 * completion data. The worker's lock guards `pml`, and is never held across a call that could
 * come back into MPI. */
#pragma once

#include "engine/engine.h"

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/request/request.h>

struct pml {
    struct worker *worker;
    struct endpoint *endpoint;
    /* Requests whose operations have ended. The helper thread may end one, and is no thread of
     * MPI's, so they complete from the next call to pml_progress(). */
    struct list finished;
    bool is_polled_alone; /* by MPI's only thread, which may complete a plain request at once */
    int lost_sends;       /* an errno */
};

extern __attribute__((visibility("hidden"))) struct pml pml;
extern mca_pml_base_component_t mca_pml_weft_component;

static inline uint64_t tag_of(const ompi_communicator_t *comm, int tag)
{
    return (uint64_t)comm->c_contextid << 32 | (uint32_t)tag;
}

/* ---- progress.c ---- */

int pml_progress(void);

/* For the body of a blocking call's loop. `polls` starts at 0. */
void pml_wait_a_little(unsigned *polls);

/* ---- processes.c ---- */

int processes_start(void);
void processes_finish(void);
int pml_add_procs(ompi_proc_t **procs, size_t count);
int pml_del_procs(ompi_proc_t **procs, size_t count);
int pml_add_comm(ompi_communicator_t *comm);
int pml_del_comm(ompi_communicator_t *comm);
int meet_rank(ompi_communicator_t *comm, int rank);

/* Without the lock. Returns an Open MPI status. */
static ALWAYS_INLINE int remote_of(ompi_communicator_t *comm, int rank, struct remote *remote)
{
    struct remote *entry = (struct remote *)comm->c_pml_comm + rank;
    int status = likely(__atomic_load_n(&entry->peer, __ATOMIC_ACQUIRE)) ? OMPI_SUCCESS
                                                                         : meet_rank(comm, rank);
    *remote = *entry;
    return status;
}

/* ---- send.c and receive.c: the module's calls, in the types of its fields ---- */

__typeof__(*(mca_pml_base_module_isend_init_fn_t)0) pml_isend_init, pml_isend;
__typeof__(*(mca_pml_base_module_send_fn_t)0) pml_send;
__typeof__(*(mca_pml_base_module_irecv_init_fn_t)0) pml_irecv_init, pml_irecv;
__typeof__(*(mca_pml_base_module_recv_fn_t)0) pml_recv;
__typeof__(*(mca_pml_base_module_iprobe_fn_t)0) pml_iprobe;
__typeof__(*(mca_pml_base_module_probe_fn_t)0) pml_probe;
__typeof__(*(mca_pml_base_module_improbe_fn_t)0) pml_improbe;
__typeof__(*(mca_pml_base_module_mprobe_fn_t)0) pml_mprobe;
__typeof__(*(mca_pml_base_module_imrecv_fn_t)0) pml_imrecv;
__typeof__(*(mca_pml_base_module_mrecv_fn_t)0) pml_mrecv;
