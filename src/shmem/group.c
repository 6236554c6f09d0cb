#include "shmem/group.h"

#include <stdlib.h>

enum {
    RUN_LINKS = 22, /* the others are for the leaders */
    RUN_MAX = 1 << RUN_LINKS / 2,
    RUNS_MAX = 1 << (LINK_COUNT - RUN_LINKS) / 2,
};

/* Returns how many there are. */
static int find_runs(const int *pes, int size, int *starts)
{
    int runs = 0;
    for (int rank = 0; rank < size; rank++)
        if (rank == 0 || job.domains[pes[rank]] != job.domains[pes[rank - 1]] ||
            rank - starts[runs - 1] == RUN_MAX)
            starts[runs++] = rank;
    starts[runs] = size;
    return runs;
}

struct group group_arrange(const char *routine, const int *pes, int size, int me)
{
    int *starts = collective_memory(routine, (size_t)size + 1, sizeof *starts);
    int runs = find_runs(pes, size, starts);
    if (runs > RUNS_MAX)
        fatal(routine, "collectives span at most %d hosts", RUNS_MAX);
    int *leaders = collective_memory(routine, (size_t)runs, sizeof *leaders);
    int mine = 0;
    for (int run = 0; run < runs; run++) {
        leaders[run] = pes[starts[run + 1] - 1];
        mine = starts[run] <= me ? run : mine;
    }
    int first = starts[mine];
    struct group group = {
        .pes = pes,
        .size = size,
        .me = me,
        .run = {.pes = pes + first, .size = starts[mine + 1] - first, .me = me - first},
        .leaders = {.pes = leaders, .size = runs, .me = mine},
        .run_starts = starts,
    };
    return *group_enter(&group, routine);
}

void group_use_scratch(struct group *group, struct link *links, struct team_scratch *scratch)
{
    group->run.links = links;
    group->run.ports = scratch->ports;
    group->leaders.links = links + RUN_LINKS;
    group->leaders.ports = scratch->ports + RUN_LINKS;
    group->spare = scratch->spare;
}

void group_free(struct group *group)
{
    free(group->run_starts);
    free((void *)group->leaders.pes);
}

/* ---- Active sets ---- */

static int rank_in_active_set(const char *routine, int start, int log_stride, int size)
{
    if (start < 0 || log_stride < 0 || log_stride > 30 || size < 1 ||
        start + ((int64_t)(size - 1) << log_stride) >= job.count)
        fatal(routine,
              "PE_start (%d), logPE_stride (%d) and PE_size (%d) are no active set: the job has "
              "PEs 0 to %d",
              start, log_stride, size, job.count - 1);
    int distance = job.me - start;
    if (distance < 0 || distance % (1 << log_stride) != 0 || distance >> log_stride >= size)
        fatal(routine,
              "this PE is not in the active set of PE_start (%d), logPE_stride (%d) and PE_size "
              "(%d)",
              start, log_stride, size);
    return distance >> log_stride;
}

struct group active_set_open(const char *routine, int start, int log_stride, int size, long *words)
{
    _Static_assert(sizeof *words == sizeof(uint64_t), "a link is one element of pSync");
    require_symmetric(routine, "pSync", words, (LINK_COUNT + SPARE_WORDS) * sizeof *words);
    int me = rank_in_active_set(routine, start, log_stride, size);
    int *pes = collective_memory(routine, (size_t)size, sizeof *pes);
    for (int rank = 0; rank < size; rank++)
        pes[rank] = start + (rank << log_stride);
    struct group group = group_arrange(routine, pes, size, me);
    group.run.words = (uint64_t *)words;
    group.leaders.words = group.run.words + RUN_LINKS;
    group.spare = group.run.words + LINK_COUNT;
    return group;
}

void active_set_close(struct group *group)
{
    group_free(group);
    free((void *)group->pes);
}
