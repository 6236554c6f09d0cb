#include "engine/unexpected.h"

#include "base/copy.h"
#include "base/tuning.h"
#include "engine/endpoint.h"
#include "engine/payload.h"

#include <errno.h>
#include <malloc.h>

enum { MALLOC_OVERHEAD = 16, LONG_BODY_ROOM = 112, SPARE_PAYLOAD_MIN = 16 * KIB };

static const size_t class_room[MESSAGE_CLASSES] = {8, 32, LONG_BODY_ROOM, 224, 352, 512};

enum long_state { LONG_AT_SENDER, LONG_ARRIVING, LONG_STORED };

struct long_body {
    size_t size;
    enum long_state state;
    int error;
    char *payload;
    struct op *taker; /* matched it while it was arriving */

    /* Only for a rendezvous. */
    struct wire_rts rts;
    unsigned session;
    struct endpoint *endpoint;
    struct list link; /* in `waiting_rts` or `overdue_rts`, if it is to be fetched */
    uint64_t fetch_at;
};
_Static_assert(sizeof(struct long_body) <= LONG_BODY_ROOM &&
                   sizeof(struct message) + LONG_BODY_ROOM <= CREDIT_PER_MESSAGE,
               "a long message's credit pays for its description");

static struct long_body *body_of(const struct message *message)
{
    return (struct long_body *)message->body;
}

/* MESSAGE_CLASSES for one that is too long for a pool. */
static size_t class_for(size_t body_size)
{
    size_t size_class = 0;
    while (size_class < MESSAGE_CLASSES && class_room[size_class] < body_size)
        size_class++;
    return size_class;
}

/* It must not exceed the message's cost in credit. */
static size_t memory_for(size_t body_size)
{
    size_t size_class = class_for(body_size);
    return sizeof(struct message) +
           (size_class < MESSAGE_CLASSES ? class_room[size_class] : body_size + MALLOC_OVERHEAD);
}

void unexpected_init(struct worker *worker)
{
    for (size_t i = 0; i < MESSAGE_CLASSES; i++)
        pool_init(&worker->messages[i], sizeof(struct message) + class_room[i]);
    list_init(&worker->waiting_rts);
    for (size_t i = 0; i < RTS_CLASSES; i++)
        list_init(&worker->overdue_rts[i]);
    budget_init(&worker->budget);
}

void unexpected_destroy(struct worker *worker)
{
    for (size_t i = 0; i < MESSAGE_CLASSES; i++)
        pool_destroy(&worker->messages[i]);
    for (size_t i = 0; i < SPARE_PAYLOADS; i++)
        free(worker->spare_payloads[i].iov_base);
}

/* malloc keeps what is freed in the middle of its heap. Returning that is slow, so it is done only
 * as the last message of a large backlog goes. */
static void trim_after_burst(struct worker *worker, size_t stored_before)
{
    worker->had_burst |= stored_before > tuning.unexpected_budget / 2;
    if (unlikely(worker->had_burst) && worker->budget.stored == 0) {
        worker->had_burst = false;
        malloc_trim(0);
    }
}

/* ---- Storing ---- */

/* malloc would give the pages of these back each time, and faulting them in again costs several
 * times the copy. So the last few are kept for messages of the same size. */
static void *payload_new(struct worker *worker, size_t size)
{
    for (struct iovec *spare = worker->spare_payloads;
         spare < worker->spare_payloads + SPARE_PAYLOADS; spare++) {
        void *payload = spare->iov_base;
        if (payload && spare->iov_len == size) {
            spare->iov_base = NULL;
            return payload;
        }
    }
    return malloc(size);
}

static void payload_free(struct worker *worker, void *payload, size_t size)
{
    struct iovec *spares = worker->spare_payloads;
    if (!payload || size < SPARE_PAYLOAD_MIN || size > EAGER_MAX) {
        free(payload);
        return;
    }
    size_t vacancy = 0;
    while (vacancy < SPARE_PAYLOADS - 1 && spares[vacancy].iov_base)
        vacancy++;
    free(spares[vacancy].iov_base);
    memmove(spares + 1, spares, vacancy * sizeof *spares);
    spares[0] = (struct iovec){payload, size};
}

