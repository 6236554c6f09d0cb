/* rmabench [CASE...]   Measures MPI's one-sided operations from rank 0 to rank 1, in a window of
 * the program's own memory, and prints "name value" lines. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BULK = 1 << 20, BURST = 1024, SLICES = 7 };
enum { TICKET = 0, SUMS = 1024, DATA = 4096, WORDS = DATA + BULK / sizeof(long) };
static const double SLICE_SECONDS = 0.03;

static int rank;
static long exposed[WORDS], local[WORDS], tickets, bursts;
static MPI_Win window;
static MPI_Datatype face; /* of a grid: 1,024 pieces of 64 bytes */

static void put(int size)
{
    MPI_Put(local, size, MPI_BYTE, 1, DATA, size, MPI_BYTE, window);
}

static void get(int size)
{
    MPI_Get(local, size, MPI_BYTE, 1, DATA, size, MPI_BYTE, window);
}

static void fetch_add(int term)
{
    static long operand, ticket = -1;
    if (ticket != tickets++ - 1)
        MPI_Abort(MPI_COMM_WORLD, 1);
    operand = term;
    MPI_Fetch_and_op(&operand, &ticket, MPI_LONG, 1, TICKET, MPI_SUM, window);
}

static void put_burst(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Put(local, 1, MPI_LONG, 1, DATA + i * 8, 1, MPI_LONG, window);
}

static void add_burst(int count)
{
    static const long one = 1;
    for (int i = 0; i < count; i++)
        MPI_Accumulate(&one, 1, MPI_LONG, 1, SUMS + i, 1, MPI_LONG, MPI_SUM, window);
    bursts++;
}

static void put_face(int words)
{
    MPI_Put(local, words, MPI_LONG, 1, DATA, 1, face, window);
}

static const struct row {
    const char *name;
    void (*step)(int argument); /* a flush follows each */
    int argument;
    double units; /* of a rate, in one step; or 0 for a time */
} rows[] = {
    {"put_8B_us", put, 8, 0},
    {"get_8B_us", get, 8, 0},
    {"fetch_add_us", fetch_add, 1, 0},
    {"put_8B_Mps", put_burst, BURST, BURST * 1e-6},
    {"add_8B_Mps", add_burst, BURST, BURST * 1e-6},
    {"put_strided_us", put_face, BURST * 8, 0},
    {"put_1M_GBps", put, BULK, BULK * 1e-9},
    {"get_1M_GBps", get, BULK, BULK * 1e-9},
};

static double seconds_per_step(const struct row *row)
{
    double began = MPI_Wtime(), now = began;
    long steps = 0;
    for (long batch = 1; now - began < SLICE_SECONDS; batch += batch / 4 + 1) {
        for (long i = 0; i < batch; i++, steps++) {
            row->step(row->argument);
            MPI_Win_flush(1, window);
        }
        now = MPI_Wtime();
    }
    return (now - began) / (double)steps;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const struct row *row)
{
    double slices[SLICES];
    seconds_per_step(row);
    for (int i = 0; i < SLICES; i++)
        slices[i] = seconds_per_step(row);
    qsort(slices, SLICES, sizeof *slices, ascending);
    double seconds = slices[SLICES / 2];
    printf("%s %.4g\n", row->name, row->units > 0 ? row->units / seconds : seconds * 1e6);
}

static bool is_wanted(const struct row *row, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], row->name) == 0)
            return true;
    return argc == 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(BURST, 8, 16, MPI_LONG, &face);
    MPI_Type_commit(&face);
    memset(local, 1, sizeof local);
    MPI_Win_create(exposed, sizeof exposed, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (size_t i = 0; rank == 0 && i < sizeof rows / sizeof *rows; i++)
        if (is_wanted(&rows[i], argc, argv))
            report(&rows[i]);
    MPI_Bcast(&bursts, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    MPI_Win_sync(window);
    for (int i = 0; rank == 1 && i < BURST; i++)
        if (exposed[SUMS + i] != bursts)
            MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Type_free(&face);
    return MPI_Finalize();
}
