/* One call that moves data, once its arguments have been checked. */
#pragma once

#include "ompi/osc/window.h"

enum access_kind { PUT, GET, ACCUMULATE };

struct access {
    enum access_kind kind;
    size_t size;              /* packed bytes */
    struct typed_data target; /* its base is an address in the region */
    struct typed_data origin; /* with no type if nothing is sent */
    struct typed_data result; /* with no type if nothing is fetched */
    const void *compare;      /* one element, or null */
    enum atomic_op op;
    enum atomic_type type;
    ompi_request_t **request; /* or null */
};

/* The most that one atomic step takes. */
static inline size_t step_of(const struct access *access)
{
    return ATOMIC_BYTES_MAX - ATOMIC_BYTES_MAX % atomic_type_size(access->type);
}

/* ---- reduction.c. Each sets `op` and `type`, from the target's datatype. ---- */

int choose_reduction(struct access *access, MPI_Op op);
int choose_swap(struct access *access);

/* ---- mapped.c ---- */

/* It is complete on return. */
int access_mapped(struct target *target, const struct access *access);

/* ---- remote.c ---- */

/* With the lock, which it lets go while it waits for room. It does not wait before it has started a
 * put, a get or an accumulate of one step. */
int access_remote(struct target *target, const struct access *access);

/* ---- epoch.c ---- */

/* For a target that is not open. Waits until the access may go ahead, or else starts it as a rider
 * on the request for a lock, and sets `has_ridden`. */
int epoch_admit(struct target *target, const struct access *access, bool *has_ridden);

/* With the lock. Starts an epoch, unless another is under way. */
int epoch_begin(struct window *window, enum epoch epoch);

/* As window_flush(), and waits for the locks that are due. */
int epoch_flush(struct window *window, bool remotely);

/* Completes all operations, gives up all locks, and closes every target. */
int epoch_end(struct window *window);

/* ---- lock.c ---- */

/* With the lock, for a target that is UNASKED or REQUESTED. False, with nothing done, unless the
 * access can go before the answer. */
bool lock_ride(struct target *target, const struct access *access, int *status);

/* With the lock. Sends the request if the target is UNASKED. */
void lock_request(struct target *target);

/* Waits for the lock, if one has yet to be granted. */
int lock_settle(struct target *target);

/* The target's operations must be complete. */
int lock_release(struct target *target);
