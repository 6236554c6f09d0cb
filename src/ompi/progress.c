#include "ompi/front.h"

#include "base/tuning.h"

#include <ompi/runtime/mpiruntime.h>
#include <opal/runtime/opal_progress.h>

/* With the lock. One at a time, since a request's callback may wait for the next. */
static NOINLINE void complete_all(struct worker *worker)
{
    do {
        struct completion *completion = list_first(&front.completions, struct completion, link);
        list_remove(&completion->link);
        worker_end_burst(worker); /* it may be that of a send which a callback has started */
        worker_unlock(worker);
        completion->run(completion);
        worker_lock(worker);
    } while (!list_empty(&front.completions));
}

/* No request is left to carry the error, and the peer would wait for those messages for ever. */
static COLD void end_job(struct worker *worker)
{
    int error = front.lost_sends;
    front.lost_sends = 0;
    worker_unlock(worker);
    log_error("ending the job, as messages that were sent cannot arrive: %s", error_text(error));
    ompi_mpi_abort(&ompi_mpi_comm_world.comm, MPI_ERR_OTHER);
    worker_lock(worker);
}

static inline bool finish_poll(void *worker)
{
    front.is_polled_by_mpi = false;
    bool has_completions = !list_empty(&front.completions);
    if (has_completions)
        complete_all(worker);
    if (unlikely(front.lost_sends))
        end_job(worker);
    return has_completions;
}

int front_progress(void)
{
    struct worker *worker = front.worker;
    if (unlikely(!worker_lock_to_wait(worker)))
        return false;
    front.is_polled_by_mpi = true;
    return worker_wait(worker, finish_poll, worker);
}

ALWAYS_INLINE bool front_polls_lightly_in_vain(void)
{
    struct worker *worker = front.worker;
    if (unlikely(!worker_lock_to_wait(worker)))
        return false;
    if (unlikely(!worker_poll_is_light(worker))) {
        worker_unlock(worker);
        return false;
    }
    front.is_polled_by_mpi = true;
    return !worker_wait(worker, finish_poll, worker);
}

bool front_poll(void)
{
    struct worker *worker = front.worker;
    worker_lock(worker);
    front.is_polled_by_mpi = true;
    bool active = worker_progress(worker);
    active |= finish_poll(worker);
    worker_unlock(worker);
    return active;
}

/* Open MPI's other components need a turn too, but seldom have the message that is awaited. */
ALWAYS_INLINE void front_wait_a_little(unsigned *polls)
{
    if (likely(++*polls < tuning.secondary_poll_period)) {
        front_progress();
        return;
    }
    *polls = 0;
    opal_progress();
}
