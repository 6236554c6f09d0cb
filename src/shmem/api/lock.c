/* Locks, as the queue of Mellor-Crummey and Scott: first come, first served, and each waiting PE
 * watches only its own memory. A PE appears in a lock as its number plus one, so zeroes are free.
 */
#include "base/map.h"
#include "shmem/export.h"
#include "shmem/memory.h"
#include "shmem/net.h"

struct __attribute__((may_alias)) queue_lock {
    uint32_t tail;  /* on the lock's home PE only: the last in the queue */
    uint32_t state; /* HELD, and above that bit the PE that waits behind this one */
};

enum { HELD = 1, SUCCESSOR_SHIFT = 1, SMALLEST_PAGE = 4 * KIB };

_Static_assert(sizeof(struct queue_lock) == sizeof(long), "a lock is a long");

static struct queue_lock *checked(const char *routine, long *lock)
{
    require_symmetric(routine, "lock", lock, sizeof *lock);
    if ((uintptr_t)lock % sizeof *lock != 0)
        fatal(routine, "lock (%p) is not aligned to its %zu bytes", (void *)lock, sizeof *lock);
    return (struct queue_lock *)lock;
}

/* Locks spread over the PEs by their place within a page, which is the same on all of them. */
static uint32_t update_tail(const char *routine, struct queue_lock *lock, enum atomic_op op,
                            uint32_t value, uint32_t expected)
{
    int home = (int)(hash_u64((uintptr_t)lock % SMALLEST_PAGE) % (unsigned)job.count);
    uint32_t old;
    atomic_bytes(routine, &lock->tail, (struct amo){op, sizeof old, value, expected}, &old, home,
                 BLOCKING);
    return old;
}

/* A notification leaves at once, and is as wide as the whole lock. */
static void add_to_state(struct queue_lock *lock, uint32_t bits, uint32_t queued)
{
    struct amo sum = {.op = ATOMIC_SUM, .size = sizeof *lock};
    memcpy(&sum.operand, &(struct queue_lock){.state = bits}, sizeof *lock);
    notify(NULL, NULL, 0, (uint64_t *)lock, sum, (int)queued - 1);
}

static uint32_t state_of(const struct queue_lock *lock)
{
    return __atomic_load_n(&lock->state, __ATOMIC_ACQUIRE);
}

static uint32_t myself(void)
{
    return (uint32_t)job.me + 1;
}

struct place_in_queue {
    const struct queue_lock *lock;
    uint32_t ahead;
};

static void describe_queue(const void *subject, struct status *status)
{
    const struct place_in_queue *place = subject;
    struct status_item item =
        item_for_peer(ITEM_LOCK, place->ahead ? net.pes[place->ahead - 1].remote.peer : NULL);
    item.scope = (uintptr_t)place->lock;
    item.root = OTHER_RANK;
    status_await(status, item);
}

static NOINLINE void await_turn(struct place_in_queue place)
{
    struct blocked_call call;
    blocked_call_begin(&call, describe_queue, &place);
    for (unsigned spins = 0; !(state_of(place.lock) & HELD);)
        wait_a_little(&spins);
    blocked_call_end(&call);
}

ROUTINE(void, shmem_set_lock, long *lock)
{
    struct queue_lock *queue = checked(THIS_ROUTINE, lock);
    bool is_mine = state_of(queue) != 0;
    uint32_t ahead = update_tail(THIS_ROUTINE, queue, ATOMIC_WRITE, myself(), 0);
    if (is_mine || ahead == myself() || ahead > (uint32_t)job.count)
        fatal(THIS_ROUTINE, "lock (%p) is already held by this PE, or did not start as 0",
              (void *)lock);
    if (ahead)
        add_to_state(queue, myself() << SUCCESSOR_SHIFT, ahead);
    else
        add_to_state(queue, HELD, myself());
    if (!(state_of(queue) & HELD))
        await_turn((struct place_in_queue){queue, ahead});
}

ROUTINE(int, shmem_test_lock, long *lock)
{
    struct queue_lock *queue = checked(THIS_ROUTINE, lock);
    if (update_tail(THIS_ROUTINE, queue, ATOMIC_CSWAP, myself(), 0) != 0) {
        make_progress(); /* the holder may need this core */
        return 1;
    }
    add_to_state(queue, HELD, myself());
    return 0;
}

ROUTINE(void, shmem_clear_lock, long *lock)
{
    struct queue_lock *queue = checked(THIS_ROUTINE, lock);
    if (!(state_of(queue) & HELD))
        fatal(THIS_ROUTINE, "lock (%p) is not held by this PE", (void *)lock);
    quiet(THIS_ROUTINE);
    /* If the tail has moved on, a PE is about to say that it is next. */
    if (state_of(queue) == HELD &&
        update_tail(THIS_ROUTINE, queue, ATOMIC_CSWAP, 0, myself()) != myself())
        for (unsigned spins = 0; state_of(queue) == HELD;)
            wait_a_little(&spins);
    uint32_t successor = __atomic_exchange_n(&queue->state, 0, __ATOMIC_ACQ_REL) >> SUCCESSOR_SHIFT;
    if (successor)
        add_to_state(queue, HELD, successor);
}
