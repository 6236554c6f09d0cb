#include "shmem/launcher.h"

#include "shmem/job.h"

static void check(const char *routine, const char *failure)
{
    if (failure)
        fatal(routine, "%s", failure);
}

struct launch launcher_join(const char *routine)
{
    struct launch launch;
    check(routine, launch_join(&launch));
    return launch;
}

void launcher_exchange(const char *routine, const void *mine, void *all, size_t size)
{
    check(routine, launch_exchange(mine, all, size));
}

void launcher_fence(const char *routine)
{
    check(routine, launch_fence());
}

void launcher_abort(int status)
{
    launch_abort(status, "an OpenSHMEM PE has ended the job");
}

void launcher_leave(void)
{
    launch_leave();
}
