/* Puts, gets and atomics on symmetric memory that is not mapped here: other hosts' heaps, and all
 * static data. */
#include "shmem/memory.h"
#include "shmem/net.h"
#include "shmem/segments.h"

#include "base/tuning.h"

/* ---- Starting operations ---- */

static ALWAYS_INLINE void mark_dirty(int pe)
{
    net.pes[pe].sent++;
    list_append_once(&net.dirty, &net.pes[pe].dirty_link);
    atomic_store_explicit(&net.is_dirty, true, memory_order_relaxed);
}

/* A PE that only sends must still read acknowledgements, and serve others. */
static ALWAYS_INLINE void pace(void)
{
    if (unlikely(++net.sends >= tuning.unanswered_ops_per_poll)) {
        net.sends = 0;
        worker_progress(net.worker);
    }
    if (unlikely(net.under_way > tuning.queued_ops_max))
        net_wait_until_at_most(&net.under_way, tuning.queued_ops_max / 2);
}

/* With `ordered`, nothing later overtakes it. */
static ALWAYS_INLINE void start_write(const char *routine, struct place place, const void *source,
                                      size_t size, int pe, size_t *unfinished, uint32_t ordered)
{
    if (likely(size <= INJECT_MAX &&
               write_unanswered(net.endpoint, net.pes[pe].remote, place, source, size)))
        return;
    struct op *op = size <= ORDERED_ACCESS_MAX ? net_new_op(routine, pe, OP_COPY, NULL)
                                               : net_new_op(routine, pe, ordered, unfinished);
    buffer_set(&op->buffer, source, size);
    write_start(op, place);
}

static ALWAYS_INLINE void start_atomic(const char *routine, struct place place, struct amo amo,
                                       void *old_value, int pe, size_t *unfinished)
{
    enum atomic_type type = amo.size == sizeof(uint64_t) ? TYPE_UINT64 : TYPE_UINT32;
    struct remote to = net.pes[pe].remote;
    /* A constant type makes the operand's copy one store. */
    if (!old_value && amo.op != ATOMIC_READ && amo.op != ATOMIC_CSWAP &&
        likely(
            type == TYPE_UINT64
                ? atomic_unanswered(net.endpoint, to, place, amo.op, TYPE_UINT64, 1, &amo.operand)
                : atomic_unanswered(net.endpoint, to, place, amo.op, TYPE_UINT32, 1, &amo.operand)))
        return;
    struct buffer operand;
    struct buffer compare;
    struct op *op = net_new_op(routine, pe, 0, unfinished);
    buffer_set(&operand, &amo.operand, amo.size);
    buffer_set(&compare, &amo.compare, amo.size);
    buffer_set(&op->buffer, old_value, old_value ? amo.size : 0);
    atomic_start(op, place, &(struct atomic_call){amo.op, type, 1, &operand, &compare});
}

static ALWAYS_INLINE struct place locate_word(const char *routine, const char *argument,
                                              const void *address, struct amo amo)
{
    unsigned rights = amo.op == ATOMIC_READ ? ACCESS_READ : ACCESS_WRITE;
    struct place place = locate(routine, argument, address, amo.size, rights);
    if (unlikely((uintptr_t)address & (amo.size - 1)))
        fatal(routine, "%s (%p) is not aligned to its %zu bytes", argument, address, amo.size);
    return place;
}

/* ---- Puts, gets and atomics ---- */

void remote_put(const char *routine, void *dest, const void *source, size_t size, int pe,
                enum completion completion)
{
    check_pe(routine, pe);
    if (unlikely(size == 0))
        return;
    struct place place = locate(routine, "dest", dest, size, ACCESS_WRITE);
    if (unlikely(pe == job.me)) {
        memmove(dest, source, size);
        return;
    }
    size_t unfinished = 0;
    worker_lock(net.worker);
    mark_dirty(pe);
    start_write(routine, place, source, size, pe,
                completion == BLOCKING ? &unfinished : &net.long_writes, 0);
    net_wait_until_at_most(&unfinished, 0);
    pace();
    worker_unlock(net.worker);
}

