/* What the MPI test programs share. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(collective) MPI_##collective##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(collective) MPIX_##collective##_init
#endif

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define EXPECT(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

enum { KIB = 1 << 10, MIB = 1 << 20, EXIT_SKIPPED = 77, PATIENCE_MS = 20000 };

extern int rank, ranks;
extern uint64_t job_seed;

void start(int *argc, char ***argv);
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate(size_t size);

/* A program's main(), with the usage [SECONDS | /STOP-FILE [SEED]]. In a round each rank verifies
 * so many `messages` from each other one. */
int run_rounds(int argc, char **argv, void (*round)(long number), int messages);

uint64_t mix(uint64_t value);

/* Bytes that differ from seed to seed and from place to place. */
void fill(void *buffer, size_t size, uint64_t seed);
void verify(const void *buffer, size_t size, uint64_t seed);

/* Blocking calls for a message that is filled or verified with its tag as the seed. */
void send_pattern(int size, int to, int tag);
void receive_pattern(int size, int from, int tag);

/* Ranks that must make no MPI call signal through the cluster's shared temporary directory. */
void enter_meeting_place(void);
bool await_path(const char *path, bool present, int milliseconds);

int count_of(const MPI_Status *status);
long kib_in(const char *proc_file, const char *field);
