/* Open MPI's one-sided layer, on the worker of the pml.
 *
 * A window is a region at each of its ranks. A target whose memory this process has mapped, as it
 * has its own, is accessed in place. Any other is sent requests, which its engine carries out.
 *
 * The worker's lock guards all that changes in a window and its targets. Functions return MPI error
 * classes, and take that lock themselves unless they say otherwise. */
#pragma once

#include "engine/access.h"
#include "ompi/datatype.h"
#include "ompi/front.h"

#include <errno.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/win/win.h>

/* What a rank tells the others of its part of a window. */
struct card {
    uint64_t key, size;
    uint64_t host; /* a hash of its name */
    int32_t unit;  /* of displacements */
    bool wants_own_pages;
};

/* Operations that have not ended, in the order of their numbers. */
struct backlog {
    struct list transfers;
    _Atomic uint64_t oldest; /* its number, or UINT64_MAX; read without the lock */
};

enum target_state {
    TARGET_CLOSED,    /* no epoch has reached it yet */
    TARGET_OPEN,      /* it may be accessed */
    TARGET_UNPOSTED,  /* MPI_Win_start named it, and it has yet to post */
    TARGET_UNASKED,   /* its lock will be requested with the first access */
    TARGET_REQUESTED, /* its lock has been, and the answer has not been acted on */
    TARGET_FAILED,    /* its lock or its post will never come */
};

/* A rank of the window, as this process accesses it. Made on first use. */
struct target {
    _Atomic enum target_state state;
    struct card card;
    struct guard *guard;  /* null unless it is mapped */
    uintptr_t base;       /* of the mapping */
    struct remote remote; /* with no peer until it is needed */
    struct window *window;
    int rank;

    struct backlog lent;   /* operations that still use the application's buffers */
    struct backlog copied; /* the others, which await only their answers */
    size_t unfinished;     /* in both */
    bool is_unconfirmed;   /* the last operations asked for no answer */
    int error;             /* an errno, until a synchronisation call reports it */

    int lock_type;
    bool takes_lock;             /* in this epoch */
    bool must_release;           /* not if the application promised that nobody contends */
    struct fair_request request; /* of a mapped lock */
    atomic_int lock_answer;      /* an errno or 0, or negative until it has come */
    struct list riders;          /* accesses to repeat, should the lock not be granted at once */
    size_t rider_count;

    bool is_exposed_to; /* it has yet to complete its access to this process */

    struct list epoch_link, unsettled_link, busy_link;
};

enum epoch { EPOCH_NONE, EPOCH_START, EPOCH_LOCKS, EPOCH_LOCK_ALL };

/* The memory that the ranks of one host share. */
struct mapping {
    char *memory; /* or null */
    size_t size;
    size_t count;
    struct neighbour {
        int rank;
        size_t offset;
    } * neighbours; /* in order of rank, this process among them */
};

struct window {
    ompi_osc_base_module_t module;
    struct target *_Atomic *targets; /* by rank */
    int size, rank;
    bool is_dynamic, is_shared;
    ompi_communicator_t *comm; /* its own */
    const ompi_win_t *win;
    struct card *cards; /* by rank */

    struct region region;
    struct mapping mapping;
    void *private_memory; /* that was allocated for it, and that no other rank maps */
    struct attachments {
        struct attachment *entries;
        size_t count, capacity;
    } attachments;

    _Atomic enum epoch epoch;
    bool is_fenced;        /* accesses outside any of those epochs belong to a fence */
    bool is_uncontended;   /* MPI_Win_lock_all had MPI_MODE_NOCHECK */
    struct list reached;   /* targets that are not closed */
    struct list unsettled; /* those among them whose lock is unasked or requested */
    struct list busy;      /* targets that may have something to flush */
    uint64_t transfers;    /* counts them */
    atomic_uint local_syncs;
    atomic_bool has_stored; /* into mapped memory, since those last polled */

    bool is_exposed;
    atomic_int unfinished_origins;
    int exposure_error;

    struct list link;
    struct guard private_guard;
};

