/* Endpoints and their operations, inside the engine. */
#pragma once

#include "engine/peer.h"

#include <stdlib.h>

struct endpoint {
    uint32_t id;
    bool saw_error; /* an operation has failed since this was cleared */
    bool is_closing;
    struct worker *worker;
    struct identity *identity;
    struct match_queue posted[2], unexpected[2]; /* untagged, tagged */
    struct list claimed;                         /* messages */
    size_t min_multi_recv;
    unsigned rights;
    struct endpoint_hooks hooks;
    void *owner;
};

/* `id` comes from a peer. */
static inline struct endpoint *endpoint_find(const struct peer *peer, uint32_t id)
{
    const struct worker *worker = peer->worker;
    size_t index = id & UINT16_MAX;
    struct endpoint *endpoint =
        index < worker->endpoint_count ? worker->endpoints[index].endpoint : NULL;
    return endpoint && endpoint->id == id && endpoint->identity == peer->identity ? endpoint : NULL;
}

/* All of closing but the freeing. */
void endpoint_abort(struct endpoint *endpoint);

/* Fails the receives that name a lost peer. */
void endpoint_fail_receives(struct endpoint *endpoint, struct peer *peer);

/* ---- service.c ---- */

int service_open(struct worker *worker, const struct address *name, uint32_t endpoint,
                 struct identity **opened);
void service_close(struct identity *identity);

/* ---- op.c ---- */

/* The engine's own flags, above those of `enum op_flag`. */
enum {
    OP_OWNS_BUFFER = 1 << 24,
    OP_OWNS_FRAME = 1 << 25,
    OP_IS_COUNTED = 1 << 26, /* among its peer's long operations */
    OP_NEEDS_CLEAN_UP = OP_OWNS_BUFFER | OP_OWNS_FRAME | OP_IS_COUNTED,
    OP_IS_LONG_ACCESS = 1 << 27,
    OP_IS_INTERNAL = 1 << 28, /* no front hears of its completion */
    OP_IS_TARGET = 1 << 29,   /* it carries out a peer's access to a region */
    OP_IS_MESSAGE = 1 << 30,  /* a send, which costs credit */
};

void op_clean_up(struct op *op, int error);

static ALWAYS_INLINE void op_complete(struct op *op, int error)
{
    if (unlikely(error || (op->flags & OP_NEEDS_CLEAN_UP)))
        op_clean_up(op, error);
    op->complete(op);
}

/* Points the operation at a copy of its buffer, which completion frees. */
bool op_copy_buffer(struct op *op);

/* A copy that belongs to no endpoint, and that completion frees. It takes over a queued request. */
struct op *op_orphan(struct op *op, struct worker *worker);
