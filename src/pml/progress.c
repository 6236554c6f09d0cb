#include "pml/request.h"

#include <ompi/runtime/mpiruntime.h>
#include <opal/runtime/opal_progress.h>

enum { POLLS_PER_GENERAL_POLL = 32 };

struct pml pml;

static NOINLINE int complete_all(struct list *finished)
{
    int count = 0;
    list_for_each_safe (link, finished) {
        request_complete(CONTAINER_OF(link, struct request, op.match.entry.link));
        count++;
    }
    return count;
}

/* No request is left to carry the error, and the peer would wait for those messages for ever. */
static COLD void end_job(int error)
{
    log_error("ending the job, as messages that were sent cannot arrive: %s", error_text(error));
    ompi_mpi_abort(&ompi_mpi_comm_world.comm, MPI_ERR_OTHER);
}

int pml_progress(void)
{
    struct worker *worker = pml.worker;
    worker_lock(worker);
    bool worked = worker_progress(worker);
    int lost_sends = pml.lost_sends;
    if (list_empty(&pml.finished) && likely(!lost_sends)) {
        worker_unlock(worker);
        if (!worked)
            worker_relax(worker);
        return worked;
    }
    struct list finished;
    list_take(&finished, &pml.finished);
    pml.lost_sends = 0;
    worker_unlock(worker);
    if (unlikely(lost_sends))
        end_job(lost_sends);
    return complete_all(&finished);
}

/* Open MPI's other components need a turn too, but seldom have the message that is awaited. */
ALWAYS_INLINE void pml_wait_a_little(unsigned *polls)
{
    if (likely(++*polls % POLLS_PER_GENERAL_POLL != 0))
        pml_progress();
    else
        opal_progress();
}