static inline struct window *window_of(const ompi_win_t *win)
{
    return CONTAINER_OF(win->w_osc_module, struct window, module);
}

/* Calls one of Open MPI's collectives on the window's communicator. */
#define COLLECTIVE(window, name, ...)                               \
    ((window)->comm->c_coll->coll_##name(__VA_ARGS__(window)->comm, \
                                         (window)->comm->c_coll->coll_##name##_module))

static inline int error_class(int error)
{
    if (likely(!error))
        return MPI_SUCCESS;
    if (error == ERANGE)
        return MPI_ERR_RMA_RANGE;
    return error == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

static inline int first_failure(int status, int later)
{
    return status != MPI_SUCCESS ? status : later;
}

/* ---- window.c ---- */

struct window_request {
    const ompi_win_t *win;
    int flavor;
    void **base; /* in for a created window, out for an allocated or shared one */
    size_t size;
    int unit;
    bool wants_own_pages;
};

/* Collective. MPI_ERR_RMA_SHARED, at every rank, if a shared window's memory cannot be shared. */
int window_open(ompi_communicator_t *comm, struct window_request request, struct window **opened);
int window_close(struct window *window);

int target_new(struct window *window, int rank, struct target **made);

static ALWAYS_INLINE int target_of(struct window *window, int rank, struct target **target)
{
    if (unlikely((unsigned)rank >= (unsigned)window->size))
        return MPI_ERR_RANK;
    *target = atomic_load_explicit(&window->targets[rank], memory_order_acquire);
    return likely(*target) ? MPI_SUCCESS : target_new(window, rank, target);
}

/* Gives a mapped target its `remote`, which the others have from the start. */
int target_meet(struct target *target);

/* With the lock. */
void target_enter(struct target *target, enum target_state state);
void target_leave(struct target *target);

void target_await_post(const struct target *target);

/* ---- describe.c ---- */

/* The subject of the first two is a target, and that of the third a window. */
describe_wait describe_lock_wait, describe_post_wait, describe_exposure_wait;

/* Names the window in the items, and adds the locks that it holds. */
void describe_window(const struct window *window, struct status *status);

/* ---- mapping.c ---- */

/* Collective. Leaves `mapping.memory` null where a rank is alone on its host, and everywhere if any
 * rank cannot map it. */
int mapping_open(struct window *window);
void mapping_close(struct mapping *mapping);

/* Null unless that rank is mapped. */
struct guard *mapping_find(const struct mapping *mapping, int rank, uintptr_t *base);

/* Whoever waits for one of its locks, now or later, fails. */
void mapping_break_locks(const struct mapping *mapping);

/* ---- dynamic.c ---- */

int osc_attach(ompi_win_t *win, void *base, size_t size);
int osc_detach(ompi_win_t *win, const void *base);
bool attachments_admit(const struct region *region, uint64_t address, uint64_t size);

/* ---- The module's other calls, in the types of its fields ---- */

#define OSC_CALL(name) __typeof__(*(ompi_osc_base_module_##name##_fn_t)0) osc_##name

/* calls.c */
OSC_CALL(put);
OSC_CALL(get);
OSC_CALL(accumulate);
OSC_CALL(get_accumulate);
OSC_CALL(fetch_and_op);
OSC_CALL(compare_and_swap);
OSC_CALL(rput);
OSC_CALL(rget);
OSC_CALL(raccumulate);
OSC_CALL(rget_accumulate);

/* active.c */
OSC_CALL(fence);
OSC_CALL(start);
OSC_CALL(complete);
OSC_CALL(post);
OSC_CALL(wait);
OSC_CALL(test);

/* passive.c */
OSC_CALL(lock);
OSC_CALL(unlock);
OSC_CALL(lock_all);
OSC_CALL(unlock_all);
OSC_CALL(sync);
OSC_CALL(flush);
OSC_CALL(flush_all);
OSC_CALL(flush_local);
OSC_CALL(flush_local_all);
void passive_forget(const struct window *window);
