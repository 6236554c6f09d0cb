/* Starting and finishing, and questions about the job. */
#include "shmem/export.h"
#include "shmem/memory.h"

_Static_assert(THREAD_LEVEL_MULTIPLE == SHMEM_THREAD_MULTIPLE, "the job holds the API's level");

/* The most that costs nothing. */
enum { DEFAULT_THREAD_LEVEL = SHMEM_THREAD_SERIALIZED };

ROUTINE(void, shmem_init, void)
{
    job_start(THIS_ROUTINE, DEFAULT_THREAD_LEVEL);
}

ROUTINE(int, shmem_init_thread, int requested, int *provided)
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        fatal(THIS_ROUTINE, "requested (%d) is not one of the SHMEM_THREAD_ constants", requested);
    job_start(THIS_ROUTINE, requested);
    if (provided)
        *provided = job.thread_level;
    return 0;
}

ROUTINE(void, start_pes, int npes)
{
    (void)npes;
    if (job.count == 0)
        job_start(THIS_ROUTINE, DEFAULT_THREAD_LEVEL);
    job_finish_at_exit();
}

ROUTINE(void, shmem_finalize, void)
{
    job_finish(THIS_ROUTINE);
}

ROUTINE(void, shmem_global_exit, int status)
{
    job_exit(status);
}

ROUTINE(void, shmem_query_initialized, int *initialized)
{
    *initialized = job.count > 0;
}

ROUTINE(void, shmem_query_thread, int *provided)
{
    *provided = job.thread_level;
}

#define DEFINE_QUERY(name, answer)  \
    ROUTINE(int, name, void)        \
    {                               \
        require_init(THIS_ROUTINE); \
        return answer;              \
    }

DEFINE_QUERY(shmem_my_pe, job.me)
DEFINE_QUERY(shmem_n_pes, job.count)
DEFINE_QUERY(_my_pe, job.me)
DEFINE_QUERY(_num_pes, job.count)

static bool is_in_job(const char *routine, int pe)
{
    require_init(routine);
    return pe >= 0 && pe < job.count;
}

ROUTINE(int, shmem_pe_accessible, int pe)
{
    return is_in_job(THIS_ROUTINE, pe);
}

ROUTINE(int, shmem_addr_accessible, const void *addr, int pe)
{
    return is_in_job(THIS_ROUTINE, pe) && is_symmetric(addr, 1);
}

ROUTINE(void *, shmem_ptr, const void *dest, int pe)
{
    require_init(THIS_ROUTINE);
    return symmetric_pointer(dest, pe);
}

ROUTINE(void, shmem_info_get_version, int *major, int *minor)
{
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}

ROUTINE(void, shmem_info_get_name, char *name)
{
    memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

/* It is there for a profiler to replace. */
ROUTINE(void, shmem_pcontrol, int level, ...)
{
    (void)level;
}

#define DEFINE_CACHE_ROUTINES(whole, line) \
    ROUTINE(void, whole, void)             \
    {                                      \
    }                                      \
    ROUTINE(void, line, void *dest)        \
    {                                      \
        (void)dest;                        \
    }

DEFINE_CACHE_ROUTINES(shmem_clear_cache_inv, shmem_clear_cache_line_inv)
DEFINE_CACHE_ROUTINES(shmem_set_cache_inv, shmem_set_cache_line_inv)
DEFINE_CACHE_ROUTINES(shmem_udcflush, shmem_udcflush_line)
