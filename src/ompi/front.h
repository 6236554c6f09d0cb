/* What weft's Open MPI components share: one worker, its peers, and its progress.
 *
 * The worker's lock guards `front`, and is never held across a call that could come back into
 * MPI. */
#pragma once

#include "coll/coll.h"
#include "ompi/compat.h"

#define EXPORTED __attribute__((visibility("default")))

/* The end of an operation, as far as it calls into MPI. */
struct completion {
    struct list link;
    void (*run)(struct completion *completion); /* without the lock */
};

struct front {
    struct worker *worker; /* null unless the pml is weft */
    struct endpoint *endpoint;
    struct coll *coll;
    uint64_t host; /* equal for the processes of one host, unless shared memory is off */
    /* The helper thread may end an operation, and is no thread of MPI's. So what remains to do is
     * queued here, for the next call to front_progress(). */
    struct list completions;
    bool is_polled_by_mpi; /* by a thread of MPI's, which may complete a plain request at once */
    int lost_sends;        /* an errno */
    /* Null until there is a window. They run as the engine's hooks do. */
    void (*lost_peer)(const struct peer *peer);
    void (*describe_windows)(struct status *status);
};

extern __attribute__((visibility("hidden"))) struct front front;
extern mca_pml_base_component_t mca_pml_weft_component;

/* ---- front.c ---- */

/* False, with the reason logged, if weft cannot run in this process. */
bool front_open(void);
void front_close(void);

uint64_t hash_of_host(void);

/* ---- fit.c ---- */

/* Why this build cannot run in the Open MPI that is loaded, or null. It needs no MPI_Init(), so
 * that `weft run` can ask. */
EXPORTED const char *weft_component_misfit(void);

/* ---- progress.c ---- */

/* Both poll once and complete requests, and return whether anything happened. The first is a turn
 * of a wait, and may yield the processor; the second never does. */
int front_progress(void);
bool front_poll(void);

/* For a test. True if it has polled and nothing happened. It leaves a poll that is due to read the
 * clock to Open MPI, whose other components thus get a turn about as often as the sockets. */
bool front_polls_lightly_in_vain(void);

/* For the body of a blocking call's loop. `polls` starts at 0. */
void front_wait_a_little(unsigned *polls);

/* ---- membership.c ---- */

/* Once the job's processes have published their addresses. */
void front_join_job(void);

/* ---- waits.c: Open MPI's waits and tests on requests ---- */

void waits_start(void);
void waits_finish(void);

/* Each adds what an unfinished request waits for, unless it is of another kind. With the lock. */
bool pml_request_describe(ompi_request_t *base, struct status *status);
bool coll_request_describe(ompi_request_t *base, struct status *status);

/* ---- processes.c ---- */

/* A rank of a communicator's remote group. */
struct member {
    struct peer *peer; /* null until first used */
    uint32_t endpoint;
};

struct communicator {
    struct list link;
    const ompi_communicator_t *comm;
    size_t requests;         /* which together hold one reference on it */
    struct member members[]; /* where its `c_pml_comm` points */
};

static inline struct communicator *communicator_of(const ompi_communicator_t *comm)
{
    return CONTAINER_OF(comm->c_pml_comm, struct communicator, members);
}

int processes_start(void);
void processes_finish(void);
int members_open(ompi_communicator_t *comm);
int members_close(ompi_communicator_t *comm);
int member_meet(ompi_communicator_t *comm, int rank);

/* Its number in this job, or OTHER_RANK. */
int member_in_job(const ompi_communicator_t *comm, int rank);

/* These three need the lock, and any thread may call them. The first two may return null. */
struct peer *peer_in_job(int rank);
const ompi_communicator_t *communicator_with(uint64_t context);
bool knows_other_jobs(void);

/* Its `front.host`. Without the lock. */
int member_host(ompi_communicator_t *comm, int rank, uint64_t *host);

/* Without the lock. Returns an Open MPI status. */
static ALWAYS_INLINE int member_of(ompi_communicator_t *comm, int rank, struct member *member)
{
    struct member *entry = (struct member *)comm->c_pml_comm + rank;
    int status = likely(__atomic_load_n(&entry->peer, __ATOMIC_ACQUIRE)) ? OMPI_SUCCESS
                                                                         : member_meet(comm, rank);
    *member = *entry;
    return status;
}

static inline struct remote remote_of(struct member member)
{
    return (struct remote){member.peer, member.endpoint};
}
