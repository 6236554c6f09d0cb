/* A peer's queues of requests, replies and awaited answers. */
#include "engine/peer.h"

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
        memcpy(room, body, frame.size);
    channel_commit(peer->channel, frame);
    return true;
}

void peer_reply(struct peer *peer, struct frame frame, const void *body)
{
    if (!peer->channel || peer->state == PEER_ENDING ||
        (list_empty(&peer->replies) && try_reply(peer, frame, body)))
        return;
    struct reply *reply = malloc(sizeof *reply + frame.size);
    if (!reply) {
        peer_lose_later(peer, ENOMEM);
        return;
    }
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
    peer->confirmations_owed = 0;
}

static void send_confirmations(struct peer *peer)
{
    struct wire_count count = {peer->confirmations_owed};
    peer->confirmations_owed = 0;
    if (count.value > 0)
        peer_reply(peer, (struct frame){.size = sizeof count, .type = FRAME_CONFIRMED}, &count);
}

/* One frame at the end of the poll confirms all that the poll has done. */
void peer_confirm(struct peer *peer, int error)
{
    if (likely(!error)) {
        peer->confirmations_owed++;
        peer_mark_busy(peer);
        return;
    }
    struct wire_verdict verdict = {.error = (uint32_t)error};
    send_confirmations(peer);
    peer_reply(peer, (struct frame){.size = sizeof verdict, .type = FRAME_FAILED}, &verdict);
}

/* ---- Answers ---- */

void peer_await_answer(struct peer *peer, struct op *op)
{
    list_append(&peer->awaiting, op_link(op));
}

static bool answer_next(struct peer *peer, int error)
{
    if (list_empty(&peer->awaiting))
        return false;
    struct op *op = op_at(peer->awaiting.next);
    list_remove(op_link(op));
    op_complete(op, error);
    return true;
}

bool peer_on_confirmed(struct peer *peer, uint64_t count)
{
    while (count > 0 && answer_next(peer, 0))
        count--;
    return count == 0;
}

bool peer_on_failed(struct peer *peer, int error)
{
    return answer_next(peer, error);
}

/* ---- Requests ---- */

/* Returns whether it sent anything. */
static bool send_requests(struct peer *peer)
{
    bool sent = false;
    while (peer->request_count > 0 && peer->state == PEER_OPEN && !peer->error) {
        struct op *op = op_at(peer->requests.next);
        size_t offset = op->offset;
        list_remove(op_link(op));
        if (!op->transmit(peer, op)) {
            list_prepend(&peer->requests, op_link(op));
            return sent || op->offset != offset;
        }
        peer->request_count--;
        sent = true;
    }
    if (peer->state == PEER_OPEN && !peer->error)
        peer->ready = peer->channel;
    return sent;
}

static NOINLINE void queue_request(struct peer *peer, struct op *op)
{
    if (peer->state >= PEER_GONE) {
        op_complete(op, peer_refusal(peer));
        return;
    }
    if ((op->flags & OP_COPY) && !op_copy_buffer(op)) {
        op_complete(op, ENOMEM);
        return;
    }
    list_append(&peer->requests, op_link(op));
    peer->request_count++;
    peer->ready = NULL;
    peer_mark_busy(peer);
    if (peer->state == PEER_IDLE)
        peer_connect(peer);
    if (send_requests(peer))
        channel_push(peer->channel);
}

void peer_submit(struct peer *peer, struct op *op)
{
    op->offset = 0;
    if (likely(peer->ready) && op->transmit(peer, op))
        channel_push(peer->channel);
    else
        queue_request(peer, op);
}

/* ---- Serving ---- */

static bool serve(struct peer *peer)
{
    if (unlikely(peer->error) && peer->channel) {
        peer_lose(peer, peer->error, error_text(peer->error));
        return true;
    }
    if (unlikely(!peer->channel)) {
        bool must_connect = peer->request_count > 0;
        if (must_connect)
            peer_connect(peer);
        else
            peer_free_if_unused(peer);
        return must_connect;
    }
    /* Confirmations are not urged: they ride on the application's answer, or the next poll. */
    bool confirmed = peer->confirmations_owed > 0;
    send_confirmations(peer);
    bool sent = send_replies(peer);
    sent |= send_requests(peer);
    if (sent)
        channel_urge(peer->channel);

    bool must_leave = peer->worker->closing && peer->state != PEER_ENDING;
    if (must_leave && peer_say_goodbye(peer))
        return true;
    /* In any other state, it is the peer's next word that lets the queues move. */
    if (peer->state == PEER_OPEN &&
        (must_leave || peer->request_count > 0 || !list_empty(&peer->replies)))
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

/* Puts an ownerless twin in the place of `op`, with a copy of its payload or no buffer at all. */
static void leave_twin(struct peer *peer, struct op *op, bool keep_payload)
{
    struct op *twin = op_twin(op, peer->worker);
    if (twin && !keep_payload)
        buffer_set(&twin->buffer, NULL, 0);
    if (twin && keep_payload && !op_copy_buffer(twin)) {
        op_free(twin);
        twin = NULL;
    }
    if (twin)
        list_prepend(op_link(op), op_link(twin));
    else
        peer_lose_later(peer, ENOMEM);
    peer->request_count += twin && keep_payload;
}

void peer_return_ops(struct peer *peer, const struct endpoint *endpoint)
{
    list_for_each_safe (link, &peer->awaiting) {
        struct op *op = op_at(link);
        if (op->endpoint != endpoint)
            continue;
        leave_twin(peer, op, false);
        list_remove(link);
        op_complete(op, ESHUTDOWN);
    }
    list_for_each_safe (link, &peer->requests) {
        struct op *op = op_at(link);
        if (op->endpoint != endpoint)
            continue;
        /* At exit, a user's buffer may have gone with main()'s frame. */
        bool is_readable = !peer->worker->exiting || (op->flags & OP_OWNS_BUFFER);
        if (is_readable && op->buffer.size <= PUSHED_MAX && !(op->flags & OP_MATCH))
            leave_twin(peer, op, true);
        list_remove(link);
        peer->request_count--;
        op_complete(op, ESHUTDOWN);
    }
}
