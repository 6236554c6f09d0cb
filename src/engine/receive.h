/* Where messages meet receives. */
#pragma once

#include "engine/peer.h"

/* A message's description, whichever way its payload comes. */
struct arrival {
    struct remote sender;
    uint64_t tag, source, data;
    size_t size;
    uint8_t flags; /* of its frame */
};

/* Delivers a whole message if the oldest receive or an index takes it, as for most. Otherwise
 * returns null, having done nothing. The caller completes the receive. */
struct op *receive_directly(struct peer *peer, struct frame frame,
                            const struct wire_message *header);

/* The handlers of the three kinds of frame that start a message. False for a malformed one. */
void receive_message(struct peer *peer, uint8_t flags, struct wire_message header,
                     struct iovec payload);
bool receive_first(struct peer *peer, uint8_t flags, struct wire_first first, struct iovec part);
bool receive_rts(struct peer *peer, uint8_t flags, struct wire_message_rts header);

/* By source, because a receive keeps no reference on the peer that it names. */
static inline bool receive_names(const struct op *op, const struct peer *peer)
{
    return op->remote.peer && op->match.entry.source == id_source(peer->id, op->remote.endpoint);
}

/* Points the receives that name a service at its endpoint, and keeps the order of all. */
void receives_redirect(struct endpoint *endpoint, const struct peer *named, struct remote remote);

/* Takes a posted receive out of matching and fails it. */
void receive_withdraw(struct op *op, int error);
