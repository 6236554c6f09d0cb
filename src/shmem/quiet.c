/* Fence and quiet: flushing the PEs that are dirty. */
#include "engine/access.h"
#include "shmem/memory.h"
#include "shmem/net.h"

struct flush {
    struct op op;
    struct pe *pe;
    uint64_t sent; /* to that PE before it */
};
_Static_assert(sizeof(struct flush) <= OP_ROOM, "it comes from op_new()");

/* A PE stays dirty until then, so that another thread's quiet does not pass it by. */
static void on_flushed(struct op *op)
{
    const struct flush *flush = CONTAINER_OF(op, struct flush, op);
    if (flush->pe->sent == flush->sent)
        list_detach(&flush->pe->dirty_link);
    atomic_store_explicit(&net.is_dirty, !list_empty(&net.dirty), memory_order_release);
    net_op_done(op);
}

static void flush(const char *routine, int pe, size_t *unfinished)
{
    struct op *op = net_new_op(routine, pe, 0, unfinished);
    op->complete = on_flushed;
    struct flush *flush = CONTAINER_OF(op, struct flush, op);
    flush->pe = &net.pes[pe];
    flush->sent = flush->pe->sent;
    flush_start(op);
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
    net_wait_until_at_most(&unfinished, 0);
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
    net_wait_until_at_most(&unfinished, 0);
    worker_unlock(net.worker);
    barrier_full();
}
