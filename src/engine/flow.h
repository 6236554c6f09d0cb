/* Moving payloads that do not fit one frame, for every kind of operation and both transports.
 *
 * Pushed: the request carries the first part, and MORE frames follow it directly.
 *
 * Offered: the request carries a ticket. The other side answers ACCEPT once it has a buffer, the
 * channel moves the bytes between the two buffers, and FINISHED releases the source.
 *
 * Lent: the kernel reads the source's own pages, at any time until the sink has them. A source that
 * is withdrawn must not turn into a message of whatever its owner writes there next. So it is
 * handed back no sooner than a lease after the ACCEPT, and a sink that took longer than that asks
 * whether the offer still stands before it completes. */
#pragma once

#include "engine/peer.h"

/* One end of an offered payload. */
struct flow {
    struct transfer transfer;
    struct list link;
    struct op *op;
    bool is_sink, is_accepted;
    bool has_landed;      /* the channel has let go of this sink, which awaits a STANDS */
    uint64_t accepted_at; /* if it is lent */
};

/* ---- assembly.c ---- */

/* Sends what is left of `op`, then completes it or queues it for its answer. False without room. */
bool push_rest(struct peer *peer, struct op *op);

/* Starts to put `assembly.size` bytes into the operation's buffer, as far as they fit, and
 * completes it after the last. Both return false for a malformed frame. */
bool assembly_start(struct peer *peer, struct assembly assembly, struct iovec part);
bool assembly_continue(struct peer *peer, struct iovec part);

/* ---- flow.c ---- */

/* A lone middling payload is quicker pushed, and a stream of them quicker offered. */
bool flow_prefers_offer(const struct peer *peer, size_t size);

/* Makes `op` a source, which completes when the sink has finished. False if it failed instead. */
bool flow_offer(struct peer *peer, struct op *op, struct wire_ticket *ticket);

/* Takes as much of the offer as fits the buffer of `op`, and then completes that. */
void flow_accept(struct peer *peer, struct op *op, struct wire_ticket ticket);

void flow_decline(struct peer *peer, uint64_t id, int error);

/* Ends the payloads, pushed or offered, whose operations belong to a closing endpoint or region.
 * They complete with ESHUTDOWN, and the peer hears of `error`. */
void flows_recall(struct peer *peer, const void *holder, int error);

void flows_fail(struct peer *peer, int error);

bool flow_on_accept(struct peer *peer, struct wire_accept accept);
void flow_on_landed(struct peer *peer, uint64_t id);
bool flow_on_stands(struct peer *peer, uint64_t id);
void flow_on_finished(struct peer *peer, uint64_t id, int error);
void flow_on_withdrawn(struct peer *peer, uint64_t id, int error);
struct transfer *flow_find_sink(struct channel *channel, uint64_t id);
void flow_source_failed(struct channel *channel, struct transfer *source, int error);
void flow_sink_done(struct channel *channel, struct transfer *sink, int error);