void remote_get(const char *routine, void *dest, const void *source, size_t size, int pe,
                enum completion completion)
{
    check_pe(routine, pe);
    if (size == 0)
        return;
    struct place place = locate(routine, "source", source, size, ACCESS_READ);
    if (pe == job.me) {
        memmove(dest, source, size);
        return;
    }
    size_t unfinished = 0;
    worker_lock(net.worker);
    if (completion == DEFERRED)
        mark_dirty(pe);
    struct op *op = net_new_op(routine, pe, 0, completion == BLOCKING ? &unfinished : NULL);
    buffer_set(&op->buffer, dest, size);
    read_start(op, place);
    net_wait_until_at_most(&unfinished, 0);
    pace();
    worker_unlock(net.worker);
}

void remote_atomic(const char *routine, void *dest, struct amo amo, void *old_value, int pe,
                   enum completion completion)
{
    check_pe(routine, pe);
    struct place place = locate_word(routine, amo.op == ATOMIC_READ ? "source" : "dest", dest, amo);
    if (unlikely(pe == job.me)) {
        uint64_t old = apply_amo(dest, amo);
        if (old_value) {
            memcpy(old_value, &old, amo.size);
            make_progress(); /* it may be polling a variable that only the engine can change */
        }
        return;
    }
    size_t unfinished = 0;
    bool waits = old_value && completion == BLOCKING;
    worker_lock(net.worker);
    if (!waits)
        mark_dirty(pe);
    start_atomic(routine, place, amo, old_value, pe, waits ? &unfinished : NULL);
    net_wait_until_at_most(&unfinished, 0);
    pace();
    worker_unlock(net.worker);
}

/* ---- Signals ---- */

struct signalled_put {
    void *dest;
    const void *source;
    size_t size;
    uint64_t *signal_address;
    struct amo signal;
};

/* If the data goes through the engine, so does the signal, even to a mapped word. */
static NOINLINE void signal_remotely(const char *routine, struct signalled_put put, int pe,
                                     enum completion completion, bool leaves_dirty)
{
    check_pe(routine, pe);
    struct place word = locate_word(routine, "sig_addr", put.signal_address, put.signal);
    struct place place =
        put.size > 0 ? locate(routine, "dest", put.dest, put.size, ACCESS_WRITE) : word;
    if (pe == job.me) {
        if (put.size > 0)
            memmove(put.dest, put.source, put.size);
        apply_amo(put.signal_address, put.signal);
        return;
    }
    size_t unfinished = 0;
    worker_lock(net.worker);
    if (leaves_dirty)
        mark_dirty(pe);
    if (put.size > 0) {
        remote_gather(net.pes[pe].remote);
        start_write(routine, place, put.source, put.size, pe,
                    completion == BLOCKING ? &unfinished : &net.long_writes, OP_ORDERED);
    }
    start_atomic(routine, word, put.signal, NULL, pe, NULL);
    if (put.size > 0 || !leaves_dirty)
        remote_release(net.pes[pe].remote, !leaves_dirty);
    net_wait_until_at_most(&unfinished, 0);
    pace();
    worker_unlock(net.worker);
}

static ALWAYS_INLINE bool signal_directly(struct signalled_put put, int pe)
{
    void *data = in_mapped_heap(put.dest, put.size, pe);
    uint64_t *word = in_mapped_heap(put.signal_address, sizeof *word, pe);
    if (!word || (uintptr_t)word % sizeof *word != 0 || (!data && put.size > 0))
        return false;
    if (put.size > 0)
        memmove(data, put.source, put.size);
    if (put.signal.op == ATOMIC_WRITE)
        __atomic_store_n(word, put.signal.operand, __ATOMIC_RELEASE);
    else
        __atomic_fetch_add(word, put.signal.operand, __ATOMIC_RELEASE);
    return true;
}

void put_with_signal(const char *routine, void *dest, const void *source, size_t size,
                     uint64_t *signal_address, struct amo signal, int pe,
                     enum completion completion)
{
    struct signalled_put put = {dest, source, size, signal_address, signal};
    if (!signal_directly(put, pe))
        signal_remotely(routine, put, pe, completion, true);
}

void notify(void *dest, const void *source, size_t size, uint64_t *signal_address,
            struct amo signal, int pe)
{
    struct signalled_put put = {dest, source, size, signal_address, signal};
    if (!signal_directly(put, pe))
        signal_remotely("a collective", put, pe, BLOCKING, false);
}
