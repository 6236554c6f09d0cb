/* collbench [KIND_SIZE_us...]   Times MPI's collectives, and prints "name value" lines. A size such
 * as 8B, 32K or 4M is each rank's share. As in a program, every step writes each cache line of its
 * input and reads each of its result. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { LINE = 8, SLICES = 5 }; /* doubles in a cache line */
static const double SLICE_SECONDS = 0.015;

static const char *const usual_rows[] = {
    "barrier_us",       "allreduce_8B_us",   "allreduce_32K_us", "allreduce_4M_us",
    "iallreduce_8B_us", "iallreduce_4M_us",  "bcast_64B_us",     "bcast_1M_us",
    "allgather_64B_us", "allgather_256K_us", "alltoall_64B_us",  "alltoall_128K_us"};

static int rank, ranks;
static long turn; /* so that each step moves new values */
static double *out, *in;

static void fill(double *block, int count, int value)
{
    for (int i = 0; i < count; i += LINE)
        block[i] = (double)(turn + value);
}

static void expect(const double *block, int count, long value)
{
    for (int i = 0; i < count; i += LINE) {
        if (block[i] != (double)value) {
            fputs("collbench: a result is wrong\n", stderr);
            MPI_Abort(WORLD, 1);
        }
    }
}

static long sum_of_first(int count)
{
    return turn * count + count * (count - 1) / 2;
}

static void barrier(int count)
{
    (void)count;
    MPI_Barrier(WORLD);
}

static void allreduce(int count)
{
    fill(out, count, rank);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    expect(in, count, sum_of_first(ranks));
}

static void iallreduce(int count)
{
    MPI_Request request;
    fill(out, count, rank);
    MPI_Iallreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(in, count, sum_of_first(ranks));
}

/* The root moves on at each step, so that steps cannot run far ahead of each other. */
static void reduce(int count)
{
    int root = (int)(turn % ranks);
    fill(out, count, rank);
    MPI_Reduce(out, in, count, MPI_DOUBLE, MPI_SUM, root, WORLD);
    expect(in, rank == root ? count : 0, sum_of_first(ranks));
}

static void reduce_scatter(int count)
{
    for (int other = 0; other < ranks; other++)
        fill(out + other * count, count, rank);
    MPI_Reduce_scatter_block(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    expect(in, count, sum_of_first(ranks));
}

static void scan(int count)
{
    fill(out, count, rank);
    MPI_Scan(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    expect(in, count, sum_of_first(rank + 1));
}

static void bcast(int count)
{
    int root = (int)(turn % ranks);
    fill(in, rank == root ? count : 0, root);
    MPI_Bcast(in, count, MPI_DOUBLE, root, WORLD);
    expect(in, count, turn + root);
}

static void gather(int count)
{
    int root = (int)(turn % ranks);
    fill(out, count, rank);
    MPI_Gather(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, root, WORLD);
    for (int other = 0; rank == root && other < ranks; other++)
        expect(in + other * count, count, turn + other);
}

static void scatter(int count)
{
    int root = (int)(turn % ranks);
    for (int other = 0; rank == root && other < ranks; other++)
        fill(out + other * count, count, other);
    MPI_Scatter(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, root, WORLD);
    expect(in, count, turn + rank);
}

static void allgather(int count)
{
    fill(out, count, rank);
    MPI_Allgather(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, WORLD);
    for (int other = 0; other < ranks; other++)
        expect(in + other * count, count, turn + other);
}

static void alltoall(int count)
{
    for (int other = 0; other < ranks; other++)
        fill(out + other * count, count, rank * ranks + other);
    MPI_Alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, WORLD);
    for (int other = 0; other < ranks; other++)
        expect(in + other * count, count, turn + other * ranks + rank);
}

typedef void step_function(int count);

/* Null for a name that is no row's. */
static step_function *parse_row(const char *name, int *count)
{
    static const struct {
        const char *prefix;
        step_function *step;
    } kinds[] = {{"barrier_", barrier},       {"allreduce_", allreduce},
                 {"iallreduce_", iallreduce}, {"reduce_scatter_", reduce_scatter},
                 {"reduce_", reduce},         {"scan_", scan},
                 {"bcast_", bcast},           {"gather_", gather},
                 {"scatter_", scatter},       {"allgather_", allgather},
                 {"alltoall_", alltoall}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t length = strlen(kinds[i].prefix);
        if (strncmp(name, kinds[i].prefix, length) != 0)
            continue;
        char *unit;
        unsigned long size = strtoul(name + length, &unit, 10);
        *count = (int)((size << (*unit == 'M' ? 20 : *unit == 'K' ? 10 : 0)) / sizeof(double));
        return kinds[i].step;
    }
    return NULL;
}

static double time_steps(step_function *step, int count, long repeats)
{
    MPI_Barrier(WORLD);
    double seconds = MPI_Wtime();
    for (long i = 0; i < repeats; i++, turn++)
        step(count);
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *name)
{
    int count;
    step_function *step = parse_row(name, &count);
    if (!step)
        return;
    size_t room = (size_t)ranks * (size_t)count * sizeof(double) + 1;
    if (!(out = calloc(1, room)) || !(in = calloc(1, room)))
        MPI_Abort(WORLD, 1);
    long repeats = 1;
    time_steps(step, count, ranks);
    while (time_steps(step, count, repeats) < SLICE_SECONDS)
        repeats *= 2;
    double slices[SLICES];
    for (int i = 0; i < SLICES; i++)
        slices[i] = time_steps(step, count, repeats) / (double)repeats;
    qsort(slices, SLICES, sizeof *slices, ascending);
    if (rank == 0)
        printf("%s %.4g\n", name, slices[SLICES / 2] * 1e6);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    for (size_t i = 0; argc == 1 && i < sizeof usual_rows / sizeof *usual_rows; i++)
        report(usual_rows[i]);
    for (int i = 1; i < argc; i++)
        report(argv[i]);
    return MPI_Finalize();
}
