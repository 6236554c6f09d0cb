/* Remote memory, as the fronts see it: regions, writes, reads and atomics. The rules of engine.h
 * apply. Operations complete when the target has carried them out, or with ENOKEY, ERANGE or EACCES
 * for a wrong key, range or right; a refused one has touched nothing.
 *
 * Atomics, and reads and writes of up to ORDERED_ACCESS_MAX, take effect in the order of their
 * calls, with each other and with later messages. See OP_AFTER_SENDS for earlier messages, and
 * OP_ORDERED for longer operations. */
#pragma once

#include "engine/engine.h"
#include "proto/atomics.h"

enum {
    ORDERED_ACCESS_MAX = 32 * KIB,
    ATOMIC_BYTES_MAX = 4 * KIB, /* of operands and values to compare together, or of results */
};

/* The front owns it. Regions belong to the worker, and are reached through any of its endpoints. */
struct region {
    uint64_t key;
    uint64_t base; /* the address by which initiators name its first byte */
    struct buffer memory;
    unsigned rights; /* of `enum access_right` */
    size_t holds;    /* the engine's own */
};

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
 * (writes and atomics), OP_FENCE, OP_ORDERED and OP_AFTER_SENDS. */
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
 * one element. They return false, having done nothing, where the forms above must queue it. */
bool write_unanswered(struct endpoint *endpoint, struct remote to, struct place place,
                      const void *bytes, size_t size);
bool atomic_unanswered(struct endpoint *endpoint, struct remote to, struct place place,
                       enum atomic_op op, enum atomic_type type, const void *operand);
