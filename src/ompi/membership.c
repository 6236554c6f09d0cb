/* Lets the job be asked, and puts the answers in MPI's terms. */
#include "ompi/front.h"

#include <ompi/runtime/mpiruntime.h>
#include <stdio.h>

static size_t count(void *owner, bool *are_ranks)
{
    (void)owner;
    *are_ranks = true;
    return ompi_process_info.num_procs;
}

static struct peer *peer_at(void *owner, size_t rank)
{
    (void)owner;
    return peer_in_job((int)rank);
}

/* A message on no communicator is a window's signal, or came before its communicator was made. */
static void name_scopes(struct status *status)
{
    struct status_item *kept = status->items;
    status_for_each (item, status) {
        item->scope >>= item->kind == ITEM_COLLECTIVE ? 32 : 0;
        bool has_scope = item->kind <= ITEM_COLLECTIVE || item->kind == ITEM_UNMATCHED;
        const ompi_communicator_t *comm = has_scope ? communicator_with(item->scope) : NULL;
        const char *name = comm ? comm->c_name : NULL;
        if (name)
            snprintf(item->name, sizeof item->name, "%.*s", (int)sizeof item->name - 1, name);
        if (!comm && item->kind == ITEM_UNMATCHED)
            status->unmatched--;
        else
            *kept++ = *item;
    }
    status->item_count = (uint16_t)(kept - status->items);
}

static void complete(void *owner, struct status *status)
{
    (void)owner;
    name_scopes(status);
    if (front.describe_windows)
        front.describe_windows(status);
    if (!IS_THREAD_MULTIPLE)
        status->flags &= (uint16_t)~STATUS_HAS_THREADS;
    if (knows_other_jobs())
        status->flags |= STATUS_HAS_OUTSIDERS;
}

static bool is_finishing(void *owner)
{
    (void)owner;
    return ompi_mpi_state == OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
}

static void abort_job(int status)
{
    ompi_rte_abort(status, NULL);
}

void front_join_job(void)
{
    static const struct member_hooks hooks = {count, peer_at, complete, is_finishing, abort_job};
    worker_lock(front.worker);
    worker_join_job(front.worker, &(struct member_config){.hooks = &hooks,
                                                          .noun = "rank",
                                                          .rank = (int)OMPI_PROC_MY_NAME->vpid,
                                                          .size = (int)ompi_process_info.num_procs,
                                                          .idle_threads = RUNTIME_THREADS});
    worker_unlock(front.worker);
}
