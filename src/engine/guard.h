/* Memory whose atomics take a lock instead of the processor's instructions. They are then atomic
 * for any type and alignment, run at the speed of a loop, and agree between all processes that map
 * the memory and its guard. */
#pragma once

#include "base/fair_lock.h"
#include "base/typemap.h"
#include "proto/atomics.h"

enum { ATOMIC_BYTES_MAX = 4 * KIB }; /* of operands and values to compare together, or of results */

/* Starts as zeros. */
struct guard {
    _Alignas(CACHE_LINE) atomic_bool is_held;
    atomic_bool has_lost_sharer; /* which may have held it */

    /* The application's own lock on the memory. */
    struct fair_lock lock;
    atomic_bool is_broken; /* a process that may hold it is lost */
    atomic_uint proxies;   /* requests with which the owner's engine waits for its peers */
};

/* The packed bytes from `offset` on, of a typemap at `base`, or with none of the run there. */
struct site {
    uintptr_t base;
    const struct typemap_node *nodes;
    size_t offset;
};

/* As atomic_apply(), on the site and not `arrays.target`, and on at most ATOMIC_BYTES_MAX. Returns
 * 0, or ECONNRESET if the guard may be held by a lost process. Needs no worker. */
int guard_apply(struct guard *guard, struct site site, enum atomic_op op, enum atomic_type type,
                size_t count, struct atomic_arrays arrays);
