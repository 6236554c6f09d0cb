/* Sending messages: whole in one frame, eagerly in parts, or by rendezvous. */
#include "engine/endpoint.h"

#include "base/copy.h"
#include "engine/payload.h"

#include <errno.h>

enum {
    WAITS = OP_TRANSMIT | OP_DELIVER | OP_MATCH | OP_FENCE,
};

_Static_assert((int)INJECT_MAX <= (int)PAYLOAD_ASSURED, "an inject is one frame");
_Static_assert((int)OP_TAGGED == (int)FLAG_TAGGED && (int)OP_DATA == (int)FLAG_DATA,
               "these go on the wire as they are");

static ALWAYS_INLINE struct frame message_frame(enum frame_type type, size_t size, uint32_t flags)
{
    return (struct frame){.size = (uint32_t)size,
                          .type = (uint8_t)type,
                          .flags = (uint8_t)(flags & (FLAG_TAGGED | FLAG_DATA))};
}

static ALWAYS_INLINE struct wire_message header_of(const struct op *op)
{
    return (struct wire_message){op->remote.endpoint, op->request.from, op->match.entry.tag,
                                 op->flags & OP_DATA ? op->data : 0};
}

/* OP_TRANSMIT needs no answer from a channel that would deliver even if this process died. */
static bool needs_confirmation(const struct peer *peer, const struct op *op)
{
    return (op->flags & OP_DELIVER) ||
           ((op->flags & OP_TRANSMIT) && !channel_outlives_sender(peer->channel));
}

/* Once its endpoint has closed, nobody would wait for the receiver to take the payload. */
static bool can_use_rendezvous(const struct op *op)
{
    return op->buffer.size > INJECT_MAX && op->endpoint;
}

/* A long message needs only the price of an RTS. If it must go eagerly, it runs up a debt,
 * since its receiver might never grant so much at once. So does all that a closing worker has
 * accepted, which would otherwise be lost. */
bool send_is_funded(const struct peer *peer, const struct op *op)
{
    bool is_short = op->buffer.size <= INJECT_MAX && !(op->flags & OP_MATCH);
    return credit_covers(&peer->credit, is_short ? op->buffer.size : 0) || peer->identity->closing;
}

static bool prefers_rendezvous(const struct peer *peer, const struct op *op)
{
    size_t size = op->buffer.size;
    if (op->flags & OP_MATCH)
        return true;
    if (!can_use_rendezvous(op))
        return false;
    return rendezvous_is_quicker(peer, size);
}

static bool send_rts(struct peer *peer, struct op *op, uint8_t flags)
{
    struct wire_message_rts *body = channel_reserve(peer->channel, sizeof *body);
    if (!body)
        return false;
    struct frame frame = message_frame(FRAME_RTS, sizeof *body, op->flags);
    frame.flags |= flags | (op->flags & OP_MATCH ? FLAG_AWAIT_MATCH : 0);
    body->message = header_of(op);
    peer_count_long(peer, op);
    if (rendezvous_start(peer, op, &body->rts)) {
        channel_commit(peer->channel, frame);
        credit_spend(&peer->credit, 0);
        peer->worker->budget.destination = peer;
    }
    return true;
}

static bool send_eager(struct peer *peer, struct op *op)
{
    size_t size = op->buffer.size;
    struct wire_first first = {header_of(op), size};
    struct frame frame = size <= INJECT_MAX
                             ? message_frame(FRAME_MESSAGE, sizeof first.message, op->flags)
                             : message_frame(FRAME_FIRST, sizeof first, op->flags);
    op->request.wants_answer = needs_confirmation(peer, op);
    frame.flags |= op->request.wants_answer ? FLAG_CONFIRM : 0;
    if (!channel_send_part(peer->channel, frame, &first, &op->buffer, &op->request.sent, size))
        return false;
    credit_spend(&peer->credit, size);
    return eager_send_rest(peer, op);
}

static bool transmit_message(struct peer *peer, struct op *op)
{
    if (op->request.sent > 0)
        return eager_send_rest(peer, op);
    if (!send_is_funded(peer, op))
        return false;
    if (prefers_rendezvous(peer, op))
        return send_rts(peer, op, 0);
    bool lacks_credit = peer->credit.is_overdraft || !credit_covers(&peer->credit, op->buffer.size);
    return lacks_credit && can_use_rendezvous(op) ? send_rts(peer, op, FLAG_NO_CREDIT)
                                                  : send_eager(peer, op);
}

