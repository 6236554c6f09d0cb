/* A reader-writer ticket lock, which is granted in the order of the requests. It never blocks, and
 * works between processes. A zeroed one is free. */
#pragma once

#include "base/compiler.h"

struct fair_lock {
    _Atomic uint32_t next_ticket;
    _Atomic uint32_t entered;  /* tickets that no longer keep a reader out */
    _Atomic uint32_t released; /* tickets that no longer keep a writer out */
};

static inline uint32_t fair_lock_draw(struct fair_lock *lock)
{
    return atomic_fetch_add(&lock->next_ticket, 1);
}

/* A ticket must be tried until it succeeds. A reader's success may let the next ticket in. */
static inline bool fair_lock_try(struct fair_lock *lock, uint32_t ticket, bool is_exclusive)
{
    if (atomic_load(is_exclusive ? &lock->released : &lock->entered) != ticket)
        return false;
    if (!is_exclusive)
        atomic_fetch_add(&lock->entered, 1);
    return true;
}

static inline void fair_lock_release(struct fair_lock *lock, bool is_exclusive)
{
    if (is_exclusive)
        atomic_fetch_add(&lock->entered, 1);
    atomic_fetch_add(&lock->released, 1);
}
