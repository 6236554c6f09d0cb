/* One worker address and the two ways to reach it: shared memory inside a host, TCP between them.
 * It moves frames and transfers, and reports a channel's end; it knows nothing of their meaning. */
#pragma once

#include "base/settings.h"
#include "transport/shm/shm.h"
#include "transport/tcp/tcp.h"

struct transport {
    struct shm shm;
    struct tcp tcp;
    struct poller poller;
    struct address address; /* of the endpoint that it was opened with */
};

int transport_open(struct transport *transport, const struct settings *settings, uint32_t endpoint,
                   const struct channel_events *events, void *context);

/* Every channel must have been closed. */
void transport_close(struct transport *transport);

/* Never from an event. It may raise some, and `admit` for this very peer: it then returns -EEXIST.
 * Other failures come with their reason. */
int transport_connect(struct transport *transport, const struct address *address,
                      const struct ip_list *more, struct channel **channel, const char **why);

/* That peer may call, knowing only the short address. */
static inline void transport_expect(struct transport *transport, const struct address *address)
{
    if (transport->tcp.mesh)
        mesh_expect(transport->tcp.mesh, address);
}

/* Reports the use and failures of rails. Before any channel; the observer must outlive it. */
static inline void transport_observe(struct transport *transport, struct mesh_observer *observer)
{
    if (transport->tcp.mesh)
        mesh_observe(transport->tcp.mesh, observer);
}

static inline void transport_extend_address(const struct transport *transport,
                                            struct long_address *address)
{
    tcp_extend_address(&transport->tcp, address);
}

/* ---- Progress. The engine decides when; a result tells whether anything happened. ---- */

/* Makes no system call unless there is work to do. */
static ALWAYS_INLINE bool transport_poll_memory(struct transport *transport)
{
    return shm_poll(&transport->shm);
}

/* Rings that have been idle since the last call are no longer polled: their senders notify. */
static inline void transport_demote_idle_rings(struct transport *transport)
{
    shm_sweep(&transport->shm);
}

/* Serves every socket that is ready, except one that is read directly. */
bool transport_run_poller(struct transport *transport);

bool transport_run_timers(struct transport *transport, uint64_t now);

/* The `enum activity` since the last call. */
static inline unsigned transport_take_activity(struct transport *transport)
{
    unsigned activity = transport->tcp.activity;
    transport->tcp.activity = 0;
    return activity;
}

/* For how many times in a row the poller has reported the same socket again. */
static inline unsigned transport_streak(const struct transport *transport)
{
    return transport->tcp.streak;
}

/* Takes that socket out of the poller, to be read directly, which saves a system call and a wake-up
 * in the kernel for each packet. It returns there by itself once another socket is ready. */
static inline void transport_start_direct(struct transport *transport)
{
    tcp_start_direct(&transport->tcp);
}

static inline void transport_stop_direct(struct transport *transport)
{
    tcp_stop_direct(&transport->tcp);
}

static inline bool transport_has_direct(const struct transport *transport)
{
    return transport->tcp.direct != NULL;
}

static inline bool transport_read_direct(struct transport *transport)
{
    return tcp_read_direct(&transport->tcp);
}

/* Whether a flush has work to do. */
static ALWAYS_INLINE bool transport_has_output(const struct transport *transport)
{
    return transport->tcp.mesh && mesh_is_dirty(transport->tcp.mesh);
}

static inline bool transport_flush(struct transport *transport)
{
    return transport->tcp.mesh && mesh_flush(transport->tcp.mesh);
}

/* A flush, if a channel has been urged. */
static ALWAYS_INLINE void transport_flush_urgent(struct transport *transport)
{
    if (transport->tcp.mesh && unlikely(mesh_is_urgent(transport->tcp.mesh)))
        mesh_flush(transport->tcp.mesh);
}

/* channel_write() for every channel. */
static inline void transport_write(struct transport *transport)
{
    if (transport->tcp.mesh)
        mesh_push(transport->tcp.mesh);
}

