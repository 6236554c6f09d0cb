#include "shmem/launcher.h"

#include "shmem/job.h"

#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_connected;
static pmix_proc_t self;
static struct launch launch = {0, 1};
static unsigned exchanges;

static void check(const char *routine, const char *step, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        fatal(routine, "the launcher's %s failed: %s", step, PMIx_Error_string(status));
}

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t other = self;
    other.rank = rank;
    return other;
}

static void free_value(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

/* Its copies would otherwise each run as a job of one PE, and nobody would know. */
static void refuse_other_launchers(const char *routine)
{
    static const char *const sizes[] = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size && strtol(size, NULL, 10) > 1)
            fatal(routine,
                  "%s=%s shows a launcher without PMIx; use Open MPI's mpirun, prterun or "
                  "srun --mpi=pmix",
                  sizes[i], size);
    }
}

struct launch launcher_join(const char *routine)
{
    if (is_connected)
        return launch;
    if (!getenv("PMIX_NAMESPACE")) {
        refuse_other_launchers(routine);
        return launch;
    }
    check(routine, "PMIx_Init", PMIx_Init(&self, NULL, 0));
    is_connected = true;
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    pmix_value_t *size = NULL;
    check(routine, "report of the job's size", PMIx_Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size));
    launch = (struct launch){(int)self.rank, (int)size->data.uint32};
    free_value(size);
    return launch;
}

static void fence_all(const char *routine, bool collect)
{
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    pmix_info_t info = {.key = PMIX_COLLECT_DATA,
                        .value = {.type = PMIX_BOOL, .data.flag = collect}};
    check(routine, "fence", PMIx_Fence(&everyone, 1, &info, 1));
}

void launcher_exchange(const char *routine, const void *mine, void *all, size_t size)
{
    memcpy((char *)all + (size_t)launch.rank * size, mine, size);
    if (launch.size == 1)
        return;
    pmix_key_t key;
    snprintf(key, sizeof key, "weft.shmem.%u", exchanges++);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)mine, size}};
    check(routine, "PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value));
    check(routine, "PMIx_Commit", PMIx_Commit());
    fence_all(routine, true);

    for (int rank = 0; rank < launch.size; rank++) {
        pmix_proc_t other = process((pmix_rank_t)rank);
        pmix_value_t *theirs = NULL;
        check(routine, "PMIx_Get", PMIx_Get(&other, key, NULL, 0, &theirs));
        if (theirs->type != PMIX_BYTE_OBJECT || theirs->data.bo.size != size)
            fatal(routine, "PE %d runs another version of weft", rank);
        memcpy((char *)all + (size_t)rank * size, theirs->data.bo.bytes, size);
        free_value(theirs);
    }
}

void launcher_fence(const char *routine)
{
    if (launch.size > 1)
        fence_all(routine, false);
}

void launcher_abort(int status)
{
    if (is_connected && launch.size > 1)
        PMIx_Abort(status, "an OpenSHMEM PE has ended the job", NULL, 0);
}

void launcher_leave(void)
{
    if (is_connected)
        PMIx_Finalize(NULL, 0);
    is_connected = false;
}
