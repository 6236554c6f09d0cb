/* Answers to requests. They come in the order of the requests, and so need no ids. A result is an
 * ordered frame like any other: after a failover it is replayed, and never worked out again. */
#include "engine/access.h"
#include "engine/endpoint.h"
#include "engine/payload.h"

/* ---- Giving them ---- */

void peer_send_confirmations(struct peer *peer)
{
    struct wire_count count = {peer->confirmations_owed};
    peer->confirmations_owed = 0;
    if (count.value > 0)
        peer_reply(peer, (struct frame){.size = sizeof count, .type = FRAME_CONFIRMED}, &count);
}

ALWAYS_INLINE unsigned peer_take_confirmations(struct peer *peer)
{
    unsigned count =
        list_empty(&peer->replies)
            ? (unsigned)min_u64(peer->confirmations_owed, UINT8_MAX >> CONFIRMATIONS_SHIFT)
            : 0;
    peer->confirmations_owed -= count;
    peer->writes_back = true;
    return count;
}

void peer_answer(struct peer *peer, struct frame frame, const void *body)
{
    peer_send_confirmations(peer);
    peer_reply(peer, frame, body);
    channel_urge(peer->channel);
}

ALWAYS_INLINE void peer_confirm(struct peer *peer, int error)
{
    if (unlikely(error)) {
        struct wire_status status = {.error = (uint32_t)error};
        peer_answer(peer, (struct frame){.size = sizeof status, .type = FRAME_FAILED}, &status);
    } else if (peer->confirmations_owed++ == 0) {
        peer_mark_busy(peer); /* one frame at the end of the poll confirms all that it has done */
    }
}

/* ---- Awaiting them ---- */

/* What the peer may have to queue for it. */
static size_t cost_of(const struct op *op)
{
    return REPLY_OVERHEAD +
           (op->request.answer_size <= ORDERED_ACCESS_MAX ? op->request.answer_size : 0);
}

ALWAYS_INLINE void peer_await_answer(struct peer *peer, struct op *op)
{
    op->request.answered = 0;
    list_append(&peer->awaiting, op_link(op));
    if (unlikely((peer->awaited_bytes += cost_of(op)) > AWAITED_MAX))
        peer_hold_requests(peer);
}

static struct op *next_in_line(const struct peer *peer)
{
    return list_empty(&peer->awaiting) ? NULL : op_at(peer->awaiting.next);
}

static struct op *take(struct peer *peer, struct op *op)
{
    list_remove(op_link(op));
    peer->awaited_bytes -= cost_of(op);
    return op;
}

bool peer_on_confirmed(struct peer *peer, uint64_t count)
{
    for (struct op *op; count > 0 && (op = next_in_line(peer)) && op->request.answer_size == 0;
         count--)
        op_complete(take(peer, op), 0);
    return count == 0;
}

bool peer_on_failed(struct peer *peer, int error)
{
    struct op *op = next_in_line(peer);
    if (op)
        op_complete(take(peer, op), error);
    return op != NULL;
}

bool peer_on_result(struct peer *peer, struct iovec part)
{
    struct op *op = next_in_line(peer);
    if (!op || part.iov_len == 0 || part.iov_len > op->request.answer_size - op->request.answered)
        return false;
    if (op->buffer.size > 0) /* a closed endpoint's orphan has none */
        buffer_write(&op->buffer, op->request.answered, part.iov_base, part.iov_len);
    if ((op->request.answered += part.iov_len) == op->request.answer_size)
        op_complete(take(peer, op), 0);
    return true;
}

bool peer_on_result_rts(struct peer *peer, struct wire_rts rts)
{
    struct op *op = next_in_line(peer);
    if (!op || op->request.answered > 0 || rts.size != op->request.answer_size || rts.size == 0)
        return false;
    rendezvous_accept(peer, take(peer, op), rts);
    return true;
}

/* ---- Long operations, which end outside the ordered stream ---- */

static bool is_barrier(const struct op *op)
{
    return (op->flags & OP_ORDERED) && (op->flags & OP_IS_LONG_ACCESS);
}

void peer_count_long(struct peer *peer, struct op *op)
{
    op->flags |= OP_IS_COUNTED;
    peer->long_ops++;
    peer->long_accesses += !(op->flags & OP_IS_MESSAGE);
    if (is_barrier(op)) {
        peer->barriers++;
        peer_hold_requests(peer);
    }
}

void peer_uncount_long(struct peer *peer, const struct op *op)
{
    peer->long_ops--;
    peer->long_accesses -= !(op->flags & OP_IS_MESSAGE);
    peer->barriers -= is_barrier(op);
}

bool peer_holds_back(const struct peer *peer, const struct op *op)
{
    if (op->request.sent > 0)
        return false;
    if ((op->flags & OP_FENCE) && (peer->long_ops > 0 || !list_empty(&peer->awaiting)))
        return true;
    bool may_overlap = (op->flags & OP_IS_LONG_ACCESS) && !(op->flags & OP_DATA);
    return (peer->barriers > 0 && !may_overlap) || peer->awaited_bytes > AWAITED_MAX;
}
