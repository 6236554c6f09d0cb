/* Symmetric memory that is not mapped here: other hosts' heaps, and all static data.
 *
 * Small puts and atomics ask for no answer. A PE that has been sent anything is marked dirty, and
 * quiet flushes the dirty ones. Contexts share all of this, so a quiet may complete more than it
 * must. The worker's lock covers it. */
#include "shmem/remote.h"

#include "shmem/memory.h"
#include "shmem/segments.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    UNDER_WAY_MAX = 1024, /* operations, beyond which a PE that only sends stops for a poll */
    LAUNCHER_SECONDS = 10,
    SENDS_PER_POLL = 4096,
    SPINS_PER_POLL = 64, /* where a poll serves only static data */
};

struct pe {
    struct remote remote;
    uint64_t sent; /* counts what has made it dirty */
    struct list dirty_link;
};

static struct {
    struct worker *worker;
    struct endpoint *endpoint;
    struct pe *pes;
    struct list dirty;
    atomic_bool is_dirty; /* the list is not empty; read without the lock */
    size_t under_way, long_writes;
    unsigned sends;
    bool expects_departures;
} net;

/* ---- Starting and finishing ---- */

static int number_of(const struct peer *peer)
{
    int pe = 0;
    while (pe < job.count && net.pes[pe].remote.peer != peer)
        pe++;
    return pe;
}

static void on_lost_peer(void *owner, const struct peer *peer, int error)
{
    (void)owner;
    if (!net.expects_departures && number_of(peer) < job.count)
        fatal("OpenSHMEM", "PE %d is lost: %s", number_of(peer), error_text(error));
}

/* The launcher is about to end this process. Keeping the lock meanwhile stops it from going on
 * with operations that fail, or reporting the others' deaths. */
static void on_global_exit(struct op *op)
{
    if (op->error || net.expects_departures)
        return;
    flush_last_output();
    sleep(LAUNCHER_SECONDS);
    _exit((int)op->data);
}

static void await_global_exit(void)
{
    static struct op notice;
    notice = (struct op){.complete = on_global_exit};
    op_init(&notice, net.endpoint, 0);
    buffer_set(&notice.buffer, NULL, 0);
    recv_start(&notice);
}

void remote_announce_exit(int status)
{
    struct envelope notice = {.data = (uint64_t)status, .flags = OP_DATA};
    if (!worker_lock_for_exit(net.worker))
        return;
    net.expects_departures = true;
    for (int pe = 0; pe < job.count; pe++)
        if (pe != job.me)
            send_inject(net.endpoint, net.pes[pe].remote, notice, "", 0);
    worker_unlock_for_control(net.worker);
    workers_exit(EXIT_IN_GOOD_ORDER);
}

struct address remote_start(const char *routine, const struct settings *settings)
{
    static const struct endpoint_hooks hooks = {.lost_peer = on_lost_peer};
    struct endpoint_config config = {.hooks = &hooks, .rights = ACCESS_READ | ACCESS_WRITE};
    bool is_concurrent = job.thread_level == THREAD_LEVEL_MULTIPLE;
    memset(&net, 0, sizeof net);
    list_init(&net.dirty);
    net.pes = calloc((size_t)job.count, sizeof *net.pes);
    int status = net.pes
                     ? worker_open(settings, is_concurrent ? WORKER_CONCURRENT : WORKER_SERIALISED,
                                   &net.worker)
                     : -ENOMEM;
    if (status < 0)
        fatal(routine, "cannot start weft: %s", error_text(-status));
    worker_lock(net.worker);
    if ((status = endpoint_open(net.worker, &config, &net.endpoint)) < 0)
        fatal(routine, "cannot start weft: %s", error_text(-status));
    segments_register(routine, net.worker);
    await_global_exit();
    struct address address = endpoint_address(net.endpoint);
    worker_unlock(net.worker);
    return address;
}

void remote_meet(const char *routine, int pe, const struct address *address)
{
    if (address_check(address) < 0)
        fatal(routine, "PE %d runs a weft with another wire version", pe);
    worker_lock(net.worker);
    list_init(&net.pes[pe].dirty_link);
    if (remote_open(net.endpoint, address, &net.pes[pe].remote) < 0)
        out_of_memory(routine);
    worker_unlock(net.worker);
}

