/* A lock that can be biased to one thread, which then pays no locked instruction. Any other thread
 * takes the mutex, and revokes the bias with a heavy barrier.
 *
 * A guest never gets the bias, and leaves it to return with the owner's next entry. Among other
 * threads it goes to one that has long been the only one to enter, so threads that share the lock
 * use it as a plain mutex. */
#pragma once

#include "base/barrier.h"

#include <assert.h>
#include <pthread.h>

enum { LOCK_SEATS = 8 }; /* threads that can ever have the bias */

/* Each thread has its own flag, because one that has lost the bias may store to it once more. */
struct lock_seat {
    void *thread;       /* set once */
    atomic_bool inside; /* it holds the lock by bias, or is about to see that it cannot */
};

struct lock {
    pthread_mutex_t mutex;
    atomic_uint waiters; /* threads that found the mutex taken: a guest lets them go first */
    atomic_bool has_guest;
    atomic_bool biasable;
    void *last_thread;        /* to enter slowly */
    unsigned entries_to_bias; /* that it has yet to make */
    struct lock_seat nobody, seats[LOCK_SEATS];
    struct lock_seat *_Atomic bias;  /* `nobody` while it is revoked */
    struct lock_seat *_Atomic owner; /* that had the bias last; null after an entry by the mutex */
    void *_Atomic holder;            /* the thread inside, kept only for assertions */
};

static ALWAYS_INLINE void lock_note_holder(struct lock *lock, void *thread)
{
#ifndef NDEBUG
    atomic_store_explicit(&lock->holder, thread, memory_order_relaxed);
#endif
    (void)lock, (void)thread;
}

/* That this thread holds it, in any way. Like assert(), it costs nothing in a release build. */
#define lock_assert_held(lock)                                            \
    assert(atomic_load_explicit(&(lock)->holder, memory_order_relaxed) == \
           __builtin_thread_pointer())

void lock_init(struct lock *lock);
void lock_destroy(struct lock *lock);

/* It is a plain mutex until this, which any thread may call. The kernel takes 10 to 30 ms for it.
 */
void lock_allow_bias(struct lock *lock);

/* False if the caller must use lock_enter_slowly(). */
static ALWAYS_INLINE bool lock_enter_by_bias(struct lock *lock)
{
    struct lock_seat *seat = atomic_load_explicit(&lock->bias, memory_order_acquire);
    if (unlikely(seat->thread != __builtin_thread_pointer()))
        return false;
    atomic_store_explicit(&seat->inside, true, memory_order_relaxed);
    barrier_light(); /* orders that store before this load; pairs with revoke_bias() */
    if (likely(atomic_load_explicit(&lock->bias, memory_order_acquire) == seat)) {
        lock_note_holder(lock, seat->thread);
        return true;
    }
    atomic_store_explicit(&seat->inside, false, memory_order_release);
    return false;
}

void lock_enter_slowly(struct lock *lock);

/* The same, but false where it would have to queue for the mutex, unless a guest has that. */
bool lock_enter_unless_busy(struct lock *lock);

static ALWAYS_INLINE void lock_leave(struct lock *lock)
{
    lock_assert_held(lock);
    lock_note_holder(lock, NULL);
    struct lock_seat *seat = atomic_load_explicit(&lock->owner, memory_order_relaxed);
    if (likely(seat))
        atomic_store_explicit(&seat->inside, false, memory_order_release);
    else
        pthread_mutex_unlock(&lock->mutex);
}

/* The holder gives up the bias: a guest then needs no barrier, and the next entry is a slow one. */
void lock_give_up_bias(struct lock *lock);

/* For a signal handler: whether the code that it interrupted holds the lock by bias. */
bool lock_is_held_here(struct lock *lock);

/* False while another thread is inside. */
bool lock_try_as_guest(struct lock *lock);
void lock_enter_as_guest(struct lock *lock);
void lock_leave_as_guest(struct lock *lock);