/* Returns 0 if there is work to do. Otherwise the poller's descriptor will be ready when there is,
 * and the timers are due by the time returned. */
uint64_t transport_prepare_sleep(struct transport *transport);

/* ---- Sending. Frames are reserved, filled in and committed, one at a time. ---- */

/* Room for a body of at most HEADER_MAX + PAYLOAD_ASSURED bytes, or null: try after a poll. */
static ALWAYS_INLINE void *channel_reserve(struct channel *channel, size_t size)
{
    return likely(channel->kind == CHANNEL_SHM) ? shm_reserve(channel, size)
                                                : session_reserve(channel, size);
}

static ALWAYS_INLINE void channel_commit(struct channel *channel, struct frame frame)
{
    if (likely(channel->kind == CHANNEL_SHM))
        shm_commit(channel, frame);
    else
        session_commit(channel, frame);
}

/* Sends a header and as much of a payload as suits the channel: at least PAYLOAD_ASSURED bytes, or
 * all that is left. Advances `offset`. False, with nothing sent, if there is no room. */
bool channel_send_part(struct channel *channel, struct frame frame, const void *header,
                       const struct buffer *payload, size_t *offset, size_t end);

/* Whether committed frames wait for a write or a flush. */
static ALWAYS_INLINE bool channel_is_buffered(const struct channel *channel)
{
    return channel->kind == CHANNEL_TCP;
}

static inline size_t channel_unwritten(const struct channel *channel)
{
    return channel_is_buffered(channel) ? session_unwritten(channel) : 0;
}

/* Sends the committed frames on their way. It raises no event, and is not called from one. */
static inline void channel_write(struct channel *channel)
{
    if (channel_is_buffered(channel))
        session_push(channel);
}

/* After a write: whether it left frames behind for want of room. The second call tries again. */
static inline bool channel_is_blocked(const struct channel *channel)
{
    return channel_is_buffered(channel) && session_is_blocked(channel);
}

/* What is committed waits for a connection. */
static inline bool channel_is_dialling(const struct channel *channel)
{
    return channel_is_buffered(channel) && session_is_dialling(channel);
}

static inline void channel_write_again(struct channel *channel)
{
    if (channel_is_buffered(channel))
        session_push_again(channel);
}

/* After frames that someone waits for: they go by the end of this poll, and not the next. */
static inline void channel_urge(struct channel *channel)
{
    if (channel->kind == CHANNEL_TCP)
        session_urge(channel);
}

/* Bytes of committed frames that would be lost if this process died now. */
static inline size_t channel_in_flight(const struct channel *channel)
{
    return channel->kind == CHANNEL_TCP ? session_in_flight(channel) : shm_in_flight(channel);
}

static inline bool channel_outlives_sender(const struct channel *channel)
{
    return channel->kind == CHANNEL_SHM && shm_is_passed(channel);
}

/* Whether the peer has ever taken the call. */
static inline bool channel_was_answered(const struct channel *channel)
{
    return channel->kind == CHANNEL_TCP ? *session_host(channel) : shm_was_answered(channel);
}

static inline bool channel_outage(const struct channel *channel, struct outage *outage)
{
    return channel->kind == CHANNEL_TCP && session_outage(channel, outage);
}

/* Of a peer on this host, or else 0. */
static inline int channel_pid(const struct channel *channel)
{
    return channel->kind == CHANNEL_SHM ? shm_pid(channel) : 0;
}

/* As in FI_WEFT_TRANSPORTS. */
static inline const char *channel_transport_name(const struct channel *channel)
{
    return channel->kind == CHANNEL_SHM ? "shm" : "tcp";
}

/* The peer's number in its job. Negative if it has none, or has yet to answer. */
int channel_rank(const struct channel *channel);

/* Names the peer for people. */
void channel_describe(const struct channel *channel, const struct address *address, char *text,
                      size_t size);
