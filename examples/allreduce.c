/* A sum over a tree of processes, built from triggered operations.
 *
 *   cc allreduce.c -o allreduce -lfabric -pthread && ./allreduce
 *
 * Each process counts the writes into its vector. When all of its children have added theirs, a
 * trigger adds it to its parent's. When the total has come back, triggers pass it down. Once they
 * are armed, the whole collective runs without the application. */
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_trigger.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRY(call) require(#call, call)

enum { RANKS = 6, LENGTH = 100, KEY = 1 };

/* Stands in for a launcher, which would pass the names around. */
static struct {
    pthread_barrier_t barrier;
    char names[RANKS][FI_NAME_MAX];
} * board;

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_cntr *arrived, *sent;
static struct fid_mr *mr;
static struct fid_ep *ep;
static int64_t vector[LENGTH];

static void require(const char *what, ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, fi_strerror((int)-result));
        exit(EXIT_FAILURE);
    }
}

static void open_endpoint(void)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT | FI_TRIGGER;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
    hints->fabric_attr->prov_name = strdup("weft");
    TRY(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    fi_freeinfo(hints);

    struct fi_cntr_attr counter_attr = {.wait_obj = FI_WAIT_UNSPEC};
    TRY(fi_fabric(info->fabric_attr, &fabric, NULL));
    TRY(fi_domain(fabric, info, &domain, NULL));
    TRY(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    TRY(fi_cq_open(domain, &(struct fi_cq_attr){0}, &cq, NULL));
    TRY(fi_cntr_open(domain, &counter_attr, &arrived, NULL));
    TRY(fi_cntr_open(domain, &counter_attr, &sent, NULL));
    TRY(fi_mr_reg(domain, vector, sizeof vector, FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));
    TRY(fi_endpoint(domain, info, &ep, NULL));
    TRY(fi_ep_bind(ep, &av->fid, 0));
    TRY(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
    TRY(fi_ep_bind(ep, &arrived->fid, FI_REMOTE_WRITE));
    TRY(fi_ep_bind(ep, &sent->fid, FI_WRITE));
    TRY(fi_enable(ep));
}

static void close_endpoint(void)
{
    struct fid *objects[] = {&ep->fid, &mr->fid,     &sent->fid,   &arrived->fid, &cq->fid,
                             &av->fid, &domain->fid, &fabric->fid, NULL};
    for (struct fid **object = objects; *object; object++)
        TRY(fi_close(*object));
    fi_freeinfo(info);
}

/* In a table, each rank's address is then its number. */
static void exchange_names(int rank)
{
    TRY(fi_getname(&ep->fid, board->names[rank], &(size_t){FI_NAME_MAX}));
    pthread_barrier_wait(&board->barrier);
    for (int i = 0; i < RANKS; i++)
        TRY(fi_av_insert(av, board->names[i], 1, NULL, 0, NULL));
}

static void add_to(fi_addr_t parent, struct fi_triggered_context *when)
{
    struct fi_ioc own = {vector, LENGTH};
    struct fi_rma_ioc theirs = {0, LENGTH, KEY};
    struct fi_msg_atomic message = {&own, NULL, 1, parent, &theirs, 1, FI_INT64, FI_SUM, when, 0};
    TRY(fi_atomicmsg(ep, &message, FI_TRIGGER));
}

static void copy_to(fi_addr_t child, struct fi_triggered_context *when)
{
    struct iovec own = {vector, sizeof vector};
    struct fi_rma_iov theirs = {0, sizeof vector, KEY};
    struct fi_msg_rma message = {&own, NULL, 1, child, &theirs, 1, when, 0};
    TRY(fi_writemsg(ep, &message, FI_TRIGGER));
}

static struct fi_triggered_context *after(size_t arrivals, struct fi_triggered_context *context)
{
    *context =
        (struct fi_triggered_context){FI_TRIGGER_THRESHOLD, {.threshold = {arrived, arrivals}}};
    return context;
}

static void allreduce(int rank)
{
    struct fi_triggered_context up, down[2];
    int first_child = 2 * rank + 1;
    size_t children = (first_child < RANKS) + (first_child + 1 < RANKS);
    size_t neighbours = children + (rank > 0);
    if (rank > 0)
        add_to((rank - 1) / 2, after(children, &up));
    for (size_t i = 0; i < children; i++)
        copy_to(first_child + i, after(neighbours, &down[i]));

    /* The application could compute here. */
    TRY(fi_cntr_wait(arrived, neighbours, -1));
    TRY(fi_cntr_wait(sent, neighbours, -1));
}

static int run_rank(int rank)
{
    for (int i = 0; i < LENGTH; i++)
        vector[i] = (rank + 1) * i;
    open_endpoint();
    exchange_names(rank);
    allreduce(rank);
    pthread_barrier_wait(&board->barrier);
    close_endpoint();

    int wrong = 0;
    for (int i = 0; i < LENGTH; i++)
        wrong += vector[i] != RANKS * (RANKS + 1) / 2 * i;
    printf("rank %d has %d of %d sums right\n", rank, LENGTH - wrong, LENGTH);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void)
{
    pthread_barrierattr_t shared;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require("mmap", board == MAP_FAILED ? -errno : 0);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        pid_t child = fork();
        require("fork", child < 0 ? -errno : 0);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL); /* so that one failure ends them all */
            return run_rank(rank);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
