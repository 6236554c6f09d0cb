#include "base/lock.h"

#include "base/tuning.h"

#include <sched.h>

/* The mutex spins before it sleeps: most holders leave within a microsecond. */
void lock_init(struct lock *lock)
{
    *lock = (struct lock){.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .bias = &lock->nobody};
}

void lock_allow_bias(struct lock *lock)
{
#if defined(__SANITIZE_THREAD__)
    (void)lock; /* it cannot see what membarrier orders */
#else
    lock->biasable = barrier_register();
#endif
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

static bool owner_is_inside(struct lock *lock)
{
    struct lock_seat *seat = atomic_load_explicit(&lock->owner, memory_order_acquire);
    return seat && atomic_load_explicit(&seat->inside, memory_order_acquire);
}

/* With the mutex. From then on the owner either shows as inside, or stays out. */
static void revoke_bias(struct lock *lock)
{
    struct lock_seat *seat = atomic_load(&lock->bias);
    if (seat == &lock->nobody)
        return;
    atomic_store(&lock->bias, &lock->nobody);
    if (seat->thread != __builtin_thread_pointer()) /* or else program order is enough */
        barrier_heavy();
}

static void take_mutex(struct lock *lock)
{
    if (pthread_mutex_trylock(&lock->mutex) == 0)
        return;
    atomic_fetch_add(&lock->waiters, 1);
    pthread_mutex_lock(&lock->mutex);
    atomic_fetch_sub(&lock->waiters, 1);
}

/* With the mutex. */
static void await_owner(struct lock *lock)
{
    if (lock->biasable) {
        revoke_bias(lock);
        while (owner_is_inside(lock))
            sched_yield();
    }
    lock_note_holder(lock, __builtin_thread_pointer());
}

static void note_guest(struct lock *lock, bool has_guest)
{
    atomic_store_explicit(&lock->has_guest, has_guest, memory_order_relaxed);
}

void lock_enter_as_guest(struct lock *lock)
{
    take_mutex(lock);
    note_guest(lock, true);
    await_owner(lock);
}

/* Counts an entry. Null unless the caller is due the bias, and has or can get a seat. */
static struct lock_seat *earn_seat(struct lock *lock)
{
    void *self = __builtin_thread_pointer();
    if (lock->last_thread && lock->last_thread != self)
        lock->entries_to_bias = (unsigned)tuning.lock_bias_entries;
    lock->last_thread = self;
    if (lock->entries_to_bias > 0) {
        lock->entries_to_bias--;
        return NULL;
    }
    for (size_t i = LOCK_SEATS; i-- > 0;) { /* the last is beside the other words that it uses */
        struct lock_seat *seat = &lock->seats[i];
        if (!seat->thread)
            seat->thread = self;
        if (seat->thread == self)
            return seat;
    }
    return NULL;
}

/* With the mutex, which it lets go if the caller gets the bias. */
static void enter(struct lock *lock)
{
    await_owner(lock);
    if (!lock->biasable)
        return;
    struct lock_seat *seat = earn_seat(lock);
    atomic_store_explicit(&lock->owner, seat, memory_order_release);
    if (seat) {
        atomic_store_explicit(&seat->inside, true, memory_order_relaxed);
        atomic_store_explicit(&lock->bias, seat, memory_order_release);
        pthread_mutex_unlock(&lock->mutex);
    }
}

void lock_enter_slowly(struct lock *lock)
{
    take_mutex(lock);
    enter(lock);
}

bool lock_enter_unless_busy(struct lock *lock)
{
    if (atomic_load(&lock->waiters) > 0 || pthread_mutex_trylock(&lock->mutex) != 0) {
        if (!atomic_load_explicit(&lock->has_guest, memory_order_relaxed))
            return false;
        take_mutex(lock);
    }
    enter(lock);
    return true;
}

/* The caller's own program order makes the barrier needless. */
void lock_give_up_bias(struct lock *lock)
{
    atomic_store(&lock->bias, &lock->nobody);
}

bool lock_is_held_here(struct lock *lock)
{
    struct lock_seat *seat = atomic_load(&lock->owner);
    return seat && seat->thread == __builtin_thread_pointer() && atomic_load(&seat->inside);
}

bool lock_try_as_guest(struct lock *lock)
{
    if (owner_is_inside(lock) || atomic_load(&lock->waiters) > 0 ||
        pthread_mutex_trylock(&lock->mutex) != 0)
        return false;
    revoke_bias(lock);
    if (owner_is_inside(lock)) {
        pthread_mutex_unlock(&lock->mutex);
        return false;
    }
    note_guest(lock, true);
    lock_note_holder(lock, __builtin_thread_pointer());
    return true;
}

void lock_leave_as_guest(struct lock *lock)
{
    lock_assert_held(lock);
    note_guest(lock, false);
    lock_note_holder(lock, NULL);
    pthread_mutex_unlock(&lock->mutex);
}
