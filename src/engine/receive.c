#include "engine/receive.h"

#include "base/copy.h"
#include "engine/endpoint.h"
#include "engine/payload.h"
#include "engine/unexpected.h"

#include <errno.h>

static ALWAYS_INLINE struct match_queue *posted_queue(const struct op *op)
{
    return &op->endpoint->posted[op->flags & OP_TAGGED];
}

static ALWAYS_INLINE void describe(struct op *op, const struct arrival *arrival)
{
    op->match.entry.tag = arrival->tag;
    op->match.entry.source = arrival->source;
    op->remote = arrival->sender;
    op->data = arrival->data;
    op->length = arrival->size;
    op->flags = (op->flags & ~(uint32_t)OP_DATA) | (arrival->flags & FLAG_DATA);
}

static ALWAYS_INLINE void assign(struct op *op, const struct arrival *arrival)
{
    describe(op, arrival);
    if (unlikely(arrival->size > op->buffer.size) && !(op->flags & OP_DISCARD))
        op->error = EMSGSIZE;
}

/* For a receive that has found no message: why its source will never send one, or 0. */
static ALWAYS_INLINE int source_error(const struct op *op)
{
    return op->remote.peer ? remote_await(op->remote) : 0;
}

/* ---- Multiple receives ---- */

static void release_multiple(struct op *parent)
{
    if (--parent->multiple.references == 0)
        op_complete(parent, parent->error);
}

static void child_done(struct op *child)
{
    struct op *parent = child->parent;
    child->complete = parent->complete;
    child->complete(child);
    release_multiple(parent);
}

static struct op *cut_child(struct op *parent, size_t size)
{
    struct op *child = op_new(parent->endpoint, parent->flags & ~(uint32_t)OP_MULTI);
    if (!child)
        return NULL;
    size = min_u64(size, parent->buffer.size - parent->multiple.used);
    buffer_set(&child->buffer, (char *)parent->buffer.pieces[0].iov_base + parent->multiple.used,
               size);
    child->context = parent->context;
    child->owner = parent->owner;
    child->front_flags = parent->front_flags;
    memcpy(child + 1, parent + 1, OP_ROOM - sizeof *child);
    child->complete = child_done;
    child->parent = parent;
    parent->multiple.used += size;
    parent->multiple.references++;
    return child;
}

static bool is_spent(const struct op *parent)
{
    size_t room = parent->buffer.size - parent->multiple.used;
    return room == 0 || room < parent->endpoint->min_multi_recv;
}

static NOINLINE struct op *take_from_multiple(struct peer *peer, struct op *parent, size_t size)
{
    struct op *child = cut_child(parent, size);
    if (!child) {
        peer_lose_later(peer, ENOMEM);
    } else if (is_spent(parent)) {
        match_remove_pattern(posted_queue(parent), &parent->match);
        release_multiple(parent);
    }
    return child;
}

static NOINLINE void start_multiple(struct op *parent)
{
    struct match_queue *unexpected = &parent->endpoint->unexpected[parent->flags & OP_TAGGED];
    parent->multiple.used = parent->length = 0;
    parent->multiple.references = 1;
    for (struct match_entry *entry; (entry = match_find_message(unexpected, &parent->match));) {
        struct arrival arrival = unexpected_describe(message_of(entry));
        struct op *child = cut_child(parent, arrival.size);
        if (child) {
            match_remove_message(unexpected, entry);
            assign(child, &arrival);
            unexpected_deliver(message_of(entry), child);
        }
        if (!child || is_spent(parent)) {
            parent->error = child ? 0 : ENOMEM;
            release_multiple(parent);
            return;
        }
    }
    if ((parent->error = source_error(parent)))
        release_multiple(parent);
    else
        match_add_pattern(posted_queue(parent), &parent->match);
}

/* ---- Arrivals ---- */

static ALWAYS_INLINE struct arrival arrival_of(struct peer *peer, uint8_t flags,
                                               struct wire_message header, size_t size)
{
    return (struct arrival){.sender = {peer, header.from},
                            .tag = header.tag,
                            .source = id_source(peer->id, header.from),
                            .data = header.data,
                            .size = size,
                            .flags = flags};
}

