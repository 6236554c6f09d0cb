/* What many peers cost. Prints "name value" lines from rank 0.
 *
 *   scale footprint   memory and descriptors after all-to-all rounds, and the time to finalize
 *   scale quiet       ranks 0 and 1's latency before and after the rest connect and fall silent
 *   scale crowded     the time for 200 allreduces: long where waiting ranks keep their core
 *   scale start       the time for the first all-to-all round, which makes the connections */
#include <dirent.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RANKS_MAX = 256, BLOCK = 1024, ROUNDS = 20, TRIPS = 4000, SLICES = 60, QUIET_SECONDS = 2 };

static int rank, ranks;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void report(const char *name, double value)
{
    if (rank == 0)
        printf("%s %.4g\n", name, value);
}

static double over_ranks(double value, MPI_Op op)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
}

/* Not MPI_Alltoall, which may route small blocks through a few peers. */
static void all_to_all(void)
{
    static char out[BLOCK], in[RANKS_MAX][BLOCK];
    static MPI_Request requests[2 * RANKS_MAX];
    static MPI_Status statuses[2 * RANKS_MAX];
    for (int peer = 0; peer < ranks; peer++) {
        MPI_Irecv(in[peer], BLOCK, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[peer]);
        MPI_Isend(out, BLOCK, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[ranks + peer]);
    }
    MPI_Waitall(2 * ranks, requests, statuses);
}

static double proportional_set_mib(void)
{
    char line[256];
    double kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "Pss:", 4) == 0)
            kib = strtod(line + 4, NULL);
    if (file)
        fclose(file);
    return kib / 1024;
}

static int open_descriptors(void)
{
    int count = -3; /* ".", ".." and the listing itself */
    DIR *directory = opendir("/proc/self/fd");
    while (directory && readdir(directory))
        count++;
    if (directory)
        closedir(directory);
    return count;
}

static void footprint(void)
{
    for (int round = 0; round < ROUNDS; round++)
        all_to_all();
    MPI_Barrier(MPI_COMM_WORLD);
    report("mean_pss_MiB", over_ranks(proportional_set_mib(), MPI_SUM) / ranks);
    report("most_descriptors", over_ranks(open_descriptors(), MPI_MAX));
}

/* The best slice: the cores may move apart at any time, and no peer makes them closer. A
 * hypervisor moves them when they sleep. */
static void time_pair(const char *name)
{
    double end = now() + QUIET_SECONDS;
    double best = 1;
    long word = 0;
    usleep(300000); /* for the others to fall asleep */
    for (int slice = 0; rank < 2 && slice < SLICES; slice++) {
        usleep(15000);
        double start = now();
        for (int i = 0; i < 2 * TRIPS; i++) {
            if (i % 2 == rank)
                MPI_Send(&word, 1, MPI_LONG, 1 - rank, 1, MPI_COMM_WORLD);
            else
                MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        double seconds = (now() - start) / (2 * TRIPS);
        best = seconds < best ? seconds : best;
    }
    report(name, best * 1e6);
    double left = end - now();
    usleep(left > 0 ? (useconds_t)(left * 1e6) : 0);
}

static void quiet(void)
{
    time_pair("alone_us");
    all_to_all();
    MPI_Barrier(MPI_COMM_WORLD);
    time_pair("connected_us");
}

static void crowded(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int round = 0; round < 200; round++)
        over_ranks(round, MPI_SUM);
    report("allreduces_s", over_ranks(now() - start, MPI_MAX));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 2 || ranks < 2 || ranks > RANKS_MAX) {
        fprintf(stderr, "usage: scale footprint|quiet|crowded|start, on 2 to %d ranks\n",
                RANKS_MAX);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    double start = now();
    if (strcmp(argv[1], "footprint") == 0) {
        footprint();
    } else if (strcmp(argv[1], "quiet") == 0) {
        quiet();
    } else if (strcmp(argv[1], "crowded") == 0) {
        crowded();
    } else {
        all_to_all();
        report("first_round_s", over_ranks(now() - start, MPI_MAX));
    }
    start = now();
    MPI_Finalize();
    report("finalize_s", now() - start);
    return 0;
}
