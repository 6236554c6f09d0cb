/* All that differs between Open MPI 4.1 and 5.0. Include it before any header of theirs. */
#pragma once

#include <ompi_config.h>

#include <mpi.h>
#include <pthread.h>
#include <sched.h>

#if OMPI_MAJOR_VERSION >= 5
/* Its installed headers include three that are never installed, which put POSIX threads under
 * names of its own. These stand in for them. */
#undef MCA_threads_base_include_HEADER
#undef MCA_threads_mutex_base_include_HEADER
#undef MCA_threads_tsd_base_include_HEADER
#define MCA_threads_base_include_HEADER <pthread.h>
#define MCA_threads_mutex_base_include_HEADER <opal/class/opal_object.h>
#define MCA_threads_tsd_base_include_HEADER <pthread.h>

#define opal_thread_internal_mutex_t pthread_mutex_t
#define opal_thread_internal_mutex_init(mutex, is_recursive) pthread_mutex_init(mutex, NULL)
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy
#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock(mutex) (pthread_mutex_trylock(mutex) != 0)
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_cond_t pthread_cond_t
#define opal_thread_internal_cond_init(condition) pthread_cond_init(condition, NULL)
#define opal_thread_internal_cond_destroy pthread_cond_destroy
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_tsd_key_t pthread_key_t
#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key))
#endif

#include <ompi/communicator/communicator.h>
#include <ompi/mca/pml/pml.h>

/* Releases after 5.0.7 have one more function in a coll module, behind all that weft fills in. */
enum { COLL_MODULE_GROWTH = sizeof(void *) };

enum { CONTEXT_MAX = (1 << 30) - 1 }; /* of those that Open MPI chooses */

#if OMPI_MAJOR_VERSION >= 5
#include <opal/mca/pmix/pmix-internal.h>

static inline void opal_thread_yield(void)
{
    sched_yield();
}

#define OPAL_PMIX_GLOBAL PMIX_GLOBAL
#define PML_INTERFACE MCA_PML_BASE_VERSION_2_1_0
#define COLL_INTERFACE MCA_COLL_BASE_VERSION_2_4_0
#define IS_THREAD_MULTIPLE opal_using_threads()      /* which any session may turn on */
#define RUNTIME_THREADS 1                            /* that it always starts: PMIx's */
#define PML_FLAGS MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID /* for sessions */
typedef const char *info_text;

/* A communicator that was made from groups has another index in each of its processes, and not
 * every launcher can tell the others. But it also has a serial number from the launcher. */
static inline uint32_t context_of(const ompi_communicator_t *comm)
{
    if (OPAL_LIKELY(OMPI_COMM_IS_GLOBAL_INDEX(comm)))
        return comm->c_index;
    return CONTEXT_MAX + 1 + (uint32_t)(comm->c_contextid.cid_base & CONTEXT_MAX);
}
#else
#include <opal/mca/pmix/pmix.h>

#define PML_INTERFACE MCA_PML_BASE_VERSION_2_0_0
#define COLL_INTERFACE MCA_COLL_BASE_VERSION_2_0_0
#define IS_THREAD_MULTIPLE ompi_mpi_thread_multiple
#define RUNTIME_THREADS 2 /* that it always starts: PMIx's and its own */
#define PML_FLAGS 0
typedef char *info_text;

static inline uint32_t context_of(const ompi_communicator_t *comm)
{
    return comm->c_contextid;
}
#endif
