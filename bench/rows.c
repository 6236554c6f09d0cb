#include "rows.h"

#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { SLICES = 7, WINDOW = 64, WINDOW_BYTES = 16 * MIB };

static char *usual_rows[] = {"lat_8B_us",       "lat_1K_us",        "lat_16K_us",
                             "lat_64K_us",      "lat_1M_us",        "fresh_lat_64K_us",
                             "fresh_lat_1M_us", "rate_8B_Mps",      "bw_64K_GBps",
                             "bw_4M_GBps",      "fresh_bw_4M_GBps", "match_4096_Mps"};

static const struct {
    const char *prefix, *suffix;
    enum pattern pattern;
} families[] = {
    {"lat_", "_us", PINGPONG},      {"strided_", "_us", STRIDED_PINGPONG},
    {"bw_", "_GBps", STREAM},       {"rate_", "_Mps", STREAM},
    {"match_", "_Mps", DEEP_MATCH}, {"exchange_", "_us", EXCHANGE},
};

int rank, peer;
unsigned char *out, *in;
static double slice_seconds = 0.03;

static void fail(const char *problem, const char *name)
{
    fprintf(stderr, "%s %s\n", problem, name);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void rows_start(int *argc, char ***argv)
{
    int ranks, level;
    bool has_threads = *argc > 1 && strcmp((*argv)[1], "--threads") == 0;
    MPI_Init_thread(argc, argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    *argc -= has_threads;
    *argv += has_threads;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    peer = 1 - rank;
    out = aligned_alloc(4096, ARENA);
    in = aligned_alloc(4096, ARENA);
    if (ranks != 2 || !out || !in)
        fail("two ranks with 128 MiB each are needed for", (*argv)[0]);
    for (size_t i = 0; i < ARENA; i++)
        out[i] = (unsigned char)((i * 2654435761U) >> 13 | 1);
}

static uint64_t checksum;

/* It stores what is there already, so that the payload can still be checked. */
void produce(size_t at, size_t size)
{
    static volatile uint64_t zero;
    uint64_t *words = (uint64_t *)(out + at), change = zero;
    for (size_t i = 0; i + 4 <= size / sizeof *words; i += 4)
        for (size_t j = i; j < i + 4; j++)
            words[j] ^= change;
}

void consume(size_t at, size_t size)
{
    const uint64_t *words = (const uint64_t *)(in + at);
    uint64_t sums[4] = {0};
    for (size_t i = 0; i + 4 <= size / sizeof *words; i += 4)
        for (size_t j = 0; j < 4; j++)
            sums[j] += words[i + j];
    *(volatile uint64_t *)&checksum = sums[0] + sums[1] + sums[2] + sums[3];
}

/* Returns 0 unless the text is a number, perhaps with B, K or M, and then the suffix. */
static int parse_amount(const char *text, const char *suffix)
{
    char *end;
    long number = strtol(text, &end, 10);
    long unit = *end == 'M' ? MIB : *end == 'K' ? KIB : 1;
    end += unit > 1 || *end == 'B';
    return strcmp(end, suffix) == 0 && number > 0 && number <= ARENA / unit ? (int)(number * unit)
                                                                            : 0;
}

static int window_for(int size)
{
    return size > WINDOW_BYTES ? 1 : size > WINDOW_BYTES / WINDOW ? WINDOW_BYTES / size : WINDOW;
}

static struct row parse_row(const char *whole_name)
{
    bool is_fresh = strncmp(whole_name, "fresh_", strlen("fresh_")) == 0;
    const char *name = whole_name + (is_fresh ? strlen("fresh_") : 0);
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        size_t length = strlen(families[i].prefix);
        enum pattern pattern = families[i].pattern;
        int amount = strncmp(name, families[i].prefix, length) == 0
                         ? parse_amount(name + length, families[i].suffix)
                         : 0;
        if (amount == 0 || (is_fresh && (pattern == STRIDED_PINGPONG || pattern == DEEP_MATCH)) ||
            (pattern == DEEP_MATCH && amount > WINDOW_MAX) ||
            (pattern == STRIDED_PINGPONG &&
             (amount % STRIDED_BLOCK != 0 || amount / STRIDED_BLOCK > ARENA / STRIDE)))
            continue;
        if (pattern == DEEP_MATCH)
            return (struct row){pattern, sizeof(double), amount, false};
        return (struct row){pattern, amount, pattern == STREAM ? window_for(amount) : 1, is_fresh};
    }
    fail("there is no row named", whole_name);
    return (struct row){0};
}

static double run(step_function *step, struct row row, long repeats)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    for (long i = 0; i < repeats; i++)
        step(row);
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static size_t extent_of(struct row row)
{
    size_t bytes = (size_t)row.size * (size_t)row.count;
    return row.pattern == STRIDED_PINGPONG ? bytes / STRIDED_BLOCK * STRIDE : bytes;
}

static bool has_arrived(struct row row)
{
    if (row.pattern != STRIDED_PINGPONG)
        return memcmp(in, out, extent_of(row)) == 0;
    for (size_t at = 0; at < extent_of(row); at += STRIDE)
        if (memcmp(in + at, out + at, STRIDED_BLOCK) != 0 || in[at + STRIDED_BLOCK] != 0)
            return false;
    return true;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Median seconds per message. */
static double measure(step_function *step, struct row row, const char *name)
{
    memset(in, 0, extent_of(row));
    run(step, row, 2);
    long repeats = 1;
    while (run(step, row, repeats) < slice_seconds)
        repeats *= 2;
    double slices[SLICES];
    for (int i = 0; i < SLICES; i++)
        slices[i] = run(step, row, repeats) / (double)(repeats * row.count);
    if (rank == 1 && !has_arrived(row))
        fail("wrong payload in", name);
    qsort(slices, SLICES, sizeof *slices, ascending);
    return slices[SLICES / 2];
}

static void report(const char *name, step_function *const *ways)
{
    struct row row = parse_row(name);
    double seconds = INFINITY;
    for (; *ways; ways++)
        seconds = fmin(seconds, measure(*ways, row, name));
    double figure = strstr(name, "_us")    ? seconds / 2 * 1e6
                    : strstr(name, "_Mps") ? 1e-6 / seconds
                                           : row.size * 1e-9 / seconds;
    if (rank == 0)
        printf("%s %.4g\n", name, figure);
}

void rows_report(int argc, char **argv, step_function *const *ways)
{
    int first = 1;
    if (argc > 1 && strcmp(argv[1], "--brief") == 0) {
        slice_seconds /= 15;
        first++;
    }
    for (int i = first; i < argc; i++)
        report(argv[i], ways);
    for (size_t i = 0; first == argc && i < COUNT_OF(usual_rows); i++)
        report(usual_rows[i], ways);
}
