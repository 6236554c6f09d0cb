/* stuck SCENE RELEASE: four ranks that are stuck, slow, or only look so. Rank 0 prints "ready"
 * first. Those that only look stuck end once the file RELEASE exists. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCENE __attribute__((noinline)) static void
#define WORLD MPI_COMM_WORLD

static const char *release;
static int rank, size, next, previous, word, sum;

static bool is_released(void)
{
    return access(release, F_OK) == 0;
}

static void compute(double seconds)
{
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
        continue;
}

static void compute_until_released(void)
{
    while (!is_released())
        compute(0.01);
}

static void sleep_until_released(void)
{
    while (!is_released())
        usleep(100000);
}

static void receive(int source, int tag, MPI_Comm comm)
{
    MPI_Recv(&word, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
}

static void send(int destination, int tag, MPI_Comm comm)
{
    MPI_Send(&rank, 1, MPI_INT, destination, tag, comm);
}

static MPI_Comm comm_named(const char *name)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, name);
    return comm;
}

static MPI_Win window_named(const char *name)
{
    MPI_Win window;
    void *base;
    MPI_Win_allocate(sizeof word, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_set_name(window, name);
    return window;
}

/* ---- Stuck ---- */

SCENE ring(void)
{
    MPI_Recv(&word, 1, MPI_INT, next, 5, WORLD, MPI_STATUS_IGNORE);
    send(previous, 5, WORLD);
}

/* Two are deadlocked, whatever the others do. */
SCENE pair(void)
{
    MPI_Request requests[2];
    if (rank == 0 || rank == 3) {
        MPI_Irecv(&word, 1, MPI_INT, 1, 5, WORLD, &requests[0]);
        MPI_Issend(&rank, 1, MPI_INT, 3 - rank, 6, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    compute_until_released();
}

SCENE wildcards(void)
{
    if (rank < 2)
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

SCENE tag(void)
{
    send(next, rank == 2 ? 7118 : 7117, WORLD);
    receive(previous, 7117, WORLD);
    MPI_Barrier(WORLD);
}

SCENE communicator(void)
{
    MPI_Comm comm = comm_named("halo\033[2J\"");
    send(next, 5, rank == 2 ? WORLD : comm);
    receive(previous, 5, comm);
}

SCENE skip(void)
{
    if (rank != 2)
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
}

SCENE roots(void)
{
    MPI_Bcast(&word, 1, MPI_INT, rank == 1 ? 3 : 2, WORLD);
}

SCENE operations(void)
{
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, WORLD);
}

SCENE sizes(void)
{
    int words[2] = {0};
    MPI_Allreduce(MPI_IN_PLACE, words, rank == 1 ? 2 : 1, MPI_INT, MPI_SUM, WORLD);
}

SCENE crossed_locks(void)
{
    MPI_Win window = window_named("table");
    if (rank == 1 || rank == 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
        MPI_Sendrecv(&rank, 1, MPI_INT, 3 - rank, 0, &word, 1, MPI_INT, 3 - rank, 0, WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3 - rank, 0, window);
        MPI_Win_flush(3 - rank, window);
    }
    MPI_Win_free(&window);
}

/* ---- Held up ---- */

SCENE lock(void)
{
    MPI_Win window = window_named("table");
    if (rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 2)
        sleep_until_released();
    else
        MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window);
    MPI_Win_unlock(2, window);
    MPI_Win_free(&window);
}

SCENE epoch(void)
{
    MPI_Win window = window_named("table");
    MPI_Group all, partner;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){3 - rank}, &partner);
    if (rank == 0) {
        MPI_Win_post(partner, 0, window);
        MPI_Win_wait(window);
    } else if (rank == 3) {
        MPI_Win_start(partner, 0, window);
        sleep_until_released();
        MPI_Win_complete(window);
    }
    MPI_Win_free(&window);
}

SCENE barrier(void)
{
    MPI_Barrier(WORLD);
}

