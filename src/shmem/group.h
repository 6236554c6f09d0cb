/* The PEs of a collective, from a team or an active set. */
#pragma once

#include "coll/coll.h"

struct group {
    const char *routine;
    int *pes; /* in the world team, by rank */
    int size, me;
    uint64_t context; /* a hash of where it comes from, and so the same on all its PEs */
    struct coll_group *coll;
};

/* It takes over `pes`, which this PE must be among. */
struct group group_open(const char *routine, int *pes, int size, uint64_t context);
void group_close(struct group *group);

/* It lasts until the library is finalized. Wrong arguments end the job. */
struct group *active_set_enter(const char *routine, int start, int log_stride, int size,
                               long *words);
void active_sets_close(void);

/* Names the routine that mistakes will be reported for. */
static inline struct group *group_enter(struct group *group, const char *routine)
{
    group->routine = routine;
    return group;
}

/* The index of `pe` among `pes`, or -1. */
int rank_of(const int *pes, int size, int pe);

/* Zeroed private memory. A collective cannot fail on one PE alone, so a shortage ends the job. */
void *collective_memory(const char *routine, size_t count, size_t size);