static NOINLINE int inject_slowly(struct endpoint *endpoint, struct remote to,
                                  struct envelope envelope, const void *bytes, size_t size)
{
    struct peer *peer = to.peer;
    if (peer->state == PEER_IDLE)
        peer_connect(peer);
    /* An MPI acknowledges a synchronous send with an empty message, although the sender may have
     * freed the request and finalized. */
    if (peer->state == PEER_GONE && size == 0 && peer->worker->is_launched)
        return 0;
    if (peer->state >= PEER_GONE)
        return -peer_report_error(peer);
    if (peer->request_count >= tuning.queued_ops_max)
        return -EAGAIN;
    struct op *op = op_new(endpoint, envelope.flags | OP_IS_MESSAGE);
    if (!op)
        return -ENOMEM;
    buffer_set(&op->buffer, bytes, size);
    if (!op_copy_buffer(op)) {
        op_free(op);
        return -ENOMEM;
    }
    op->endpoint = NULL; /* it is accepted, and goes even if the endpoint closes */
    op->request.from = endpoint->id;
    op->remote = to;
    op->match.entry.tag = envelope.tag;
    op->data = envelope.data;
    op->complete = op_free;
    op->request.transmit = transmit_message;
    op->request.answer_size = 0;
    peer_count_sent(peer, size);
    peer_submit(peer, op);
    if (progress_has_unsent(peer))
        progress_attend_to_queue(peer);
    return 0;
}

static ALWAYS_INLINE bool send_inline(struct channel *channel, struct wire_message header,
                                      uint32_t flags, const void *bytes, size_t size)
{
    struct wire_message *body = channel_reserve(channel, sizeof *body + size);
    if (unlikely(!body))
        return false;
    /* The first line is the one that the receiver is polling: write it last, in one go. */
    copy_short(body + 1, bytes, size);
    *body = header;
    channel_commit(channel, message_frame(FRAME_MESSAGE, sizeof *body + size, flags));
    return true;
}

/* The channel chooses where the payload goes. */
static NOINLINE bool send_whole(struct channel *channel, struct wire_message header, uint32_t flags,
                                const void *bytes, size_t size)
{
    struct buffer payload;
    buffer_set(&payload, bytes, size);
    return channel_send_part(channel, message_frame(FRAME_MESSAGE, sizeof header, flags), &header,
                             &payload, &(size_t){0}, size);
}

static ALWAYS_INLINE bool send_at_once(struct endpoint *endpoint, struct remote to,
                                       struct envelope envelope, const void *bytes, size_t size)
{
    struct channel *channel = to.peer->ready;
    to.peer->last_sender = endpoint->id;
    if (unlikely(!channel || !credit_covers(&to.peer->credit, size)))
        return false;
    struct wire_message header = {to.endpoint, endpoint->id, envelope.tag, envelope.data};
    bool sent = likely(size <= PAYLOAD_INLINE)
                    ? send_inline(channel, header, envelope.flags, bytes, size)
                    : send_whole(channel, header, envelope.flags, bytes, size);
    if (unlikely(!sent))
        return false;
    credit_spend(&to.peer->credit, size);
    channel_push(channel);
    peer_count_sent(to.peer, size);
    return true;
}

ALWAYS_INLINE int send_inject(struct endpoint *endpoint, struct remote to, struct envelope envelope,
                              const void *bytes, size_t size)
{
    worker_assert_locked(endpoint->worker);
    if (likely(send_at_once(endpoint, to, envelope, bytes, size)))
        return 0;
    return inject_slowly(endpoint, to, envelope, bytes, size);
}

void send_start(struct op *op)
{
    worker_assert_locked(op->endpoint->worker);
    const struct buffer *buffer = &op->buffer;
    struct envelope envelope = {op->match.entry.tag, op->data, op->flags};
    if (buffer->size <= INJECT_MAX && buffer->count == 1 && !(op->flags & WAITS) &&
        send_at_once(op->endpoint, op->remote, envelope, buffer->pieces[0].iov_base,
                     buffer->size)) {
        op->complete(op);
        return;
    }
    op->remote.peer->last_sender = op->endpoint->id;
    /* A rendezvous leaves the payload in the buffer. */
    if ((op->flags & OP_COPY) && (op->flags & OP_MATCH) && !op_copy_buffer(op)) {
        op_complete(op, ENOMEM);
        return;
    }
    op->flags |= OP_IS_MESSAGE;
    op->request.from = op->endpoint->id;
    op->request.transmit = transmit_message;
    op->request.answer_size = 0;
    peer_count_sent(op->remote.peer, buffer->size);
    peer_submit(op->remote.peer, op);
}