static struct message *message_new(struct endpoint *endpoint, const struct arrival *arrival,
                                   bool is_long)
{
    struct worker *worker = endpoint->worker;
    struct peer *sender = arrival->sender.peer;
    size_t room = is_long ? sizeof(struct long_body) : arrival->size;
    size_t size_class = class_for(room);
    struct message *message = size_class < MESSAGE_CLASSES ? pool_get(&worker->messages[size_class])
                                                           : malloc(sizeof *message + room);
    if (!message) {
        peer_lose_later(sender, ENOMEM);
        return NULL;
    }
    *message = (struct message){.entry = {.tag = arrival->tag, .source = arrival->source},
                                .sender = sender,
                                .data = arrival->data,
                                .from = arrival->sender.endpoint,
                                .size = is_long ? 0 : (uint16_t)arrival->size,
                                .flags = arrival->flags,
                                .is_long = is_long};
    if (is_long) {
        *body_of(message) = (struct long_body){.size = arrival->size, .endpoint = endpoint};
        list_init(&body_of(message)->link);
    }
    sender->holds++;
    stats_add_unexpected(worker->stats);
    credit_store(sender, memory_for(room));
    match_add_message(&endpoint->unexpected[arrival->flags & FLAG_TAGGED], &message->entry);
    return message;
}

static void message_free(struct message *message)
{
    struct peer *sender = message->sender;
    size_t room = message->is_long ? sizeof(struct long_body) : message->size;
    size_t bytes = memory_for(room);
    if (message->is_long) {
        bytes += body_of(message)->payload ? body_of(message)->size : 0;
        list_remove(&body_of(message)->link);
        payload_free(sender->worker, body_of(message)->payload, body_of(message)->size);
    }
    if (room <= class_room[MESSAGE_CLASSES - 1])
        pool_put(message);
    else
        free(message);
    stats_remove_unexpected(sender->worker->stats);
    credit_release(sender, bytes);
    trim_after_burst(sender->worker, sender->worker->budget.stored + bytes);
    peer_release_hold(sender);
}

static void on_staged(struct op *staging)
{
    struct message *message = staging->buffering;
    struct long_body *body = body_of(message);
    body->state = LONG_STORED;
    body->error = staging->error;
    op_free(staging);
    if (body->taker)
        unexpected_deliver(message, body->taker);
}

/* The operation that receives a long message into memory of its own. */
static struct op *staging_new(struct message *message)
{
    struct long_body *body = body_of(message);
    struct op *staging = op_new(body->endpoint, OP_IS_INTERNAL);
    body->payload = staging ? payload_new(body->endpoint->worker, max_u64(body->size, 1)) : NULL;
    if (!body->payload) {
        if (staging)
            op_free(staging);
        return NULL;
    }
    body->state = LONG_ARRIVING;
    buffer_set(&staging->buffer, body->payload, body->size);
    staging->buffering = message;
    staging->complete = on_staged;
    return staging;
}

struct op *unexpected_make_room(struct endpoint *endpoint, const struct arrival *arrival)
{
    struct peer *sender = arrival->sender.peer;
    struct message *message = message_new(endpoint, arrival, true);
    struct op *staging = message ? staging_new(message) : NULL;
    if (message && !staging) {
        body_of(message)->state = LONG_STORED;
        body_of(message)->error = ENOMEM;
        peer_lose_later(sender, ENOMEM);
    }
    if (staging)
        credit_store(sender, arrival->size);
    return staging;
}

void unexpected_store(struct endpoint *endpoint, struct arrival arrival, const void *payload)
{
    if (unlikely(arrival.size > INJECT_MAX)) {
        peer_lose_later(arrival.sender.peer, EPROTO);
        return;
    }
    struct message *message = message_new(endpoint, &arrival, false);
    if (message)
        copy_short(message->body, payload, arrival.size);
}

static bool rts_is_valid(const struct message *message)
{
    return body_of(message)->session == message->sender->sessions;
}

static bool has_room_for(const struct worker *worker, const struct long_body *body)
{
    return body->size <= budget_room(&worker->budget);
}

static void fetch(struct long_body *body)
{
    struct message *message = CONTAINER_OF(body, struct message, body);
    list_detach(&body->link);
    struct op *staging = rts_is_valid(message) ? staging_new(message) : NULL;
    if (!staging)
        return;
    credit_store_unpaid(message->sender, body->size);
    rendezvous_accept(message->sender, staging, body->rts);
}

void unexpected_keep_rts(struct endpoint *endpoint, const struct arrival *arrival,
                         struct wire_rts rts)
{
    struct message *message = message_new(endpoint, arrival, true);
    if (!message)
        return;
    struct long_body *body = body_of(message);
    body->rts = rts;
    body->session = message->sender->sessions;
    if (arrival->flags & FLAG_AWAIT_MATCH)
        return;
    /* Its sender would not have had to wait if it had had the credit. */
    if ((arrival->flags & FLAG_NO_CREDIT) && has_room_for(endpoint->worker, body)) {
        fetch(body);
    } else if (rts.size <= tuning.unexpected_budget) {
        body->fetch_at = worker_now(endpoint->worker) + tuning.buffering_delay;
        list_append(&endpoint->worker->waiting_rts, &body->link);
    }
}

