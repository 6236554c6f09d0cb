/* How a routine of the API is defined:
 *
 *     ROUTINE(int, shmem_team_sync, shmem_team_t team)
 *     {
 *         return team_sync(THIS_ROUTINE, team);
 *     }
 *
 * The library never calls its own routines, so a profiler sees only the program's calls. */
#pragma once

#include <weft/pshmem.h>

/* The body belongs to the profiling name. The plain name is a weak alias, for a tool to replace. */
#define ROUTINE(result, name, ...)                                           \
    extern __typeof__(p##name) name __attribute__((weak, alias("p" #name))); \
    result p##name(__VA_ARGS__)

/* The name that the program called, for error messages. */
#define THIS_ROUTINE (&__func__[1])
