/* The PEs of a collective, from a team or an active set, arranged in two levels.
 *
 * A run is a stretch of consecutive ranks in one domain, and its last PE leads it. Collectives work
 * within runs and then among the leaders, which keeps the order that collects and scans need. */
#pragma once

#include "shmem/ring.h"

struct group {
    const char *routine;
    const int *pes; /* in the world team, by rank */
    int size, me;
    struct ring run;
    struct ring leaders; /* its `me` is this run's number, also on PEs that do not lead */
    int *run_starts;     /* by run, and then `size` */
    uint64_t *spare;     /* SPARE_WORDS, symmetric, and 0 between collectives */
};

/* It borrows `pes`, and cannot communicate until it has been given links. */
struct group group_arrange(const char *routine, const int *pes, int size, int me);
void group_use_scratch(struct group *group, struct link *links, struct team_scratch *scratch);
void group_free(struct group *group);

/* For one call. Wrong arguments end the job. */
struct group active_set_open(const char *routine, int start, int log_stride, int size, long *words);
void active_set_close(struct group *group);

/* Names the routine that mistakes will be reported for. */
static inline struct group *group_enter(struct group *group, const char *routine)
{
    group->routine = group->run.routine = group->leaders.routine = routine;
    return group;
}

static inline int run_leader(const struct group *group)
{
    return group->run.size - 1;
}

static inline bool is_leader(const struct group *group)
{
    return group->run.me == run_leader(group);
}

static inline bool is_one_run(const struct group *group)
{
    return group->leaders.size == 1;
}
