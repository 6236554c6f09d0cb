#include "base/lock.h"

#include <sched.h>

void lock_init(struct lock *lock, bool want_bias)
{
#if defined(__SANITIZE_THREAD__)
    want_bias = false; /* it cannot see what membarrier orders */
#endif
    *lock = (struct lock){.biasable = want_bias && barrier_register(BARRIER_THREADS)};
    pthread_mutex_init(&lock->mutex, NULL);
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

void lock_enter_slowly(struct lock *lock)
{
    atomic_store_explicit(&lock->inside, false, memory_order_release); /* a guest may await that */
    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        atomic_fetch_add(&lock->waiters, 1);
        pthread_mutex_lock(&lock->mutex);
        atomic_fetch_sub(&lock->waiters, 1);
    }
    if (lock->biasable) {
        atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
        atomic_store_explicit(&lock->revoked, false, memory_order_relaxed);
        pthread_mutex_unlock(&lock->mutex);
    }
}

/* The caller's own program order makes the barrier needless. */
void lock_give_up_bias(struct lock *lock)
{
    atomic_store(&lock->revoked, true);
}

static bool owner_is_inside(struct lock *lock)
{
    return atomic_load_explicit(&lock->inside, memory_order_acquire);
}

bool lock_try_as_guest(struct lock *lock)
{
    if (owner_is_inside(lock) || atomic_load(&lock->waiters) > 0 ||
        pthread_mutex_trylock(&lock->mutex) != 0)
        return false;
    if (!lock->biasable)
        return true;
    if (!atomic_exchange(&lock->revoked, true))
        barrier_heavy(BARRIER_THREADS);
    if (!owner_is_inside(lock))
        return true;
    pthread_mutex_unlock(&lock->mutex);
    return false;
}

void lock_enter_as_guest(struct lock *lock)
{
    atomic_fetch_add(&lock->waiters, 1);
    pthread_mutex_lock(&lock->mutex);
    atomic_fetch_sub(&lock->waiters, 1);
    if (lock->biasable && !atomic_exchange(&lock->revoked, true))
        barrier_heavy(BARRIER_THREADS);
    while (owner_is_inside(lock))
        sched_yield();
}

void lock_leave_as_guest(struct lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}
