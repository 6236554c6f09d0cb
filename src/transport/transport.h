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

static inline void transport_extend_address(const struct transport *transport,
                                            struct long_address *address)
{
    tcp_extend_address(&transport->tcp, address);
}

/* One round of sending and receiving; true if anything happened. A round that is not thorough
 * skips the timers, and all system calls unless TCP is in use. */
bool transport_poll(struct transport *transport, bool thorough);

/* Writes what must not wait for the next poll. */
void transport_end_poll(struct transport *transport);

/* After a poll that found nothing: how many more would find nothing, while the lookout stays quiet.
 * Those that the caller leaves out must be reported before the next. */
unsigned transport_foresee_lull(struct transport *transport, struct lookout *lookout);
void transport_skip_polls(struct transport *transport, unsigned count);

/* Returns 0 if there is work to do. Otherwise the poller's descriptor will be ready when there is,
 * and a thorough poll is due by the time returned. */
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

/* After an application's frames: they go now, unless they are part of a burst. Not from an event.
 */
static ALWAYS_INLINE void channel_push(struct channel *channel)
{
    if (channel->kind == CHANNEL_TCP)
        session_push(channel);
}

/* Pushes between these two count as one. With `at_once`, that one does not join a burst. */
static inline void channel_gather(struct channel *channel)
{
    if (channel->kind == CHANNEL_TCP)
        session_gather(channel);
}

static inline void channel_release(struct channel *channel, bool at_once)
{
    if (channel->kind == CHANNEL_TCP)
        session_release(channel, at_once);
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

/* The peer's number in its job. Negative if it has none, or has yet to answer. */
int channel_rank(const struct channel *channel);

/* Names the peer for people. */
void channel_describe(const struct channel *channel, const struct address *address, char *text,
                      size_t size);
