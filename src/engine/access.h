/* Remote memory, as the fronts see it: regions, writes, reads and atomics. The rules of engine.h
 * apply. Operations complete when the target has carried them out, or with ENOKEY, ERANGE or EACCES
 * for a wrong key, range or right; a refused one has touched nothing.
 *
 * Atomics, and reads and writes of up to ORDERED_ACCESS_MAX, take effect in the order of their
 * calls, with each other and with later messages. See OP_AFTER_SENDS for earlier messages, and
 * OP_ORDERED for longer operations. */
#pragma once

#include "engine/engine.h"
#include "engine/guard.h"

enum { ORDERED_ACCESS_MAX = 32 * KIB };

/* The front owns it. Regions belong to the worker, and are reached through any of its endpoints. */
struct region {
    uint64_t key;
    uint64_t base; /* the address by which initiators name its first byte */
    struct buffer memory;
    unsigned rights;     /* of `enum access_right` */
    struct guard *guard; /* or null; it needs memory in one piece, and gives the region a lock */

    /* Null, or whether a range of a sparse region exists. Raise `version` when one stops to. */
    bool (*admits)(const struct region *region, uint64_t address, uint64_t size);
    uint64_t version;

    /* The engine's own. */
    size_t holds;
    struct list waiting_claims;
};

static ALWAYS_INLINE bool region_contains(const struct region *region, uint64_t address,
                                          uint64_t size)
{
    uint64_t offset = address - region->base;
    return address >= region->base && offset <= region->memory.size &&
           size <= region->memory.size - offset &&
           (likely(!region->admits) || size == 0 || region->admits(region, address, size));
}

/* Returns 0, -EEXIST for a key in use, or -ENOMEM. */
int region_add(struct worker *worker, struct region *region);

/* Fails the transfers that are under way: nothing touches the memory afterwards. */
void region_remove(struct worker *worker, struct region *region);

/* What `endpoint_hooks.accessed` learns, after the last byte has moved. */
struct access_event {
    struct region *region;
    struct remote initiator;
    uint64_t source; /* as address_source() gives it */
    size_t size;
    uint64_t data;
    bool has_data;
    bool is_atomic;
    bool fetches; /* a read, or a fetching or comparing atomic */
    bool changes; /* a write, or any atomic but ATOMIC_READ */
};

/* A place in a peer's region. */
struct place {
    uint64_t key, address;
};

/* Of `op`, these use the buffer, `remote`, and the flags OP_COPY (writes), OP_DATA with `data`
 * (writes and atomics), OP_UNANSWERED (writes), OP_SCATTERED, OP_FENCE, OP_ORDERED and
 * OP_AFTER_SENDS. */
void write_start(struct op *op, struct place place);
void read_start(struct op *op, struct place place);

/* Must be valid, and within ATOMIC_BYTES_MAX. Its buffers are free again when the call returns. */
struct atomic_call {
    enum atomic_op op;
    enum atomic_type type;
    size_t count;
    const struct buffer *operands, *compares; /* of `count` elements, or null if not needed */
};

/* The old values go to the buffer of `op`, which holds either `count` elements or nothing. */
void atomic_start(struct op *op, struct place place, const struct atomic_call *call);

/* Completes once all earlier accesses to that peer have taken effect. Uses only `remote`. */
void flush_start(struct op *op);

/* For a front that checks places itself: no operation, no answer, and at most INJECT_MAX bytes or
 * ATOMIC_BYTES_MAX. They return false, having done nothing, where the forms above must queue it. */
bool write_unanswered(struct endpoint *endpoint, struct remote to, struct place place,
                      const void *bytes, size_t size);
bool atomic_unanswered(struct endpoint *endpoint, struct remote to, struct place place,
                       enum atomic_op op, enum atomic_type type, size_t count,
                       const void *operands);

/* ---- Scattered targets ---- */

enum { LAYOUT_NODES_MAX = INT32_MAX / sizeof(struct typemap_node) };

/* Describes the target of the accesses with OP_SCATTERED that follow, whose place is its base. The
 * nodes are free again on return. Returns its number, or 0 if memory has run out. */
uint64_t layout_send(struct endpoint *endpoint, struct remote to, const struct typemap_node *nodes,
                     size_t count);

/* False once another has been sent to that peer. */
bool layout_is_current(struct remote to, uint64_t number);

/* ---- The lock of a region with a guard ---- */

/* These go on the wire. */
enum lock_action {
    /* They complete when the lock is held, and accesses may follow them without waiting for that.
     * EAGAIN means that it is held now but was not at once: those accesses are then all refused,
     * with EAGAIN too, until LOCK_RESUME. ECONNRESET means that the target or a holder is lost. */
    LOCK_TAKE_SHARED,
    LOCK_TAKE_EXCLUSIVE,

    /* These complete once they are sent. */
    LOCK_RESUME,
    LOCK_OVERTAKE, /* a shared request may now pass a waiting writer */
    LOCK_RELEASE,  /* also after a failure */
    LOCK_RECHECK,  /* asks for region_grant_locks() */
};

/* Uses only `remote`. A process has at most one claim on each lock. */
void lock_start(struct op *op, uint64_t key, enum lock_action action);

/* Must follow a release of the lock by any process, if its guard has `proxies`. */
void region_grant_locks(struct region *region);
