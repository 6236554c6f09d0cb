/* Starting writes, reads and atomics. */
#include "engine/access.h"

#include "base/copy.h"
#include "engine/endpoint.h"
#include "engine/payload.h"

#include <errno.h>

_Static_assert((int)ATOMIC_BYTES_MAX <= (int)PAYLOAD_ASSURED, "an atomic is one frame");

static ALWAYS_INLINE struct frame request_frame(enum frame_type type, size_t size,
                                                const struct op *op)
{
    unsigned flags = (op->flags & OP_DATA) | (op->request.wants_answer ? FLAG_CONFIRM : 0) |
                     (op->flags & OP_SCATTERED ? FLAG_SCATTERED : 0);
    return (struct frame){.size = (uint32_t)size, .type = (uint8_t)type, .flags = (uint8_t)flags};
}

static ALWAYS_INLINE struct wire_access access_of(const struct op *op)
{
    return (struct wire_access){op->remote.endpoint, op->request.from, op->request.key,
                                op->request.address,
                                op->flags & (OP_DATA | OP_SCATTERED) ? op->data : 0};
}

static ALWAYS_INLINE void prepare(struct op *op, struct place place, size_t answer_size,
                                  bool (*transmit)(struct peer *, struct op *))
{
    op->request.from = op->endpoint->id;
    op->request.key = place.key;
    op->request.address = place.address;
    op->request.wants_answer = !(op->flags & OP_UNANSWERED);
    op->request.answer_size = answer_size;
    op->request.transmit = transmit;
    if (op->buffer.size > ORDERED_ACCESS_MAX)
        op->flags |= OP_IS_LONG_ACCESS;
}

/* ---- Writes and reads ---- */

static ALWAYS_INLINE bool transmit_short_write(struct peer *peer, struct op *op)
{
    size_t size = op->buffer.size;
    struct wire_access *body = channel_reserve(peer->channel, sizeof *body + size);
    if (unlikely(!body))
        return false;
    buffer_read(&op->buffer, 0, body + 1, size);
    *body = access_of(op);
    struct frame frame = request_frame(FRAME_WRITE, sizeof *body + size, op);
    frame.flags |= (uint8_t)(peer_take_confirmations(peer) << CONFIRMATIONS_SHIFT);
    channel_commit(peer->channel, frame);
    if (op->request.wants_answer)
        peer_await_answer(peer, op);
    else
        op_complete(op, 0);
    return true;
}

static bool send_write_rts(struct peer *peer, struct op *op)
{
    struct wire_write_rts *body = channel_reserve(peer->channel, sizeof *body);
    if (!body)
        return false;
    body->access = access_of(op);
    peer_count_long(peer, op);
    if (rendezvous_start(peer, op, &body->rts))
        channel_commit(peer->channel, request_frame(FRAME_WRITE_RTS, sizeof *body, op));
    return true;
}

static bool transmit_write(struct peer *peer, struct op *op)
{
    if (op->request.sent > 0)
        return eager_send_rest(peer, op);
    bool may_be_eager =
        (op->flags & OP_UNANSWERED) && !rendezvous_is_quicker(peer, op->buffer.size);
    if ((op->flags & OP_IS_LONG_ACCESS) && op->endpoint && !may_be_eager)
        return send_write_rts(peer, op);
    struct wire_span span = {access_of(op), op->buffer.size};
    return channel_send_part(peer->channel, request_frame(FRAME_WRITE_FIRST, sizeof span, op),
                             &span, &op->buffer, &op->request.sent, span.size) &&
           eager_send_rest(peer, op);
}

static bool transmit_whole_write(struct peer *peer, struct op *op)
{
    return transmit_short_write(peer, op);
}

ALWAYS_INLINE void write_start(struct op *op, struct place place)
{
    struct peer *peer = op->remote.peer;
    bool is_short = op->buffer.size <= INJECT_MAX;
    peer_count_sent(peer, op->buffer.size);
    prepare(op, place, 0, is_short ? transmit_whole_write : transmit_write);
    if (likely(is_short && peer_is_ready_for(peer, op) && transmit_short_write(peer, op)))
        channel_push(peer->channel);
    else
        peer_submit(peer, op);
}

static bool transmit_read(struct peer *peer, struct op *op)
{
    struct wire_span *body = channel_reserve(peer->channel, sizeof *body);
    if (!body)
        return false;
    *body = (struct wire_span){access_of(op), op->buffer.size};
    channel_commit(peer->channel, request_frame(FRAME_READ, sizeof *body, op));
    if (op->flags & OP_IS_LONG_ACCESS)
        peer_count_long(peer, op);
    peer_await_answer(peer, op);
    return true;
}

void read_start(struct op *op, struct place place)
{
    op->flags &= ~(uint32_t)(OP_COPY | OP_DATA);
    prepare(op, place, op->buffer.size, transmit_read);
    peer_count_fetched(op->remote.peer, op->buffer.size);
    peer_submit(op->remote.peer, op);
}

