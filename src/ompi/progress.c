#include "ompi/front.h"

#include <ompi/runtime/mpiruntime.h>
#include <opal/runtime/opal_progress.h>

enum { POLLS_PER_GENERAL_POLL = 32 };

/* With the lock. One at a time, since a request's callback may wait for the next. */
static NOINLINE int complete_all(struct worker *worker)
{
    int count = 0;
    do {
        struct completion *completion = list_first(&front.completions, struct completion, link);
        list_remove(&completion->link);
        worker_unlock(worker);
        completion->run(completion);
        worker_lock(worker);
        count++;
    } while (!list_empty(&front.completions));
    return count;
}

/* No request is left to carry the error, and the peer would wait for those messages for ever. */
static COLD void end_job(int error)
{
    log_error("ending the job, as messages that were sent cannot arrive: %s", error_text(error));
    ompi_mpi_abort(&ompi_mpi_comm_world.comm, MPI_ERR_OTHER);
}

static NOINLINE int poll_worker(struct worker *worker)
{
    worker_lock(worker);
    front.is_polled_alone = !opal_using_threads();
    bool worked = worker_progress(worker);
    front.is_polled_alone = false;
    int completed = list_empty(&front.completions) ? 0 : complete_all(worker);
    int lost_sends = front.lost_sends;
    front.lost_sends = 0;
    if (!worked && !completed)
        worker_start_lull(worker);
    worker_unlock(worker);
    if (unlikely(lost_sends))
        end_job(lost_sends);
    if (!worked && !completed)
        worker_relax(worker);
    return completed + worked;
}

int front_progress(void)
{
    return worker_is_in_lull(front.worker) ? 0 : poll_worker(front.worker);
}

/* Open MPI's other components need a turn too, but seldom have the message that is awaited. */
ALWAYS_INLINE void front_wait_a_little(unsigned *polls)
{
    if (likely(++*polls % POLLS_PER_GENERAL_POLL != 0))
        front_progress();
    else
        opal_progress();
}
