/* The behavioural suite: a program that runs the same checks on any number of PEs. */
#pragma once

#include <shmem.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

extern int me, pes, next, previous;

_Noreturn void fail(const char *file, int line, const char *condition);

/* Zeroed on all PEs, until the check ends. Each check runs on the heap and then on static data. */
void *symmetric(size_t size);

/* Bytes that depend on their place and on the seed. */
void fill(void *bytes, size_t size, int seed);
bool is_filled(const void *bytes, size_t size, int seed);
bool is_zero(const void *bytes, size_t size);

double seconds_now(void);

/* access.c */
void check_typed_access(void);
void check_sizes(void);
void check_strides(void);
void check_ordering(void);
void check_signals(void);
void check_pointers(void);
void check_heap(void);

/* atomics.c */
void check_typed_atomics(void);
void check_contention(void);
void check_locks(void);

/* waiting.c */
void check_waits(void);
void check_wait_sets(void);
void check_busy_target(void);

/* teams.c */
void check_splits(void);
void check_grid(void);
void check_contexts(void);
void check_team_limit(void);

/* collectives.c */
void exercise_team(shmem_team_t team, long *dest, long *source, size_t count);
size_t room_for(size_t count); /* in each of those arrays, in bytes */
void check_barriers(void);
void check_collectives(void);
void check_run_ahead(void);
void check_active_sets(void);

/* reductions.c */
void check_typed_reductions(void);
void check_same_bits(void);

/* threads.c */
void check_threads(void);