ALWAYS_INLINE bool write_unanswered(struct endpoint *endpoint, struct remote to, struct place place,
                                    const void *bytes, size_t size)
{
    struct channel *channel = to.peer->ready;
    struct wire_access *body = channel ? channel_reserve(channel, sizeof *body + size) : NULL;
    if (unlikely(!body))
        return false;
    copy_short(body + 1, bytes, size);
    *body = (struct wire_access){to.endpoint, endpoint->id, place.key, place.address, 0};
    channel_commit(channel, (struct frame){(uint32_t)(sizeof *body + size), FRAME_WRITE, 0, 0});
    channel_push(channel);
    peer_count_sent(to.peer, size);
    return true;
}

/* ---- Atomics ---- */

static size_t operand_bytes(const struct atomic_call *call)
{
    return call->count * atomic_type_size(call->type) *
           ((size_t)atomic_has_operand(call->op) + atomic_compares(call->op));
}

static ALWAYS_INLINE void describe_atomic(struct wire_atomic *body, const struct op *op,
                                          const struct atomic_call *call)
{
    size_t size = call->count * atomic_type_size(call->type);
    if (atomic_has_operand(call->op))
        buffer_read(call->operands, 0, body + 1, size);
    if (atomic_compares(call->op))
        buffer_read(call->compares, 0, (char *)(body + 1) + size, size);
    *body = (struct wire_atomic){access_of(op), (uint8_t)call->op, (uint8_t)call->type,
                                 op->request.answer_size > 0, (uint32_t)call->count};
}

static ALWAYS_INLINE void commit_atomic(struct peer *peer, struct op *op, size_t size)
{
    channel_commit(peer->channel, request_frame(FRAME_ATOMIC, size, op));
    peer_await_answer(peer, op);
}

static bool transmit_atomic(struct peer *peer, struct op *op)
{
    struct wire_atomic *body = channel_reserve(peer->channel, op->request.frame_size);
    if (!body)
        return false;
    memcpy(body, op->request.frame, op->request.frame_size);
    body->access.to = op->remote.endpoint; /* a look-up may have changed it */
    commit_atomic(peer, op, op->request.frame_size);
    return true;
}

static NOINLINE void queue_atomic(struct op *op, const struct atomic_call *call, size_t size)
{
    if (!(op->request.frame = malloc(size))) {
        op_complete(op, ENOMEM);
        return;
    }
    describe_atomic(op->request.frame, op, call);
    op->request.frame_size = (uint32_t)size;
    op->flags |= OP_OWNS_FRAME;
    peer_submit(op->remote.peer, op);
}

void atomic_start(struct op *op, struct place place, const struct atomic_call *call)
{
    struct peer *peer = op->remote.peer;
    size_t size = sizeof(struct wire_atomic) + operand_bytes(call);
    op->flags &= ~(uint32_t)OP_COPY;
    prepare(op, place, op->buffer.size, transmit_atomic);
    peer_count_sent(peer, size - sizeof(struct wire_atomic));
    struct wire_atomic *body =
        peer_is_ready_for(peer, op) ? channel_reserve(peer->channel, size) : NULL;
    if (unlikely(!body)) {
        queue_atomic(op, call, size);
        return;
    }
    describe_atomic(body, op, call);
    commit_atomic(peer, op, size);
    channel_push(peer->channel);
}

ALWAYS_INLINE bool atomic_unanswered(struct endpoint *endpoint, struct remote to,
                                     struct place place, enum atomic_op op, enum atomic_type type,
                                     size_t count, const void *operands)
{
    struct channel *channel = to.peer->ready;
    size_t size = count * atomic_type_size(type);
    struct wire_atomic *body = channel ? channel_reserve(channel, sizeof *body + size) : NULL;
    if (unlikely(!body))
        return false;
    copy_short(body + 1, operands, size);
    *body = (struct wire_atomic){{to.endpoint, endpoint->id, place.key, place.address, 0},
                                 (uint8_t)op,
                                 (uint8_t)type,
                                 false,
                                 (uint32_t)count};
    channel_commit(channel, (struct frame){(uint32_t)(sizeof *body + size), FRAME_ATOMIC, 0, 0});
    channel_push(channel);
    peer_count_sent(to.peer, size);
    return true;
}

/* ---- Flushing ---- */

/* Long accesses end outside the ordered stream, so it must not pass them. */
static bool transmit_flush(struct peer *peer, struct op *op)
{
    if (peer->long_accesses > 0 || !channel_reserve(peer->channel, 0))
        return false;
    channel_commit(peer->channel, (struct frame){.type = FRAME_FLUSH});
    peer_await_answer(peer, op);
    return true;
}

void flush_start(struct op *op)
{
    buffer_set(&op->buffer, NULL, 0);
    prepare(op, (struct place){0}, 0, transmit_flush);
    peer_submit(op->remote.peer, op);
}