/* The receive that this message goes to, out of the queue and filled in; or null. */
static ALWAYS_INLINE struct op *take_receive(struct endpoint *endpoint,
                                             const struct arrival *arrival)
{
    struct match_queue *posted = &endpoint->posted[arrival->flags & FLAG_TAGGED];
    struct match_pattern *pattern = match_find_pattern(posted, arrival->tag, arrival->source);
    if (unlikely(!pattern))
        return NULL;
    struct op *op = CONTAINER_OF(pattern, struct op, match);
    if (likely(!(op->flags & OP_MULTI)))
        match_remove_pattern(posted, pattern);
    else if (!(op = take_from_multiple(arrival->sender.peer, op, arrival->size)))
        return NULL;
    assign(op, arrival);
    return op;
}

static ALWAYS_INLINE bool takes_whole(const struct op *op, const struct arrival *arrival)
{
    return !(op->flags & OP_MULTI) && op->buffer.count == 1 && arrival->size <= op->buffer.size;
}

static ALWAYS_INLINE struct op *deliver_whole(struct op *op, const struct arrival *arrival,
                                              const void *payload)
{
    describe(op, arrival);
    copy_short(op->buffer.pieces[0].iov_base, payload, arrival->size);
    return op;
}

static NOINLINE struct op *receive_by_index(struct match_queue *posted, struct peer *peer,
                                            struct frame frame, const struct wire_message *header)
{
    struct arrival arrival = arrival_of(peer, frame.flags, *header, frame.size - sizeof *header);
    struct match_pattern *pattern = match_find_pattern(posted, arrival.tag, arrival.source);
    struct op *op = pattern ? CONTAINER_OF(pattern, struct op, match) : NULL;
    if (unlikely(!op || !takes_whole(op, &arrival)))
        return NULL;
    match_remove_pattern(posted, pattern);
    return deliver_whole(op, &arrival, header + 1);
}

ALWAYS_INLINE struct op *receive_directly(struct peer *peer, struct frame frame,
                                          const struct wire_message *header)
{
    struct endpoint *endpoint = peer->last_endpoint;
    if (unlikely(!endpoint || endpoint->id != header->to))
        return NULL;
    struct match_queue *posted = &endpoint->posted[frame.flags & FLAG_TAGGED];
    if (unlikely(list_empty(&posted->entries)))
        return NULL;
    if (unlikely(posted->index_count > 0))
        return receive_by_index(posted, peer, frame, header);
    struct op *op = op_at(posted->entries.next);
    struct arrival arrival = arrival_of(peer, frame.flags, *header, frame.size - sizeof *header);
    if (unlikely(!match_accepts(&op->match, arrival.tag, arrival.source) ||
                 !takes_whole(op, &arrival)))
        return NULL;
    list_remove(op_link(op));
    return deliver_whole(op, &arrival, header + 1);
}

void receive_message(struct peer *peer, uint8_t flags, struct wire_message header,
                     struct iovec payload)
{
    struct endpoint *endpoint = peer->last_endpoint = endpoint_find(peer, header.to);
    struct arrival arrival = arrival_of(peer, flags, header, payload.iov_len);
    struct op *op = likely(endpoint) ? take_receive(endpoint, &arrival) : NULL;
    if (likely(op)) {
        buffer_write(&op->buffer, 0, payload.iov_base, min_u64(payload.iov_len, op->buffer.size));
        op->complete(op);
    } else if (endpoint) {
        unexpected_store(endpoint, arrival, payload.iov_base);
    }
    credit_on_message(peer, payload.iov_len);
    if (unlikely(flags & FLAG_CONFIRM))
        peer_confirm(peer, endpoint ? 0 : ENOTCONN);
}

bool receive_first(struct peer *peer, uint8_t flags, struct wire_first first, struct iovec part)
{
    if (peer->assembly.at < peer->assembly.size || first.size > EAGER_MAX)
        return false;
    struct endpoint *endpoint = endpoint_find(peer, first.message.to);
    struct arrival arrival = arrival_of(peer, flags, first.message, first.size);
    struct op *op = endpoint ? take_receive(endpoint, &arrival) : NULL;
    if (endpoint && !op)
        op = unexpected_make_room(endpoint, &arrival);
    credit_on_message(peer, first.size);
    return assembly_start(peer,
                          (struct assembly){.op = op,
                                            .size = first.size,
                                            .confirm = flags & FLAG_CONFIRM,
                                            .error = endpoint ? 0 : ENOTCONN},
                          part);
}

