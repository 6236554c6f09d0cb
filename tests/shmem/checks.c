/* shmem-checks             runs every check, and a few more after starting the library again
 * shmem-checks until FILE  repeats the checks that move data, until that file exists
 * shmem-checks kill        the last PE is killed while the rest wait
 * shmem-checks exit FILE   it calls shmem_global_exit, after each has added its number to that file
 */
#include "checks.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { ARENA_SIZE = 32 << 20, ALIGNMENT = 64, EXIT_STATUS = 42 };

struct check {
    const char *name;
    void (*run)(void);
    bool repeats;
};

static const struct check checks[] = {
    {"typed access", check_typed_access, false},
    {"sizes", check_sizes, true},
    {"strides", check_strides, false},
    {"ordering", check_ordering, true},
    {"signals", check_signals, true},
    {"pointers", check_pointers, false},
    {"heap", check_heap, false},
    {"typed atomics", check_typed_atomics, false},
    {"contention", check_contention, true},
    {"locks", check_locks, true},
    {"waits", check_waits, false},
    {"wait sets", check_wait_sets, false},
    {"busy target", check_busy_target, false},
    {"splits", check_splits, false},
    {"grid", check_grid, true},
    {"contexts", check_contexts, false},
    {"team limit", check_team_limit, false},
    {"barriers", check_barriers, true},
    {"collectives", check_collectives, false},
    {"run ahead", check_run_ahead, true},
    {"active sets", check_active_sets, false},
    {"typed reductions", check_typed_reductions, false},
    {"same bits", check_same_bits, true},
    {"threads", check_threads, false},
};

int me, pes, next, previous;

static _Alignas(ALIGNMENT) char static_arena[ARENA_SIZE];
static char *heap_arena, *arena;
static size_t arena_used;
static const char *running = "start-up";

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: PE %d of %d, in \"%s\" on %s: %s\n", file, line, me, pes, running,
            arena == static_arena ? "static data" : "the heap", condition);
    shmem_global_exit(EXIT_FAILURE);
}

void *symmetric(size_t size)
{
    char *block = arena + arena_used;
    arena_used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    CHECK(arena_used <= ARENA_SIZE);
    return block;
}

static unsigned char pattern(size_t at, int seed)
{
    return (unsigned char)(at + (at >> 8) + (at >> 16) + (size_t)seed * 37 + 1);
}

void fill(void *bytes, size_t size, int seed)
{
    for (size_t at = 0; at < size; at++)
        ((unsigned char *)bytes)[at] = pattern(at, seed);
}

bool is_filled(const void *bytes, size_t size, int seed)
{
    for (size_t at = 0; at < size; at++)
        if (((const unsigned char *)bytes)[at] != pattern(at, seed))
            return false;
    return true;
}

bool is_zero(const void *bytes, size_t size)
{
    const char *first = bytes;
    return size == 0 || (*first == 0 && memcmp(first, first + 1, size - 1) == 0);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void run_in(char *memory, const struct check *check)
{
    arena = memory;
    running = check->name;
    check->run();
    shmem_barrier_all();
    memset(arena, 0, arena_used);
    arena_used = 0;
    shmem_barrier_all();
}

static void run_checks(bool all)
{
    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
        if (all || check->repeats) {
            run_in(heap_arena, check);
            run_in(static_arena, check);
        }
    }
}

static void start(int thread_level)
{
    int provided = -1;
    CHECK(shmem_init_thread(thread_level, &provided) == 0 && provided >= thread_level);
    me = shmem_my_pe();
    pes = shmem_n_pes();
    next = (me + 1) % pes;
    previous = (me + pes - 1) % pes;
    heap_arena = shmem_calloc(1, ARENA_SIZE);
    CHECK(heap_arena);
}

static bool is_initialized(void)
{
    int initialized = -1;
    shmem_query_initialized(&initialized);
    return initialized;
}

static void run_everything(void)
{
    CHECK(!is_initialized());
    start(SHMEM_THREAD_MULTIPLE);
    shmem_init();
    shmem_finalize(); /* these nest */
    CHECK(is_initialized());
    run_checks(true);
    shmem_finalize();
    CHECK(!is_initialized());
    start(SHMEM_THREAD_SINGLE);
    run_in(heap_arena, &(struct check){"grid, after a second start", check_grid, false});
    run_in(static_arena, &(struct check){"signals, after a second start", check_signals, false});
}

static void run_until(const char *path)
{
    static int stops;
    start(SHMEM_THREAD_SINGLE);
    for (int round = 1; !stops; round++) {
        run_checks(false);
        if (me == 0)
            printf("round %d\n", round);
        fflush(stdout);
        stops = access(path, F_OK) == 0;
        shmem_int_max_reduce(SHMEM_TEAM_WORLD, &stops, &stops, 1);
    }
}

static void lose_last_pe(bool is_killed, const char *path)
{
    start(SHMEM_THREAD_SINGLE);
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file)
        fprintf(file, "%d\n", me); /* unflushed */
    shmem_barrier_all();
    if (me == pes - 1 && is_killed)
        raise(SIGKILL);
    if (me == pes - 1) {
        printf("last words"); /* unflushed */
        shmem_global_exit(EXIT_STATUS);
    }
    shmem_barrier_all();
    puts("passed the barrier");
}

int main(int argc, char **argv)
{
    if (argc == 1)
        run_everything();
    else if (argc == 3 && strcmp(argv[1], "until") == 0)
        run_until(argv[2]);
    else if (strcmp(argv[1], "kill") == 0 || strcmp(argv[1], "exit") == 0)
        lose_last_pe(strcmp(argv[1], "kill") == 0, argv[2]);
    else
        return 2;
    shmem_finalize();
    return 0;
}
