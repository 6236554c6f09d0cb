/* Moving payloads that do not fit one frame, for every kind of operation and both transports.
 *
 * Eager: the request carries the first part, and MORE frames follow it directly.
 *
 * Rendezvous: the request carries only an RTS (request to send). The other side answers CTS (clear
 * to send) once it has a buffer, the channel moves the bytes between the two buffers, and FIN
 * releases the source.
 *
 * Zero copy: the kernel reads the source's own pages, at any time until the sink has them. A source
 * that is withdrawn must not turn into a message of whatever its owner writes there next. So it is
 * held until ZERO_COPY_HOLD_MS after the CTS, and a sink that took longer than that asks with
 * REVALIDATE whether the source was withdrawn, before it completes. */
#pragma once

#include "engine/peer.h"

/* One end of a rendezvous. */
struct rendezvous {
    struct transfer transfer;
    struct list link;
    struct op *op;
    bool is_sink, has_cts;
    bool is_revalidating; /* the channel has let go of this sink, which awaits VALID or WITHDRAWN */
    uint64_t cts_at;      /* kept only for zero copy */
};

/* ---- eager.c ---- */

/* Sends what is left of `op`, then completes it or queues it for its answer. False without room. */
bool eager_send_rest(struct peer *peer, struct op *op);

/* Starts to put `assembly.size` bytes into the operation's buffer, as far as they fit, and
 * completes it after the last. Both return false for a malformed frame. */
bool assembly_start(struct peer *peer, struct assembly assembly, struct iovec part);
bool assembly_continue(struct peer *peer, struct iovec part);

/* ---- rendezvous.c ---- */

/* For a payload of medium size, eager is quicker alone, and rendezvous in a stream. */
bool rendezvous_is_quicker(const struct peer *peer, size_t size);

/* Makes `op` a source, which completes when the sink has finished. False if it failed instead. */
bool rendezvous_start(struct peer *peer, struct op *op, struct wire_rts *rts);

/* Answers an RTS: takes as much of its payload as fits the buffer of `op`, and then completes that.
 */
void rendezvous_accept(struct peer *peer, struct op *op, struct wire_rts rts);

void rendezvous_decline(struct peer *peer, uint64_t id, int error);

/* Ends the payloads, eager or by rendezvous, whose operations belong to a closing endpoint or
 * region. They complete with ESHUTDOWN, and the peer hears of `error`. */
void payloads_withdraw(struct peer *peer, const void *holder, int error);

void payloads_fail(struct peer *peer, int error);

bool rendezvous_on_cts(struct peer *peer, struct wire_cts cts);
void rendezvous_on_revalidate(struct peer *peer, uint64_t id);
bool rendezvous_on_valid(struct peer *peer, uint64_t id);
void rendezvous_on_fin(struct peer *peer, uint64_t id, int error);
void rendezvous_on_withdrawn(struct peer *peer, uint64_t id, int error);
struct transfer *rendezvous_find_sink(struct channel *channel, uint64_t id);
void rendezvous_source_failed(struct channel *channel, struct transfer *source, int error);
void rendezvous_sink_done(struct channel *channel, struct transfer *sink, int error);
