/* Epochs in which the target takes part: fence, and post-start-complete-wait. */
#include "ompi/osc/access.h"

#include "base/barrier.h"
#include "ompi/osc/transfer.h"

#include <stdlib.h>

int osc_fence(int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (window->epoch != EPOCH_NONE || window->is_exposed)
        return MPI_ERR_RMA_SYNC;
    int status = epoch_end(window);
    window->is_fenced = !(assertions & MPI_MODE_NOSUCCEED);
    bool is_empty = assertions & MPI_MODE_NOPRECEDE && assertions & MPI_MODE_NOSUCCEED;
    return first_failure(status, is_empty ? MPI_SUCCESS : COLLECTIVE(window, barrier, ));
}

/* ---- Signals: empty messages, which cannot overtake the accesses before them ---- */

enum signal { POSTED, COMPLETED };

/* The pml leaves the top bit clear. `key` is the receiver's. */
static uint64_t tag_for(uint64_t key, enum signal signal)
{
    return (uint64_t)1 << 63 | key << 1 | signal;
}

static struct op *signal_new(struct target *target, uint64_t tag, op_callback *complete)
{
    struct op *op = op_new(front.endpoint, OP_TAGGED);
    if (!op)
        return NULL;
    op->remote = target->remote;
    op->match.entry.tag = tag;
    op->match.ignore = 0;
    op->context = target;
    op->complete = complete;
    buffer_set(&op->buffer, NULL, 0);
    return op;
}

/* These two need the lock. If the peer is lost, the wait for its own signal says so. */
static int send_signal(struct target *target, enum signal signal)
{
    struct op *op = signal_new(target, tag_for(target->card.key, signal), op_free);
    if (!op)
        return MPI_ERR_NO_MEM;
    remote_gather(target->remote);
    send_start(op);
    remote_release(target->remote, true);
    return MPI_SUCCESS;
}

static bool expect_signal(struct target *target, enum signal signal, op_callback *complete)
{
    struct op *op = signal_new(target, tag_for(target->window->region.key, signal), complete);
    if (op)
        recv_start(op);
    return op != NULL;
}

/* ---- Groups ---- */

struct party {
    int count;
    struct target **targets; /* to be freed */
};

static int find_party(struct window *window, ompi_group_t *group, struct party *party)
{
    size_t count = (size_t)(party->count = ompi_group_size(group));
    int *ranks = calloc(2 * count + 1, sizeof *ranks);
    party->targets = calloc(count + 1, sizeof(struct target *));
    int status = ranks && party->targets ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    for (int i = 0; i < party->count && status == MPI_SUCCESS; i++)
        ranks[i] = i;
    if (status == MPI_SUCCESS && count > 0)
        status = ompi_group_translate_ranks(group, party->count, ranks, window->comm->c_local_group,
                                            ranks + count);
    for (size_t i = 0; i < count && status == MPI_SUCCESS; i++) {
        status = ranks[count + i] == MPI_UNDEFINED
                     ? MPI_ERR_GROUP
                     : target_of(window, ranks[count + i], &party->targets[i]);
        if (status == MPI_SUCCESS)
            status = target_meet(party->targets[i]);
    }
    free(ranks);
    return status;
}

/* ---- The origin ---- */

static void on_posted(struct op *op)
{
    struct target *target = op->context;
    target->state = op->error ? TARGET_FAILED : TARGET_OPEN;
    op_free(op);
}

/* It does not wait: each access waits for its own target. */
int osc_start(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct party party;
    int status = find_party(window, group, &party);
    worker_lock(front.worker);
    if (status == MPI_SUCCESS)
        status = epoch_begin(window, EPOCH_START);
    for (int i = 0; i < party.count && status == MPI_SUCCESS; i++) {
        struct target *target = party.targets[i];
        target_enter(target, assertions & MPI_MODE_NOCHECK ? TARGET_OPEN : TARGET_UNPOSTED);
        if (target->state == TARGET_UNPOSTED && !expect_signal(target, POSTED, on_posted))
            target->state = TARGET_FAILED;
    }
    worker_unlock(front.worker);
    free(party.targets);
    /* But in a shared window the program may go on to load and store. */
    if (status == MPI_SUCCESS && window->is_shared)
        list_for_each (link, &window->reached)
            target_await_post(CONTAINER_OF(link, struct target, epoch_link));
    return status;
}

/* Whatever has left this process is ahead of the signal, so no answer is needed, except to learn of
 * a dynamic window's errors. */
int osc_complete(ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (window->epoch != EPOCH_START)
        return MPI_ERR_RMA_SYNC;
    int status = window_flush(window, window->is_dynamic);
    while (!list_empty(&window->reached)) {
        struct target *target = list_first(&window->reached, struct target, epoch_link);
        target_await_post(target);
        worker_lock(front.worker);
        status = first_failure(status, target->state == TARGET_OPEN ? send_signal(target, COMPLETED)
                                                                    : MPI_ERR_OTHER);
        target_leave(target);
        worker_unlock(front.worker);
    }
    window->epoch = EPOCH_NONE;
    return status;
}

/* ---- The target ---- */

static void on_completed(struct op *op)
{
    struct target *origin = op->context;
    struct window *window = origin->window;
    origin->is_exposed_to = false;
    if (op->error)
        window->exposure_error = op->error;
    window->unfinished_origins--;
    op_free(op);
}

static int expose(struct target *origin, int assertions)
{
    origin->window->unfinished_origins++;
    origin->is_exposed_to = true;
    if (!expect_signal(origin, COMPLETED, on_completed)) {
        origin->window->unfinished_origins--;
        origin->is_exposed_to = false;
        return MPI_ERR_NO_MEM;
    }
    return assertions & MPI_MODE_NOCHECK ? MPI_SUCCESS : send_signal(origin, POSTED);
}

int osc_post(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (window->is_exposed)
        return MPI_ERR_RMA_SYNC;
    struct party party;
    int status = find_party(window, group, &party);
    barrier_full();
    worker_lock(front.worker);
    window->is_exposed = status == MPI_SUCCESS;
    window->exposure_error = 0;
    for (int i = 0; i < party.count && status == MPI_SUCCESS; i++)
        status = expose(party.targets[i], assertions);
    worker_unlock(front.worker);
    free(party.targets);
    return status;
}

int osc_wait(ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (!window->is_exposed)
        return MPI_ERR_RMA_SYNC;
    struct blocked_call call;
    blocked_call_begin(&call, describe_exposure_wait, window);
    for (unsigned polls = 0; window->unfinished_origins > 0;)
        front_wait_a_little(&polls);
    blocked_call_end(&call);
    window->is_exposed = false;
    return error_class(window->exposure_error);
}

int osc_test(ompi_win_t *win, int *is_done)
{
    struct window *window = window_of(win);
    if (window->unfinished_origins > 0)
        opal_progress();
    *is_done = window->unfinished_origins == 0;
    return *is_done ? osc_wait(win) : MPI_SUCCESS;
}