bool receive_rts(struct peer *peer, uint8_t flags, struct wire_message_rts header)
{
    struct endpoint *endpoint = endpoint_find(peer, header.message.to);
    struct arrival arrival = arrival_of(peer, flags, header.message, header.rts.size);
    struct op *op = endpoint ? take_receive(endpoint, &arrival) : NULL;
    if (op)
        rendezvous_accept(peer, op, header.rts);
    else if (endpoint && !endpoint->is_closing)
        unexpected_keep_rts(endpoint, &arrival, header.rts);
    else
        rendezvous_decline(peer, header.rts.id, ENOTCONN);
    credit_on_message(peer, 0);
    if (flags & FLAG_NO_CREDIT)
        credit_on_shortage(peer, header.rts.size);
    return true;
}

/* ---- Receives ---- */

static ALWAYS_INLINE struct match_queue *prepare(struct op *op)
{
    worker_assert_locked(op->endpoint->worker);
    const struct peer *peer = op->remote.peer;
    op->match.entry.source = peer ? id_source(peer->id, op->remote.endpoint) : MATCH_ANY_SOURCE;
    return &op->endpoint->unexpected[op->flags & OP_TAGGED];
}

void recv_claimed(struct op *op, struct message *claimed)
{
    worker_assert_locked(op->endpoint->worker);
    struct arrival arrival = unexpected_describe(claimed);
    list_remove(&claimed->entry.link);
    if (op->flags & OP_DISCARD)
        buffer_set(&op->buffer, NULL, 0);
    assign(op, &arrival);
    unexpected_deliver(claimed, op);
}

static NOINLINE void receive_unexpected(struct op *op, struct match_queue *queue,
                                        struct match_entry *entry)
{
    struct arrival arrival = unexpected_describe(message_of(entry));
    struct peer *sender = arrival.sender.peer;
    bool is_rts = unexpected_is_rts(message_of(entry));
    match_remove_message(queue, entry);
    assign(op, &arrival);
    unexpected_deliver(message_of(entry), op);
    if (is_rts && sender->channel)
        channel_push(sender->channel); /* the CTS */
}

ALWAYS_INLINE void recv_start(struct op *op)
{
    struct match_queue *unexpected = prepare(op);
    op->endpoint->worker->steps++;
    if (unlikely(op->flags & OP_MULTI)) {
        start_multiple(op);
        return;
    }
    struct match_entry *entry = match_find_message(unexpected, &op->match);
    if (entry) {
        receive_unexpected(op, unexpected, entry);
        return;
    }
    int error = source_error(op);
    if (likely(!error))
        match_add_pattern(posted_queue(op), &op->match);
    else
        op_complete(op, error);
}

bool recv_peek(struct op *op, struct message **claimed)
{
    struct match_queue *unexpected = prepare(op);
    struct match_entry *entry = match_find_message(unexpected, &op->match);
    if (!entry) {
        op->error = source_error(op);
        return false;
    }
    struct arrival arrival = unexpected_describe(message_of(entry));
    describe(op, &arrival);
    if (claimed) {
        match_remove_message(unexpected, entry);
        list_append(&op->endpoint->claimed, &entry->link);
        *claimed = message_of(entry);
    }
    return true;
}

void receives_redirect(struct endpoint *endpoint, const struct peer *named, struct remote remote)
{
    for (size_t tagged = 0; tagged < 2; tagged++) {
        struct match_queue *posted = &endpoint->posted[tagged];
        struct list ops;
        for (list_init(&ops); !list_empty(&posted->entries);) {
            struct op *op = op_at(posted->entries.next);
            match_remove_pattern(posted, &op->match);
            list_append(&ops, op_link(op));
        }
        list_for_each_safe (link, &ops) {
            struct op *op = op_at(link);
            if (receive_names(op, named)) {
                op->remote = remote;
                recv_start(op);
            } else {
                match_add_pattern(posted, &op->match);
            }
        }
    }
}

void receive_withdraw(struct op *op, int error)
{
    match_remove_pattern(posted_queue(op), &op->match);
    op->length = 0;
    op->error = error;
    if (op->flags & OP_MULTI)
        release_multiple(op);
    else
        op_complete(op, error);
}

bool recv_cancel(struct endpoint *endpoint, const void *context)
{
    worker_assert_locked(endpoint->worker);
    for (size_t tagged = 0; tagged < 2; tagged++) {
        list_for_each (link, &endpoint->posted[tagged].entries) {
            if (op_at(link)->context == context) {
                receive_withdraw(op_at(link), ECANCELED);
                return true;
            }
        }
    }
    return false;
}
