/* A lock that can be biased to one side. The owner, whose calls never overlap each other, then
 * pays no locked instruction. A guest revokes the bias with a heavy barrier, and it stays revoked
 * until the owner returns. Without bias it is a plain mutex for everyone. */
#pragma once

#include "base/barrier.h"

#include <pthread.h>

struct lock {
    atomic_bool inside;  /* the owner holds the lock by bias */
    atomic_bool revoked; /* the owner must take the mutex */
    atomic_uint waiters; /* owners that found the mutex taken: a guest lets them go first */
    bool biasable;
    pthread_mutex_t mutex;
};

void lock_init(struct lock *lock, bool want_bias);
void lock_destroy(struct lock *lock);

/* False if the owner must call lock_enter_slowly(). */
static ALWAYS_INLINE bool lock_enter_by_bias(struct lock *lock)
{
    if (unlikely(!lock->biasable))
        return false;
    atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
    barrier_light(); /* orders that store before this load; pairs with lock_try_as_guest() */
    return likely(!atomic_load_explicit(&lock->revoked, memory_order_acquire));
}

void lock_enter_slowly(struct lock *lock);

/* Also after lock_enter_by_bias() has failed, in place of entering slowly. */
static ALWAYS_INLINE void lock_leave_by_bias(struct lock *lock)
{
    atomic_store_explicit(&lock->inside, false, memory_order_release);
}

static ALWAYS_INLINE void lock_leave(struct lock *lock)
{
    if (likely(lock->biasable))
        lock_leave_by_bias(lock);
    else
        pthread_mutex_unlock(&lock->mutex);
}

/* The owner, holding the lock, gives up the bias: a guest then needs no barrier, and the owner's
 * next entry is a slow one. */
void lock_give_up_bias(struct lock *lock);

/* False while the owner is inside. */
bool lock_try_as_guest(struct lock *lock);
void lock_enter_as_guest(struct lock *lock);
void lock_leave_as_guest(struct lock *lock);
