#include "engine/guard.h"

#include "base/barrier.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

/* A holder needs about a microsecond, unless it has lost its core. */
enum { SPINS_PER_YIELD = 128 };

static bool try_guard(struct guard *guard)
{
    return !atomic_exchange_explicit(&guard->is_held, true, memory_order_acquire);
}

static NOINLINE bool await_guard(struct guard *guard)
{
    for (unsigned spins = 1;; spins++) {
        if (!atomic_load_explicit(&guard->is_held, memory_order_relaxed) && try_guard(guard))
            return true;
        if (spins % SPINS_PER_YIELD != 0)
            cpu_pause();
        else if (atomic_load_explicit(&guard->has_lost_sharer, memory_order_relaxed))
            return false;
        else
            sched_yield();
    }
}

static NOINLINE void combine_scattered(struct site site, enum atomic_op op, enum atomic_type type,
                                       size_t count, struct atomic_arrays arrays)
{
    char values[ATOMIC_BYTES_MAX];
    size_t size = count * atomic_type_size(type);
    arrays.target = values;
    typemap_pack(site.nodes, site.base, site.offset, values, size);
    atomic_combine(op, type, count, arrays);
    if (op != ATOMIC_READ)
        typemap_unpack(site.nodes, site.base, site.offset, values, size);
}

ALWAYS_INLINE int guard_apply(struct guard *guard, struct site site, enum atomic_op op,
                              enum atomic_type type, size_t count, struct atomic_arrays arrays)
{
    if (unlikely(!try_guard(guard)) && !await_guard(guard))
        return ECONNRESET;
    arrays.target = (void *)(site.base + site.offset);
    /* A failed swap stores nothing: a lock's holder may be releasing it with a plain store. */
    if (op == ATOMIC_CSWAP && count == 1 && !site.nodes &&
        memcmp(arrays.target, arrays.compares, atomic_type_size(type)) != 0)
        op = ATOMIC_READ;
    if (site.nodes)
        combine_scattered(site, op, type, count, arrays);
    else
        atomic_combine(op, type, count, arrays);
    atomic_store_explicit(&guard->is_held, false, memory_order_release);
    return 0;
}
