#include "launch/client.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct launch job = {0, 1, 1};

const char *launch_failure(const char *format, ...)
{
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

/* Its copies would otherwise each run as a job of one rank, and nobody would know. */
static const char *refuse_other_launchers(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size && strtol(size, NULL, 10) > 1)
            return launch_failure("%s=%s shows a launcher without PMIx; use Open MPI's mpirun, "
                                  "prterun or srun --mpi=pmix",
                                  sizes[i], size);
    }
    return NULL;
}

const char *launch_join(struct launch *launch)
{
    static bool has_joined;
    const char *failure = NULL;
    if (!has_joined)
        failure = getenv("PMIX_NAMESPACE") ? client_connect(&job) : refuse_other_launchers();
    has_joined = !failure;
    *launch = job;
    return failure;
}

const char *launch_exchange(const void *mine, void *all, size_t size)
{
    memcpy((char *)all + (size_t)job.rank * size, mine, size);
    if (job.size == 1)
        return NULL;
    const char *failure = launch_publish(mine, size);
    for (int rank = 0; !failure && rank < job.size; rank++)
        failure = launch_fetch(rank, (char *)all + (size_t)rank * size, size);
    return failure;
}

const char *launch_fence(void)
{
    return job.size > 1 ? client_fence() : NULL;
}