/* ---- Delivering ---- */

struct arrival unexpected_describe(const struct message *message)
{
    return (struct arrival){.sender = {message->sender, message->from},
                            .tag = message->entry.tag,
                            .source = message->entry.source,
                            .data = message->data,
                            .size = message->is_long ? body_of(message)->size : message->size,
                            .flags = message->flags};
}

bool unexpected_is_rts(const struct message *message)
{
    return message->is_long && body_of(message)->state == LONG_AT_SENDER;
}

static void deliver_long(struct message *message, struct op *op)
{
    struct long_body *body = body_of(message);
    if (body->state == LONG_STORED) {
        if (!body->error)
            buffer_write(&op->buffer, 0, body->payload, min_u64(body->size, op->buffer.size));
        op_complete(op, body->error ? body->error : op->error);
    } else if (rts_is_valid(message)) {
        rendezvous_accept(message->sender, op, body->rts);
    } else {
        op_complete(op, ECONNRESET);
    }
}

void unexpected_deliver(struct message *message, struct op *op)
{
    if (likely(!message->is_long)) {
        buffer_write(&op->buffer, 0, message->body, min_u64(message->size, op->buffer.size));
        op->complete(op);
    } else if (body_of(message)->state == LONG_ARRIVING) {
        body_of(message)->taker = op;
        return;
    } else {
        deliver_long(message, op);
    }
    message_free(message);
}

static void drop(struct message *message)
{
    if (unexpected_is_rts(message) && rts_is_valid(message))
        rendezvous_decline(message->sender, body_of(message)->rts.id, ENOTCONN);
    message_free(message);
}

void unexpected_decline_rendezvous(struct endpoint *endpoint)
{
    for (size_t tagged = 0; tagged < 2; tagged++) {
        struct match_queue *queue = &endpoint->unexpected[tagged];
        list_for_each_safe (link, &queue->entries) {
            struct match_entry *entry = CONTAINER_OF(link, struct match_entry, link);
            if (unexpected_is_rts(message_of(entry))) {
                match_remove_message(queue, entry);
                drop(message_of(entry));
            }
        }
    }
}

/* The endpoint's staging operations have been failed by now, so none is arriving. */
void unexpected_drop_all(struct endpoint *endpoint)
{
    for (size_t tagged = 0; tagged < 2; tagged++) {
        struct match_queue *queue = &endpoint->unexpected[tagged];
        while (!list_empty(&queue->entries)) {
            struct match_entry *entry = list_first(&queue->entries, struct match_entry, link);
            match_remove_message(queue, entry);
            drop(message_of(entry));
        }
    }
    list_for_each_safe (link, &endpoint->claimed)
        drop(message_of(CONTAINER_OF(link, struct match_entry, link)));
    list_init(&endpoint->claimed);
}

/* ---- Fetching ---- */

static struct long_body *first_rts(const struct list *waiting_rts)
{
    return list_empty(waiting_rts) ? NULL : list_first(waiting_rts, struct long_body, link);
}

/* One of the smallest, so that a payload which the budget cannot take holds up no other. */
static struct long_body *next_overdue(const struct worker *worker)
{
    struct long_body *body = NULL;
    for (size_t i = 0; worker->has_overdue_rts && !body && i < RTS_CLASSES; i++)
        body = first_rts(&worker->overdue_rts[i]);
    return body;
}

uint64_t unexpected_deadline(const struct worker *worker)
{
    const struct long_body *next = next_overdue(worker);
    if (!next || !has_room_for(worker, next))
        next = first_rts(&worker->waiting_rts);
    return min_u64(next ? next->fetch_at : NEVER, budget_deadline(worker));
}

void unexpected_tick(struct worker *worker, uint64_t now)
{
    struct long_body *body;
    while ((body = first_rts(&worker->waiting_rts)) && now >= body->fetch_at) {
        size_t size_class = 63 - (size_t)__builtin_clzll(body->size | 1);
        list_remove(&body->link);
        list_append(&worker->overdue_rts[min_u64(size_class, RTS_CLASSES - 1)], &body->link);
        worker->has_overdue_rts = true;
    }
    while ((body = next_overdue(worker)) && has_room_for(worker, body))
        fetch(body);
    worker->has_overdue_rts = body != NULL;
    budget_tick(worker, now);
}