SCENE uneven(void)
{
    for (sum = 0; !sum; word = is_released()) {
        compute(rank == 2 ? 0.05 : 0);
        MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_MAX, WORLD);
    }
}

/* For a slow link: ranks 0 and 3 stay in one call, while its data flows. */
SCENE long_transfer(void)
{
    static char bytes[64 << 20];
    if (rank == 0)
        MPI_Send(bytes, sizeof bytes, MPI_BYTE, 3, 0, WORLD);
    if (rank == 3)
        MPI_Recv(bytes, sizeof bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

SCENE healthy(void)
{
    for (sum = 0; !sum; word = is_released()) {
        MPI_Sendrecv_replace(&sum, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_MAX, WORLD);
    }
}

/* ---- Cycles that something can still break ---- */

SCENE cycle_with_wildcard(void)
{
    if (rank == 3) {
        sleep_until_released();
        send(0, 5, WORLD);
        return;
    }
    receive(rank == 0 ? MPI_ANY_SOURCE : rank - 1, 5, WORLD);
    if (rank < 2)
        send(next, 5, WORLD);
}

static void *send_when_released(void *unused)
{
    sleep_until_released();
    send(previous, 5, WORLD);
    return unused;
}

SCENE cycle_with_thread(void)
{
    pthread_t thread;
    if (rank == 0)
        pthread_create(&thread, NULL, send_when_released, NULL);
    receive(next, 5, WORLD);
    if (rank == 0)
        pthread_join(thread, NULL);
    else
        send(previous, 5, WORLD);
}

SCENE cycle_with_polling(void)
{
    int has_come = false;
    for (unsigned polls = 1; rank == 0 && (polls % 256 || !is_released()); polls++)
        MPI_Iprobe(next, 5, WORLD, &has_come, MPI_STATUS_IGNORE);
    if (rank == 0)
        send(previous, 5, WORLD);
    receive(next, 5, WORLD);
    if (rank != 0)
        send(previous, 5, WORLD);
}

static const struct scene {
    const char *name;
    void (*run)(void);
    void (*first)(void); /* what rank 2 does before that, or null */
    bool has_threads;
} scenes[] = {
    {"ring", ring, NULL, false},
    {"threaded_ring", ring, NULL, true},
    {"pair", pair, NULL, false},
    {"wildcards", wildcards, NULL, false},
    {"tag", tag, NULL, false},
    {"communicator", communicator, NULL, false},
    {"skip", skip, NULL, false},
    {"roots", roots, sleep_until_released, false},
    {"operations", operations, sleep_until_released, false},
    {"sizes", sizes, NULL, false},
    {"crossed_locks", crossed_locks, NULL, false},
    {"lock", lock, NULL, false},
    {"epoch", epoch, NULL, false},
    {"computing", barrier, compute_until_released, false},
    {"asleep", barrier, sleep_until_released, false},
    {"uneven", uneven, NULL, false},
    {"long_transfer", long_transfer, NULL, false},
    {"healthy", healthy, NULL, false},
    {"cycle_with_wildcard", cycle_with_wildcard, NULL, false},
    {"cycle_with_thread", cycle_with_thread, NULL, true},
    {"cycle_with_polling", cycle_with_polling, NULL, false},
};

int main(int argc, char **argv)
{
    const struct scene *scene = scenes, *end = scenes + sizeof scenes / sizeof *scenes;
    while (scene < end && (argc != 3 || strcmp(scene->name, argv[1]) != 0))
        scene++;
    if (scene == end) {
        fputs("usage: stuck SCENE RELEASE\n", stderr);
        return 2;
    }
    release = argv[2];
    int level;
    MPI_Init_thread(&argc, &argv, scene->has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    MPI_Barrier(WORLD);
    if (rank == 0 && puts("ready") >= 0)
        fflush(stdout);
    if (rank == 2 && scene->first)
        scene->first();
    scene->run();
    return MPI_Finalize();
}
