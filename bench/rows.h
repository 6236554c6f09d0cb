/* The rows of the two-rank benchmarks: their names, their buffers and how one is timed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { KIB = 1024, MIB = KIB * KIB, ARENA = 64 * MIB, WINDOW_MAX = 4096 };
enum { STRIDED_BLOCK = 64, STRIDE = 2 * STRIDED_BLOCK };

enum pattern {
    PINGPONG,
    STRIDED_PINGPONG,
    EXCHANGE,   /* both ranks send and receive at once, twice */
    STREAM,     /* a window of messages from rank 0, each with its own buffer, and an empty reply */
    DEEP_MATCH, /* the same, with receives that match in the reverse of their order */
};

struct row {
    enum pattern pattern;
    int size, count; /* of the messages of one step */
    bool is_fresh;   /* the sender writes each just before, and the receiver reads it after */
};

typedef void step_function(struct row row);

extern int rank, peer;
extern unsigned char *out, *in; /* ARENA bytes each */

/* For a fresh row: the program's own work on the bytes from `at` on. */
void produce(size_t at, size_t size);
void consume(size_t at, size_t size);

void rows_start(int *argc, char ***argv);

/* Prints "name value" for each row on the command line, or for the usual ones. A row's figure is
 * that of the fastest of the ways, whose list ends with a null. A wrong payload aborts the job. */
void rows_report(int argc, char **argv, step_function *const *ways);
