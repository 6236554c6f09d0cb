#include "cli/pair.h"

#include "cli/job.h"
#include "cli/support.h"
#include "engine/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct introduction_card {
    struct long_address address;
    char host[HOST_NAME_MAX + 1];
};

static struct worker *worker;
static struct endpoint *endpoint;
static struct remote partner;
static size_t under_way;
static int first_error;
static pid_t child = -1; /* 0 in the child itself */

static void check(const char *what, int status)
{
    if (status < 0)
        die(EXIT_FAILURE, "%s: %s", what, error_text(-status));
}

static struct introduction_card start_engine(const struct settings *settings)
{
    static const struct endpoint_hooks no_hooks;
    check("cannot start", worker_open(settings, &worker));
    worker_lock(worker);
    check("cannot start",
          endpoint_open(worker, &(struct endpoint_config){.hooks = &no_hooks}, &endpoint));
    struct introduction_card card = {0};
    endpoint_long_address(endpoint, &card.address);
    worker_unlock(worker);
    gethostname(card.host, sizeof card.host - 1);
    return card;
}

static int meet_by_forking(struct introduction_card cards[2])
{
    struct settings settings = *checked_settings();
    settings.tcp &= !settings.shm; /* it would listen for nobody */
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        check("cannot start a second rank", -errno);
    child = fork_or_die();
    int rank = child == 0;
    close(ends[!rank]);
    cards[rank] = start_engine(&settings);
    if (send(ends[rank], &cards[rank], sizeof *cards, MSG_NOSIGNAL) != sizeof *cards ||
        recv(ends[rank], &cards[!rank], sizeof *cards, 0) != sizeof *cards)
        die(EXIT_FAILURE, "the other rank did not start");
    close(ends[rank]);
    return rank;
}

struct pair pair_open(void)
{
    struct introduction_card cards[2];
    struct launch launch = job_join();
    if (launch.size > 2)
        die(EXIT_USAGE, "bench takes two ranks, not %d: give the launcher -n 2", launch.size);
    if (launch.size == 2) {
        struct introduction_card mine = start_engine(checked_settings());
        job_check(launch_exchange(&mine, cards, sizeof mine));
    } else {
        launch_leave();
        launch.rank = meet_by_forking(cards);
    }
    alarm(0); /* from here on the engine notices a lost peer */

    struct long_address address;
    check("the other rank's address",
          long_address_parse(&cards[!launch.rank].address, sizeof address, &address));
    worker_lock(worker);
    check("cannot start", remote_open_long(endpoint, &address, &partner));
    worker_unlock(worker);
    struct pair pair = {.leads = launch.rank == 0};
    for (size_t i = 0; i < COUNT_OF(cards); i++)
        memcpy(pair.hosts[i], cards[i].host, HOST_NAME_MAX);
    return pair;
}

void pair_close(void)
{
    worker_lock(worker);
    remote_close(partner);
    endpoint_close(endpoint);
    worker_unlock(worker);
    worker_close(worker);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    if (child > 0)
        waitpid(child, NULL, 0);
    job_leave();
}

static void on_done(struct op *op)
{
    if (first_error == 0)
        first_error = op->error;
    under_way--;
    op_free(op);
}

static struct op *new_op(const void *bytes, size_t size)
{
    struct op *op = or_die(op_new(endpoint, OP_TAGGED));
    op->match.entry.tag = op->match.ignore = op->data = 0;
    op->complete = on_done;
    op->remote = partner;
    buffer_set(&op->buffer, bytes, size);
    under_way++;
    return op;
}

void pair_send(const void *bytes, size_t size)
{
    worker_lock(worker);
    if (size > INJECT_MAX ||
        send_inject(endpoint, partner, (struct envelope){.flags = OP_TAGGED}, bytes, size) < 0)
        send_start(new_op(bytes, size));
    worker_unlock(worker);
}

void pair_receive(void *bytes, size_t size)
{
    worker_lock(worker);
    recv_start(new_op(bytes, size));
    worker_unlock(worker);
}

void pair_wait(void)
{
    for (worker_lock(worker); under_way > 0 && !first_error; worker_lock(worker))
        worker_wait(worker, NULL, NULL);
    int error = first_error;
    worker_unlock(worker);
    check("lost the other rank", -error);
}
