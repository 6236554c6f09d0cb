/* Messages that arrive before their receives.
 *
 * Each is stored in memory of about its size. credit.h keeps their sum within a budget. */
#pragma once

#include "engine/receive.h"

struct message {
    struct match_entry entry;
    struct peer *sender;
    uint64_t data;
    uint32_t from;
    uint16_t size; /* of a short one */
    uint8_t flags; /* of its frame */
    bool is_long;
    _Alignas(8) char body[]; /* the payload, or a `struct long_body` */
};

static inline struct message *message_of(struct match_entry *entry)
{
    return CONTAINER_OF(entry, struct message, entry);
}

void unexpected_init(struct worker *worker);
void unexpected_destroy(struct worker *worker);

/* Each queues a message. If memory has run out, they lose its sender. */
void unexpected_store(struct endpoint *endpoint, struct arrival arrival, const void *payload);
struct op *unexpected_make_room(struct endpoint *endpoint, const struct arrival *arrival);
void unexpected_keep_rts(struct endpoint *endpoint, const struct arrival *arrival,
                         struct wire_rts rts);

struct arrival unexpected_describe(const struct message *message);
bool unexpected_is_rts(const struct message *message);

/* Completes `op`, now or once the payload is here, and frees the message, which is in no queue. */
void unexpected_deliver(struct message *message, struct op *op);

/* Drops the messages that still wait at their senders, unless they are claimed. */
void unexpected_decline_rendezvous(struct endpoint *endpoint);

void unexpected_drop_all(struct endpoint *endpoint);

/* The payload of an unmatched RTS is fetched after a while, so that its sender can go on. These
 * also run the budget's timer. */
uint64_t unexpected_deadline(const struct worker *worker);
void unexpected_tick(struct worker *worker, uint64_t now);
