#include "shmem/net.h"

#include "base/clock.h"
#include "base/tuning.h"
#include "shmem/memory.h"
#include "shmem/segments.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct net net;

/* ---- Starting and finishing ---- */

static int number_of(const struct peer *peer)
{
    int pe = 0;
    while (pe < job.count && net.pes[pe].remote.peer != peer)
        pe++;
    return pe;
}

static void on_lost_peer(void *owner, const struct peer *peer, int error)
{
    (void)owner;
    if (!net.expects_departures && number_of(peer) < job.count)
        fatal("OpenSHMEM", "PE %d is lost: %s", number_of(peer), error_text(error));
}

/* A PE that ends the job sends every other two notices. The first is tagged, and is confirmed once
 * this has returned, so the launcher kills nobody whose files are yet to be flushed. */
static void on_flush_notice(struct op *op)
{
    if (!op->error && !net.expects_departures)
        fflush(NULL);
}

/* The launcher is about to end this process. Keeping the lock meanwhile stops it from going on
 * with operations that fail, or reporting the others' deaths. */
static void on_exit_notice(struct op *op)
{
    if (op->error || net.expects_departures)
        return;
    flush_last_output();
    /* The PE that ends the job may spend one time-out on the flush, and one on its exit. */
    system_clock.sleep(&system_clock, clock_now() + 2 * tuning.exit_timeout, -1);
    _exit((int)op->data);
}

static void await_notice(struct op *notice, uint32_t flags, op_callback *complete)
{
    *notice = (struct op){.complete = complete};
    op_init(notice, net.endpoint, flags);
    buffer_set(&notice->buffer, NULL, 0);
    recv_start(notice);
}

static void await_global_exit(void)
{
    static struct op flush_notice, exit_notice;
    await_notice(&flush_notice, OP_TAGGED, on_flush_notice);
    await_notice(&exit_notice, 0, on_exit_notice);
}

/* A PE that is stopped, or that holds a stream's lock for good, must not keep the job alive. */
static void have_others_flush(void)
{
    static size_t unconfirmed; /* the operations may outlast this call */
    for (int pe = 0; pe < job.count; pe++) {
        if (pe == job.me)
            continue;
        struct op *op = net_new_op("shmem_global_exit", pe, OP_TAGGED | OP_DELIVER, &unconfirmed);
        op->match.entry.tag = op->data = 0;
        buffer_set(&op->buffer, "", 0);
        send_start(op);
    }
    uint64_t deadline = clock_now() + tuning.exit_timeout;
    while (unconfirmed > 0 && clock_now() < deadline)
        if (!worker_progress(net.worker))
            sched_yield(); /* with the lock, which an exit handler may not get again */
}

void net_announce_exit(int status)
{
    struct envelope notice = {.data = (uint64_t)status, .flags = OP_DATA};
    if (!worker_lock_for_exit(net.worker))
        return;
    net.expects_departures = true;
    have_others_flush();
    for (int pe = 0; pe < job.count; pe++)
        if (pe != job.me)
            send_inject(net.endpoint, net.pes[pe].remote, notice, "", 0);
    worker_unlock_for_control(net.worker);
    workers_exit(EXIT_IN_GOOD_ORDER);
}

static void wait_for_collective(unsigned *turns)
{
    (void)turns;
    make_progress();
}

void net_start(const char *routine, const struct settings *settings, struct long_address *address)
{
    static const struct endpoint_hooks hooks = {.lost_peer = on_lost_peer};
    struct endpoint_config config = {.hooks = &hooks, .rights = ACCESS_READ | ACCESS_WRITE};
    memset(&net, 0, sizeof net);
    list_init(&net.dirty);
    net.pes = calloc((size_t)job.count, sizeof *net.pes);
    int status = net.pes ? worker_open(settings, &net.worker) : -ENOMEM;
    if (status < 0)
        fatal(routine, "cannot start weft: %s", error_text(-status));
    worker_lock(net.worker);
    if ((status = endpoint_open(net.worker, &config, &net.endpoint)) < 0)
        fatal(routine, "cannot start weft: %s", error_text(-status));
    segments_register(routine, net.worker);
    await_global_exit();
    endpoint_long_address(net.endpoint, address);
    worker_unlock(net.worker);
    net.coll = coll_open(&(struct coll_config){net.worker, net.endpoint, wait_for_collective,
                                               job.heap, job.heap_size});
    if (!net.coll)
        out_of_memory(routine);
}

void net_meet(const char *routine, int pe, const void *published, size_t size)
{
    struct long_address address;
    if (long_address_parse(published, size, &address) < 0)
        fatal(routine, "PE %d runs a weft with another wire version", pe);
    worker_lock(net.worker);
    list_init(&net.pes[pe].dirty_link);
    if (remote_open_long(net.endpoint, &address, &net.pes[pe].remote) < 0)
        out_of_memory(routine);
    remote_set_name(net.pes[pe].remote, "PE", pe);
    worker_unlock(net.worker);
}

void net_watch_neighbour(const char *routine)
{
    size_t unfinished = 0;
    worker_lock(net.worker);
    if (job.count > 1)
        flush_start(net_new_op(routine, (job.me + 1) % job.count, 0, &unfinished));
    net_wait_until_at_most(&unfinished, 0);
    worker_unlock(net.worker);
}

void net_finish(void)
{
    worker_lock(net.worker);
    net.expects_departures = true;
    worker_leave_job(net.worker);
    endpoint_close(net.endpoint);
    worker_unlock(net.worker);
    worker_close(net.worker);
    coll_close(net.coll);
    free(net.pes);
}

/* ---- Waiting ---- */

void make_progress(void)
{
    if (worker_lock_to_wait(net.worker))
        worker_wait(net.worker, NULL, NULL);
}

void wait_a_little(unsigned *spins)
{
    /* On one host, a poll serves only static data. */
    if (job.is_one_domain && ++*spins < tuning.secondary_poll_period &&
        !worker_is_crowded(net.worker))
        return;
    *spins = 0;
    make_progress();
}

void net_wait_until_at_most(const size_t *count, size_t limit)
{
    if (*count <= limit)
        return;
    struct blocked_call call;
    blocked_call_begin(&call, describe_accesses, net.worker);
    while (*count > limit) {
        worker_wait(net.worker, NULL, NULL);
        worker_lock(net.worker);
    }
    blocked_call_end(&call);
}

/* ---- Operations ---- */

/* `owner` is the routine's name, and `context` a count that the operation is part of, or null. */
void net_op_done(struct op *op)
{
    if (op->error && !net.expects_departures)
        fatal(op->owner, "PE %d did not carry it out: %s", number_of(op->remote.peer),
              error_text(op->error));
    if (op->context)
        --*(size_t *)op->context;
    net.under_way--;
    op_free(op);
}

struct op *net_new_op(const char *routine, int pe, uint32_t flags, size_t *count)
{
    struct op *op = op_new(net.endpoint, flags);
    if (!op)
        out_of_memory(routine);
    op->remote = net.pes[pe].remote;
    op->complete = net_op_done;
    op->owner = (void *)routine;
    op->context = count;
    if (count)
        ++*count;
    net.under_way++;
    return op;
}
