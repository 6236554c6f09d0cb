/* A deterministic simulator of the engine and its TCP protocol. See docs/testing.md. */
#include "process.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] = "usage: weft-sim [--trace] seeds FIRST COUNT | scenarios | scale\n";

static void on_crash(int number)
{
    fail("%s", strsignal(number)); /* NOLINT: the seed is worth the risk of printing it */
}

static bool parse_argument(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

static void run_seeds(uint64_t first, uint64_t count)
{
    uint64_t steps = 0;
    for (uint64_t i = 0; i < count; i++) {
        run_seed(first + i);
        steps += world.steps;
    }
    printf("%" PRIu64 " seeds from %" PRIu64 " passed, in %" PRIu64 " steps\n", count, first,
           steps);
}

int main(int argc, char **argv)
{
    uint64_t first, count;
    require(sodium_init() >= 0, "libsodium cannot start");
    /* Page faults would otherwise take most of the time. */
    mallopt(M_MMAP_THRESHOLD, 2 * TRANSFER_MAX);
    mallopt(M_TRIM_THRESHOLD, 16 * TRANSFER_MAX);
    signal(SIGABRT, on_crash);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, on_crash);
    signal(SIGBUS, on_crash);
#endif
    buffers_init();

    world.tracing = argc > 1 && strcmp(argv[1], "--trace") == 0;
    argc -= world.tracing;
    argv += world.tracing;
    if (argc == 4 && strcmp(argv[1], "seeds") == 0 && parse_argument(argv[2], &first) &&
        parse_argument(argv[3], &count)) {
        run_seeds(first, count);
    } else if (argc == 2 && strcmp(argv[1], "scenarios") == 0) {
        run_scenarios();
    } else if (argc == 2 && strcmp(argv[1], "scale") == 0) {
        run_scale();
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return 0;
}
