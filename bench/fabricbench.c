/* Two-rank libfabric benchmarks. MPI only starts the ranks and passes addresses between them.
 * Prints "name value" lines, except for what the provider lacks; any wrong payload aborts the job.
 * Usage: fabricbench PROVIDER [NAME...]. Names ending in _us are times, the others are rates. */
#include <mpi.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = 8, BULK = 4 << 20, BULK_WINDOW = 4, ARENA = BULK_WINDOW * BULK, WINDOW = 256 };
enum { SLICES = 7, POLLS_PER_MPI_CALL = 4096, NAME_SIZE = 256, ENTRIES_AT_ONCE = 16 };
static const double SLICE_SECONDS = 0.03;

#define TRY(call) require(#call, call)
#define POST(call)                              \
    do {                                        \
        ssize_t posted;                         \
        while ((posted = (call)) == -FI_EAGAIN) \
            poll_queue();                       \
        require(#call, posted);                 \
    } while (0)

struct benchmark {
    const char *name;
    uint64_t caps;
    void (*step)(void);
    void (*verify)(void); /* unless each step does */
    double per_step;      /* the trips in a time, or what a step adds to a rate */
};

static int rank;
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_mr *mr;
static struct fid_ep *ep;
static fi_addr_t peer;
static struct card {
    char name[NAME_SIZE];
    uint64_t key, address;
} far;

static uint64_t *in, *out; /* the peer reaches the first */
static uint64_t turn;      /* counts steps, from 1 */
static long pending;
static struct fi_context2 contexts[BULK_WINDOW];

static void require(const char *what, ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, fi_strerror((int)-result));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void expect(bool payload_is_right)
{
    require("wrong payload", payload_is_right ? 0 : -FI_EIO);
}

static void poll_queue(void)
{
    struct fi_cq_entry entries[ENTRIES_AT_ONCE];
    ssize_t count = fi_cq_read(cq, entries, ENTRIES_AT_ONCE);
    if (count == -FI_EAGAIN)
        return;
    require("fi_cq_read", count);
    pending -= count;
}

static void await_completions(long count)
{
    for (pending += count; pending > 0;)
        poll_queue();
}

static void await_word(size_t index, uint64_t value)
{
    while (__atomic_load_n(&in[index], __ATOMIC_ACQUIRE) != value)
        poll_queue();
}

static void write_word(size_t index)
{
    POST(fi_inject_write(ep, &turn, WORD, peer, far.address + index * WORD, far.key));
}

/* ---- One step of each benchmark ---- */

static void tagged_pingpong(void)
{
    POST(fi_trecv(ep, in, WORD, NULL, FI_ADDR_UNSPEC, 1, 0, contexts));
    if (rank == 0)
        POST(fi_tinject(ep, &turn, WORD, peer, 1));
    await_completions(1);
    expect(in[0] == turn);
    if (rank == 1)
        POST(fi_tinject(ep, &turn, WORD, peer, 1));
}

static void write_pingpong(void)
{
    if (rank == 0)
        write_word(0);
    await_word(0, turn);
    if (rank == 1)
        write_word(0);
}

static void read_word(void)
{
    uint64_t word = 0, index = WINDOW + turn % WINDOW;
    if (rank == 1)
        return;
    POST(fi_read(ep, &word, WORD, NULL, peer, far.address + index * WORD, far.key, contexts));
    await_completions(1);
    expect(word == index);
}

static void fetch_add(void)
{
    uint64_t one = 1, old = UINT64_MAX;
    if (rank == 1)
        return;
    POST(fi_fetch_atomic(ep, &one, 1, NULL, &old, NULL, peer, far.address, far.key, FI_UINT64,
                         FI_SUM, contexts));
    await_completions(1);
    expect(old == turn - 1);
}

static void write_bulk(void)
{
    if (rank == 1)
        return;
    for (size_t i = 0; i < BULK_WINDOW; i++) {
        struct iovec own = {out + i * BULK / WORD, BULK};
        struct fi_rma_iov theirs = {far.address + i * BULK, BULK, far.key};
        struct fi_msg_rma message = {&own, NULL, 1, peer, &theirs, 1, &contexts[i], 0};
        out[i * BULK / WORD] = turn;
        POST(fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
    }
    await_completions(BULK_WINDOW);
}

static void verify_bulk(void)
{
    for (size_t i = 0; i < BULK_WINDOW; i++)
        out[i * BULK / WORD] = turn;
    expect(rank == 0 || memcmp(in, out, ARENA) == 0);
}

/* The target answers once it has seen every word change, so no provider needs to keep order. */
static void confirm_window(void)
{
    for (size_t i = 0; i < (rank == 0 ? 1 : WINDOW); i++)
        await_word(i, turn);
    if (rank == 1)
        write_word(0);
}

static void write_window(void)
{
    for (size_t i = 0; rank == 0 && i < WINDOW; i++)
        write_word(i);
    confirm_window();
}

static void add_window(void)
{
    uint64_t one = 1;
    for (size_t i = 0; rank == 0 && i < WINDOW; i++)
        POST(fi_inject_atomic(ep, &one, 1, peer, far.address + i * WORD, far.key, FI_UINT64,
                              FI_SUM));
    confirm_window();
}

static const struct benchmark benchmarks[] = {
    {"tagged_8B_us", FI_TAGGED, tagged_pingpong, NULL, 2},
    {"write_8B_us", FI_RMA, write_pingpong, NULL, 2},
    {"read_8B_us", FI_RMA, read_word, NULL, 1},
    {"fadd_8B_us", FI_ATOMIC, fetch_add, NULL, 1},
    {"write_4M_GBps", FI_RMA, write_bulk, verify_bulk, ARENA * 1e-9},
    {"write_8B_Mps", FI_RMA, write_window, NULL, WINDOW * 1e-6},
    {"add_8B_Mps", FI_RMA | FI_ATOMIC, add_window, NULL, WINDOW * 1e-6},
};

/* ---- Setting up ---- */

/* Asks for no more than the benchmark needs, since order and capabilities slow some providers. */
static bool find_provider(const char *provider, uint64_t caps)
{
    struct fi_info *hints = fi_allocinfo(), *offers = NULL;
    hints->caps = caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(provider);
    int error = fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &offers);
    require("fi_getinfo", error == -FI_ENODATA ? 0 : error);
    struct fi_info *offer = offers;
    while (offer && strcmp(offer->fabric_attr->prov_name, provider) != 0) /* layered on it */
        offer = offer->next;
    info = offer ? fi_dupinfo(offer) : NULL;
    fi_freeinfo(offers);
    fi_freeinfo(hints);
    return info != NULL;
}

static void open_endpoint(void)
{
    TRY(fi_fabric(info->fabric_attr, &fabric, NULL));
    TRY(fi_domain(fabric, info, &domain, NULL));
    TRY(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    TRY(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    TRY(fi_endpoint(domain, info, &ep, NULL));
    TRY(fi_ep_bind(ep, &av->fid, 0));
    TRY(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    TRY(fi_enable(ep));
    TRY(fi_mr_reg(domain, in, ARENA, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));

    bool is_virtual = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    struct card own = {.key = fi_mr_key(mr), .address = is_virtual ? (uintptr_t)in : 0};
    TRY(fi_getname(&ep->fid, own.name, &(size_t){NAME_SIZE}));
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, 1 - rank, 0, &far, sizeof far, MPI_BYTE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    require("fi_av_insert", fi_av_insert(av, far.name, 1, &peer, 0, NULL) == 1 ? 0 : -FI_EINVAL);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void close_endpoint(void)
{
    struct fid *objects[] = {&mr->fid,     &ep->fid,     &cq->fid, &av->fid,
                             &domain->fid, &fabric->fid, NULL};
    MPI_Barrier(MPI_COMM_WORLD);
    for (struct fid **object = objects; *object; object++)
        TRY(fi_close(*object));
    fi_freeinfo(info);
}

/* ---- Measuring ---- */

/* A rank that has finished its steps serves the other's. */
static double run(const struct benchmark *benchmark, long repeats)
{
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    for (long i = 0; i < repeats; i++) {
        turn++;
        benchmark->step();
    }
    seconds = MPI_Wtime() - seconds;
    MPI_Iallreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE))
        for (int i = 0; i < POLLS_PER_MPI_CALL; i++)
            poll_queue();
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Median seconds per step. */
static double measure(const struct benchmark *benchmark)
{
    turn = 0;
    for (size_t i = 0; i < ARENA / WORD; i++) {
        in[i] = i < WINDOW ? 0 : i;
        out[i] = ~i;
    }
    open_endpoint();
    run(benchmark, 2);
    long repeats = 1;
    while (run(benchmark, repeats) < SLICE_SECONDS)
        repeats *= 2;
    double slices[SLICES];
    for (int i = 0; i < SLICES; i++)
        slices[i] = run(benchmark, repeats) / (double)repeats;
    if (benchmark->verify)
        benchmark->verify();
    close_endpoint();
    qsort(slices, SLICES, sizeof *slices, ascending);
    return slices[SLICES / 2];
}

int main(int argc, char **argv)
{
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require("usage: mpiexec -n 2 fabricbench PROVIDER [NAME...]",
            argc < 2 || ranks != 2 ? -FI_EINVAL : 0);
    in = aligned_alloc(4096, ARENA);
    out = aligned_alloc(4096, ARENA);

    for (size_t b = 0; b < sizeof benchmarks / sizeof *benchmarks; b++) {
        const struct benchmark *benchmark = &benchmarks[b];
        bool wanted = argc == 2;
        for (int a = 2; a < argc; a++)
            wanted |= strcmp(argv[a], benchmark->name) == 0;
        if (!wanted || !find_provider(argv[1], benchmark->caps))
            continue;
        double rate = benchmark->per_step / measure(benchmark);
        if (rank == 0)
            printf("%s %.4g\n", benchmark->name,
                   strstr(benchmark->name, "_us") ? 1e6 / rate : rate);
    }
    return MPI_Finalize();
}
