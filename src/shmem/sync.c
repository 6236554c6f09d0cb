/* Barriers, and syncs, which are barriers without the quiet. */
#include "shmem/collectives.h"
#include "shmem/teams.h"

/* Every PE signals before it waits, so the signals of a round cross. */
static void disseminate(const struct ring *ring)
{
    for (int distance = 1; distance < ring->size; distance *= 2) {
        ring_signal(ring, ring_ahead(ring, distance));
        ring_await(ring, ring_ahead(ring, -distance));
    }
}

/* Arrivals climb a binomial tree to the run's leader, and the release comes down it. */
static void sync_runs(const struct group *group)
{
    const struct ring *run = &group->run;
    int position = ring_ahead(run, -run_leader(group));
    int span = subtree_span(position, run->size);
    for (int child = 1; child < span && position + child < run->size; child *= 2)
        ring_await(run, ring_ahead(run, child));
    if (is_leader(group)) {
        disseminate(&group->leaders);
    } else {
        ring_signal(run, ring_ahead(run, -span));
        ring_await(run, ring_ahead(run, -span));
    }
    for (int child = span / 2; child > 0; child /= 2)
        if (position + child < run->size)
            ring_signal(run, ring_ahead(run, child));
}

void group_sync(const struct group *group)
{
    if (is_one_run(group))
        disseminate(&group->run);
    else
        sync_runs(group);
}

void barrier_all(const char *routine)
{
    quiet(routine);
    group_sync(&team_of(routine, SHMEM_TEAM_WORLD)->group);
}

ROUTINE(void, shmem_barrier_all, void)
{
    barrier_all(THIS_ROUTINE);
}

ROUTINE(void, shmem_sync_all, void)
{
    group_sync(team_enter(THIS_ROUTINE, SHMEM_TEAM_WORLD));
}

ROUTINE(int, shmem_team_sync, shmem_team_t team)
{
    group_sync(team_enter(THIS_ROUTINE, team));
    return 0;
}
