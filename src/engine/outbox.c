/* A peer's queues of requests and replies. */
#include "engine/peer.h"

#include "base/copy.h"
#include "engine/endpoint.h"

#include <errno.h>
#include <stdlib.h>

struct reply {
    struct list link;
    struct frame frame;
    char body[];
};

/* ---- Replies ---- */

static bool try_reply(struct peer *peer, struct frame frame, const void *body)
{
    void *room = peer->state == PEER_OPEN ? channel_reserve(peer->channel, frame.size) : NULL;
    if (!room)
        return false;
    if (frame.size > 0)
        copy_short(room, body, frame.size);
    channel_commit(peer->channel, frame);
    return true;
}

void peer_reply(struct peer *peer, struct frame frame, const void *body)
{
    worker_assert_locked(peer->worker);
    if (!peer->channel || peer->state == PEER_DRAINING ||
        (list_empty(&peer->replies) && try_reply(peer, frame, body)))
        return;
    bool is_flood = peer->reply_bytes > REPLIES_MAX;
    struct reply *reply = is_flood ? NULL : malloc(sizeof *reply + frame.size);
    if (!reply) {
        peer_lose_later(peer, is_flood ? ENOBUFS : ENOMEM);
        return;
    }
    peer->reply_bytes += sizeof *reply + frame.size;
    reply->frame = frame;
    if (frame.size > 0)
        memcpy(reply->body, body, frame.size);
    list_append(&peer->replies, &reply->link);
    peer_mark_busy(peer);
}

static bool send_replies(struct peer *peer)
{
    bool sent = false;
    list_for_each_safe (link, &peer->replies) {
        struct reply *reply = CONTAINER_OF(link, struct reply, link);
        if (!try_reply(peer, reply->frame, reply->body))
            break;
        list_remove(link);
        peer->reply_bytes -= sizeof *reply + reply->frame.size;
        free(reply);
        sent = true;
    }
    return sent;
}

void peer_drop_replies(struct peer *peer)
{
    list_for_each_safe (link, &peer->replies)
        free(CONTAINER_OF(link, struct reply, link));
    list_init(&peer->replies);
    peer->confirmations_owed = peer->reply_bytes = 0;
}

/* ---- Requests ---- */

static bool is_half_sent(const struct list *queue)
{
    return !list_empty(queue) && op_at(queue->next)->request.sent > 0;
}

void peer_merge_requests(struct peer *peer)
{
    struct list *first = peer->requests.next;
    list_splice(is_half_sent(&peer->requests) ? first->next : first, &peer->unfunded);
}

/* Sets aside the messages that lack credit, up to the first request that could go. Returns the
 * queue whose first entry is to be sent next, or null if all wait for credit. */
static struct list *next_queue(struct peer *peer)
{
    if (is_half_sent(&peer->requests))
        return &peer->requests;
    if (!list_empty(&peer->unfunded) && send_is_funded(peer, op_at(peer->unfunded.next)))
        return &peer->unfunded;
    while (!list_empty(&peer->requests)) {
        struct op *op = op_at(peer->requests.next);
        bool is_behind = !list_empty(&peer->unfunded);
        bool can_go = op->flags & OP_IS_MESSAGE
                          ? !is_behind && send_is_funded(peer, op)
                          : !is_behind || !(op->flags & (OP_AFTER_SENDS | OP_FENCE));
        if (can_go)
            return &peer->requests;
        if (!(op->flags & OP_IS_MESSAGE) || (op->flags & OP_FENCE))
            break; /* nothing may overtake it */
        list_remove(op_link(op));
        list_append(&peer->unfunded, op_link(op));
        peer->worker->budget.destination = peer;
    }
    return NULL;
}

/* Returns whether it sent anything. */
static bool send_requests(struct peer *peer)
{
    bool sent = false;
    if (peer->state != PEER_OPEN)
        return false;
    for (struct list *queue; !peer->error && (queue = next_queue(peer)); sent = true) {
        struct op *op = op_at(queue->next);
        size_t sent_before = op->request.sent;
        list_remove(op_link(op));
        if (peer_holds_back(peer, op) || !op->request.transmit(peer, op)) {
            list_prepend(op->request.sent > 0 ? &peer->requests : queue, op_link(op));
            return sent || op->request.sent != sent_before;
        }
        peer->request_count--;
    }
    if (peer->request_count == 0 && !peer->error && peer->barriers == 0 &&
        peer->awaited_bytes <= AWAITED_MAX)
        peer->ready = peer->channel;
    return sent;
}

/* The next CREDIT frame puts such a peer back among the busy ones. Until then polls leave it alone.
 */
static bool waits_only_for_credit(struct peer *peer)
{
    return !peer->error && peer->request_count > 0 && !next_queue(peer);
}