void remote_finish(void)
{
    worker_lock(net.worker);
    net.expects_departures = true;
    endpoint_close(net.endpoint);
    worker_unlock(net.worker);
    worker_close(net.worker);
    free(net.pes);
}

/* ---- Waiting ---- */

void make_progress(void)
{
    worker_lock(net.worker);
    bool worked = worker_progress(net.worker);
    worker_unlock(net.worker);
    if (!worked)
        worker_relax(net.worker);
}

void wait_a_little(unsigned *spins)
{
    if (!job.is_one_domain || ++*spins % SPINS_PER_POLL == 0 || worker_is_crowded(net.worker))
        make_progress();
}

/* With the lock, which it lets go of between polls. */
static void wait_until_at_most(const size_t *count, size_t limit)
{
    while (*count > limit) {
        bool worked = worker_progress(net.worker);
        worker_unlock(net.worker);
        if (!worked)
            worker_relax(net.worker);
        worker_lock(net.worker);
    }
}

/* ---- Operations ---- */

/* `owner` is the routine's name, and `context` a count that the operation is part of, or null. */
static void on_done(struct op *op)
{
    if (op->error && !net.expects_departures)
        fatal(op->owner, "PE %d did not carry it out: %s", number_of(op->remote.peer),
              error_text(op->error));
    if (op->context)
        --*(size_t *)op->context;
    net.under_way--;
    op_free(op);
}

static struct op *new_op(const char *routine, int pe, uint32_t flags, size_t *count)
{
    struct op *op = op_new(net.endpoint, flags);
    if (!op)
        out_of_memory(routine);
    op->remote = net.pes[pe].remote;
    op->complete = on_done;
    op->owner = (void *)routine;
    op->context = count;
    if (count)
        ++*count;
    net.under_way++;
    return op;
}

static ALWAYS_INLINE void mark_dirty(int pe)
{
    net.pes[pe].sent++;
    list_append_once(&net.dirty, &net.pes[pe].dirty_link);
    atomic_store_explicit(&net.is_dirty, true, memory_order_relaxed);
}

/* A PE that only sends must still read acknowledgements, and serve others. */
static ALWAYS_INLINE void pace(void)
{
    if (unlikely(++net.sends % SENDS_PER_POLL == 0))
        worker_progress(net.worker);
    if (unlikely(net.under_way > UNDER_WAY_MAX))
        wait_until_at_most(&net.under_way, UNDER_WAY_MAX / 2);
}

/* With `ordered`, nothing later overtakes it. */
static ALWAYS_INLINE void start_write(const char *routine, struct place place, const void *source,
                                      size_t size, int pe, size_t *unfinished, uint32_t ordered)
{
    if (likely(size <= INJECT_MAX &&
               write_unanswered(net.endpoint, net.pes[pe].remote, place, source, size)))
        return;
    struct op *op = size <= ORDERED_ACCESS_MAX ? new_op(routine, pe, OP_COPY, NULL)
                                               : new_op(routine, pe, ordered, unfinished);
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
        likely(type == TYPE_UINT64
                   ? atomic_unanswered(net.endpoint, to, place, amo.op, TYPE_UINT64, &amo.operand)
                   : atomic_unanswered(net.endpoint, to, place, amo.op, TYPE_UINT32, &amo.operand)))
        return;
    struct buffer operand;
    struct buffer compare;
    struct op *op = new_op(routine, pe, 0, unfinished);
    buffer_set(&operand, &amo.operand, amo.size);
    buffer_set(&compare, &amo.compare, amo.size);
    buffer_set(&op->buffer, old_value, old_value ? amo.size : 0);
    atomic_start(op, place, &(struct atomic_call){amo.op, type, 1, &operand, &compare});
}

/* ---- Checks ---- */

static ALWAYS_INLINE void check_pe(const char *routine, int pe)
{
    require_init(routine);
    if (unlikely((unsigned)pe >= (unsigned)job.count))
        fatal(routine, "pe (%d) is out of range: the job has PEs 0 to %d", pe, job.count - 1);
}

