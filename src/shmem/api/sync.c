/* Barriers, and syncs, which are barriers without the quiet. */
#include "shmem/collectives.h"
#include "shmem/teams.h"

void barrier_all(const char *routine)
{
    quiet(routine);
    group_sync(team_enter(routine, SHMEM_TEAM_WORLD));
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
