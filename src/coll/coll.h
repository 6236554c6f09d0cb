/* Collectives, as the fronts see them. They take the worker's lock themselves.
 *
 * Errors are positive errno values. Unless it is ENOMEM, one reaches every rank whose result
 * depends on the rank that had it, so nobody is left waiting; EMSGSIZE means that the ranks' calls
 * did not agree. */
#pragma once

#include "coll/call.h"
#include "engine/survey/member.h"

struct coll; /* what a worker's groups share */
struct coll_group;
struct collective;

struct coll_config {
    struct worker *worker;
    struct endpoint *endpoint; /* whose untagged messages the collectives use */
    /* One turn of a blocking call's wait, which polls the worker now and then. `turns` starts at 0.
     */
    void (*wait)(unsigned *turns);
    /* Memory that the other ranks of this host have mapped, or empty. It is read where it lies. */
    const char *exposed;
    size_t exposed_size;
};

/* Null if memory has run out. Close it after the endpoint. */
struct coll *coll_open(const struct coll_config *config);
void coll_close(struct coll *coll);

struct coll_member {
    struct remote remote;
    uint64_t host;       /* equal for ranks that share one; every rank must be told the same */
    const char *exposed; /* where that memory of its own is mapped here */
};

/* It does not communicate. `context` sets the group apart from every other that two of its members
 * are in, and not by its low 32 bits alone. It takes over `members`, which come from malloc(), but
 * only borrows their remotes. Null if memory has run out. */
struct coll_group *coll_group_open(struct coll *coll, struct coll_member *members, int size, int me,
                                   uint64_t context);
void coll_group_close(struct coll_group *group);

/* Ranks must make their calls of each mode in the same order, but may interleave the modes
 * differently: Open MPI does so behind the back of a program that uses MPI_Comm_idup. */
enum coll_mode { COLL_BLOCKING, COLL_NONBLOCKING, COLL_PERSISTENT };

int coll_run(struct coll_group *group, const struct coll_call *call);

enum coll_state {
    COLL_RUNNING,
    COLL_NEEDS_CALLER, /* for a foreign reduction: call coll_resume() */
    COLL_DONE,
};

/* Runs under the lock, perhaps on the helper thread, when a collective that was left running no
 * longer is. */
typedef void coll_notice(void *context);

/* `call` and its tables must outlast it. Null if memory has run out. */
struct collective *coll_new(struct coll_group *group, const struct coll_call *call,
                            enum coll_mode mode, coll_notice *notice, void *context);

/* Both return whether it is done; if not, a notice follows. The second is the answer to a notice. A
 * persistent collective may start again once it is done, in any order among others. */
bool coll_start(struct collective *collective);
bool coll_resume(struct collective *collective);

/* For a wait on it; this one needs the lock. */
describe_wait coll_describe;

int coll_error(const struct collective *collective);
void coll_free(struct collective *collective);