static ALWAYS_INLINE struct place locate(const char *routine, const char *argument,
                                         const void *address, size_t size, unsigned rights)
{
    const struct region *segment = segment_of(address, size);
    if (unlikely(!segment && segment_of(address, 1)))
        fatal(routine, "%s (%p) with %zu bytes runs past the end of symmetric memory", argument,
              address, size);
    if (unlikely(!segment))
        fatal(routine,
              "%s (%p) is not symmetric: it is neither in the symmetric heap nor a global or "
              "static variable of the program",
              argument, address);
    if (unlikely(rights & ~segment->rights))
        fatal(routine, "%s (%p) is read-only", argument, address);
    return place_in(segment, address);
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

bool is_symmetric(const void *address, size_t size)
{
    return segment_of(address, size) != NULL;
}

void require_symmetric(const char *routine, const char *argument, const void *address, size_t size)
{
    require_init(routine);
    if (size > 0)
        locate(routine, argument, address, size, 0);
}

void *symmetric_pointer(const void *address, int pe)
{
    if (job.count > 0 && pe == job.me && is_symmetric(address, 1))
        return (void *)address;
    return in_mapped_heap(address, 1, pe);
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
    wait_until_at_most(&unfinished, 0);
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
    struct op *op = new_op(routine, pe, 0, completion == BLOCKING ? &unfinished : NULL);
    buffer_set(&op->buffer, dest, size);
    read_start(op, place);
    wait_until_at_most(&unfinished, 0);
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
    wait_until_at_most(&unfinished, 0);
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
    wait_until_at_most(&unfinished, 0);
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

/* ---- Ordering and completion ---- */

/* A PE stays dirty until then, so that another thread's quiet does not pass it by. */
static void on_flushed(struct op *op)
{
    struct pe *pe = &net.pes[op->front_flags];
    if (pe->sent == op->data)
        list_detach(&pe->dirty_link);
    atomic_store_explicit(&net.is_dirty, !list_empty(&net.dirty), memory_order_release);
    on_done(op);
}

static void flush(const char *routine, int pe, size_t *unfinished)
{
    struct op *op = new_op(routine, pe, 0, unfinished);
    op->complete = on_flushed;
    op->front_flags = (uint64_t)pe;
    op->data = net.pes[pe].sent;
    flush_start(op);
}

void remote_watch_neighbour(const char *routine)
{
    size_t unfinished = 0;
    worker_lock(net.worker);
    if (job.count > 1)
        flush(routine, (job.me + 1) % job.count, &unfinished);
    wait_until_at_most(&unfinished, 0);
    worker_unlock(net.worker);
}

static NOINLINE void flush_dirty(const char *routine, bool only_mapped)
{
    size_t unfinished = 0;
    worker_lock(net.worker);
    list_for_each_safe (link, &net.dirty) {
        int pe = (int)(CONTAINER_OF(link, struct pe, dirty_link) - net.pes);
        if (!only_mapped || job.heaps[pe] || net.long_writes > 0)
            flush(routine, pe, &unfinished);
    }
    wait_until_at_most(&unfinished, 0);
    worker_unlock(net.worker);
}

/* The engine keeps short operations in order. What could overtake one is a direct store to the same
 * PE, or anything at all if it is a long write. */
void fence(const char *routine)
{
    require_init(routine);
    if (atomic_load_explicit(&net.is_dirty, memory_order_acquire))
        flush_dirty(routine, true);
    atomic_thread_fence(memory_order_release);
}

void quiet(const char *routine)
{
    require_init(routine);
    if (atomic_load_explicit(&net.is_dirty, memory_order_acquire))
        flush_dirty(routine, false);
    barrier_full();
}

void quiet_pes(const char *routine, const int *pes, size_t count)
{
    size_t unfinished = 0;
    require_init(routine);
    worker_lock(net.worker);
    for (size_t i = 0; i < count; i++) {
        check_pe(routine, pes[i]);
        if (!list_empty(&net.pes[pes[i]].dirty_link))
            flush(routine, pes[i], &unfinished);
    }
    wait_until_at_most(&unfinished, 0);
    worker_unlock(net.worker);
    barrier_full();
}