static NOINLINE void queue_request(struct peer *peer, struct op *op)
{
    if (peer->state >= PEER_GONE) {
        op_complete(op, peer_report_error(peer));
        return;
    }
    if ((op->flags & OP_COPY) && !op_copy_buffer(op)) {
        op_complete(op, ENOMEM);
        return;
    }
    list_append(&peer->requests, op_link(op));
    peer->request_count++;
    peer_hold_requests(peer);
    if (peer->state == PEER_IDLE)
        peer_connect(peer);
    if (send_requests(peer))
        channel_push(peer->channel);
}

void peer_submit(struct peer *peer, struct op *op)
{
    worker_assert_locked(peer->worker);
    op->request.sent = 0;
    if (likely(peer_is_ready_for(peer, op)) && op->request.transmit(peer, op))
        channel_push(peer->channel);
    else
        queue_request(peer, op);
}

/* ---- Serving ---- */

static bool serve(struct peer *peer)
{
    if (peer->confirmation_waits) {
        peer->confirmation_waits = false;
        peer_mark_busy(peer);
        return true;
    }
    if (unlikely(peer->error) && peer->channel) {
        peer_lose(peer, peer->error, error_text(peer->error));
        return true;
    }
    if (unlikely(!peer->channel)) {
        bool must_connect = peer->request_count > 0;
        if (!must_connect) {
            peer_free_if_unused(peer);
        } else if (peer->state == PEER_IDLE) {
            peer->leaves_when_idle = peer->users == 0; /* it was removed while these waited */
            peer_connect(peer);
        } else {
            peer_fail_requests(peer, peer_report_error(peer));
        }
        return must_connect;
    }
    if (peer->state == PEER_OPEN)
        credit_open_window(peer);
    /* Confirmations are not urged: they ride on the application's answer, or the next poll. */
    bool confirmed = peer->confirmations_owed > 0;
    peer_send_confirmations(peer);
    size_t queued = peer->request_count;
    bool sent = send_replies(peer);
    sent |= send_requests(peer);
    if (sent) {
        peer->worker->steps += peer->request_count != queued;
        channel_urge(peer->channel);
        peer_retry_leaving(peer);
    }

    bool must_leave = peer->identity->closing && peer->state != PEER_DRAINING;
    if (must_leave && peer_say_goodbye(peer))
        return true;
    /* Only an open peer is tried again. In other states a frame from it must come first. */
    bool has_requests = (must_leave || !peer->ready) && !waits_only_for_credit(peer);
    if (peer->state == PEER_OPEN && (has_requests || !list_empty(&peer->replies)))
        peer_mark_busy(peer);
    return sent || confirmed;
}

bool peers_serve(struct worker *worker)
{
    bool active = false;
    struct list turn;
    for (list_take(&turn, &worker->busy_peers); !list_empty(&turn);) {
        struct peer *peer = list_first(&turn, struct peer, busy_link);
        list_detach(&peer->busy_link);
        active |= serve(peer);
    }
    return active;
}

/* ---- Closing an endpoint ---- */

/* Puts an orphan in the place of `op`, with a copy of its payload or no buffer at all. */
static void leave_orphan(struct peer *peer, struct op *op, bool keep_payload)
{
    struct op *orphan = op_orphan(op, peer->worker);
    if (orphan && !keep_payload)
        buffer_set(&orphan->buffer, NULL, 0);
    if (orphan && keep_payload && !op_copy_buffer(orphan)) {
        op_complete(orphan, ENOMEM);
        orphan = NULL;
    }
    if (orphan)
        list_prepend(op_link(op), op_link(orphan));
    else
        peer_lose_later(peer, ENOMEM);
    peer->request_count += orphan && keep_payload;
}

static void return_sent_ops(struct peer *peer, struct list *ops, const struct endpoint *endpoint)
{
    list_for_each_safe (link, ops) {
        struct op *op = op_at(link);
        if (op->endpoint != endpoint)
            continue;
        leave_orphan(peer, op, false);
        list_remove(link);
        op_complete(op, ESHUTDOWN);
    }
}

void peer_return_ops(struct peer *peer, const struct endpoint *endpoint)
{
    return_sent_ops(peer, &peer->awaiting, endpoint);
    return_sent_ops(peer, &peer->lock_requests, endpoint);
    peer_retry_leaving(peer);
    peer_merge_requests(peer);
    if (peer->request_count > 0)
        peer_mark_busy(peer);
    list_for_each_safe (link, &peer->requests) {
        struct op *op = op_at(link);
        if (op->endpoint != endpoint)
            continue;
        /* At exit, a user's buffer may have gone with main()'s frame. */
        bool is_readable = !peer->worker->exiting || (op->flags & OP_OWNS_BUFFER);
        if (is_readable && op->request.answer_size == 0 && op->buffer.size <= EAGER_MAX &&
            !(op->flags & OP_MATCH))
            leave_orphan(peer, op, true);
        list_remove(link);
        peer->request_count--;
        op_complete(op, ESHUTDOWN);
    }
}
