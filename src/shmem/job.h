/* This PE's view of the job. It changes only in start-up and finalize. */
#pragma once

#include "base/compiler.h"

enum { THREAD_LEVEL_MULTIPLE = 3 }; /* SHMEM_THREAD_MULTIPLE */

struct job {
    int count; /* of PEs; 0 while the library is not initialised, which fails every range check */
    int me;
    char *heap;       /* this PE's */
    size_t heap_size; /* that every PE has */
    char **heaps;     /* by PE: where its heap is mapped here, or null */
    int *domains;     /* by PE: the lowest of its domain, whose PEs all map each other's heaps */
    bool is_one_domain;
    int thread_level;
};

extern __attribute__((visibility("hidden"))) struct job job;

/* Ends the job with "ROUTINE: message" from this PE. */
_Noreturn void fatal(const char *routine, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void out_of_memory(const char *routine);

/* Ends the job with that status and no message, and exits normally. */
_Noreturn void job_exit(int status);

/* The same at once, from any thread. */
_Noreturn void job_abort(int status);

/* Before _exit(), from any thread: flushes standard output, unless another thread holds it. */
void flush_last_output(void);

static inline void require_init(const char *routine)
{
    if (unlikely(job.count == 0))
        fatal(routine, "called before shmem_init, or after shmem_finalize");
}

static ALWAYS_INLINE void check_pe(const char *routine, int pe)
{
    require_init(routine);
    if (unlikely((unsigned)pe >= (unsigned)job.count))
        fatal(routine, "pe (%d) is out of range: the job has PEs 0 to %d", pe, job.count - 1);
}

/* start.c: these nest, as shmem_init and shmem_finalize do. A failure to start ends the job. */
void job_start(const char *routine, int thread_level);
void job_finish(const char *routine);

/* For start_pes: a normal exit then finalizes. */
void job_finish_at_exit(void);

/* teams.c: after the job is up, and before it goes down. */
void teams_start(void);
void teams_finish(void);
const char *team_name(uint64_t context);

/* api/sync.c: quiet, and then a barrier of all PEs. */
void barrier_all(const char *routine);
