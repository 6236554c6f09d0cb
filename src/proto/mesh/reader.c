/* Turns a connection's bytes into frames, which take effect only when whole. Chunks go straight to
 * their sinks. */
#include "proto/mesh/session.h"

#include <errno.h>
#include <stdlib.h>

enum {
    BEFORE_CHUNKS = 4 * KIB, /* a read that may run into a chunk stays short, to copy little */
    ACK_BY_ITSELF = REPLAY_WINDOW / 4,
};

_Static_assert((size_t)ACK_BY_ITSELF > EAGER_MAX, "a reply carries a push's acknowledgement");

static void drop_partial(struct inbound *in)
{
    if (in->partial != in->short_partial)
        free(in->partial);
    in->partial = NULL;
    in->partial_size = 0;
}

static bool keep_partial(struct inbound *in, const char *bytes, size_t size)
{
    in->partial = size <= sizeof in->short_partial ? in->short_partial : malloc(size);
    if (!in->partial)
        return false;
    memcpy(in->partial, bytes, size);
    in->partial_size = size;
    return true;
}

void connection_stop_reading(struct connection *connection)
{
    drop_partial(&connection->in);
    connection->in.sink = NULL;
}

static bool on_engine_frame(struct connection *connection, struct frame frame, const void *body)
{
    struct session *session = connection->session;
    uint64_t position = connection->in.position;
    uint64_t end = connection->in.position += sizeof frame + frame.size;
    if (unlikely(!connection->in.has_position))
        return false;
    if (unlikely(position != session->taken))
        return end <= session->taken; /* a replay of what came by another connection */
    session->taken = end;
    session->mesh->config.events->frame(&session->channel, frame, body);
    return true;
}

static bool on_ack(struct connection *connection, const struct wire_ack *ack)
{
    struct session *session = connection->session;
    if (ack->position > session->pushed_end)
        return false;
    if (unlikely(session->stall.since) && ack->position > session->acknowledged)
        stall_end(session);
    session->acknowledged = max_u64(session->acknowledged, ack->position);
    session_trim(session);
    if (unlikely(session->state == SESSION_FINISHING))
        session_urge(&session->channel);
    return connection->state == CONNECTION_RETIRED || stripe_on_receipt(connection, ack->chunks);
}

static bool on_suspend(struct connection *connection, const struct wire_ack *ack)
{
    if (!on_ack(connection, ack))
        return false;
    suspend_on_frame(connection);
    return true;
}

static bool on_damaged(struct connection *connection, const struct wire_ack *ack)
{
    if (!on_ack(connection, ack))
        return false;
    encryption_note_damage(connection);
    connection_failed(connection, EBADMSG);
    return true;
}

static bool on_resume(struct connection *connection, uint64_t position)
{
    struct session *session = connection->session;
    if (position > session->taken || connection->is_lane)
        return false;
    connection->in.has_position = true;
    connection->in.position = position;
    rails_on_resume(connection);
    /* The peer may have missed an acknowledgement, and nothing new need ever follow. */
    session->taken_reported = min_u64(session->taken_reported, position);
    return true;
}

static bool on_interfaces(struct connection *connection, const struct wire_count *version,
                          size_t size)
{
    const struct interface *interfaces = (const void *)(version + 1);
    size_t count = (size - sizeof *version) / sizeof *interfaces;
    if (size < sizeof *version || size != sizeof *version + count * sizeof *interfaces ||
        version->value > UINT32_MAX || !interfaces_are_valid(interfaces, count))
        return false;
    routes_update(connection->session, (uint32_t)version->value, interfaces, count);
    return true;
}

static bool on_frame(struct connection *connection, struct frame frame, const void *body)
{
    const struct wire_count *count = body;
    if (likely(frame.type < FRAME_CHUNK))
        return on_engine_frame(connection, frame, body);
    if (frame.type == FRAME_ACK)
        return frame.size == sizeof(struct wire_ack) && on_ack(connection, body);
    if (frame.type == FRAME_SUSPEND)
        return frame.size == sizeof(struct wire_ack) && on_suspend(connection, body);
    if (frame.type == FRAME_DAMAGED)
        return frame.size == sizeof(struct wire_ack) && on_damaged(connection, body);
    if (frame.type == FRAME_INTERFACES)
        return on_interfaces(connection, body, frame.size);
    if (frame.size != sizeof *count)
        return false;
    if (frame.type == FRAME_DROP)
        rails_on_drop(connection, count->value, frame.flags & FLAG_FAULT);
    return frame.type == FRAME_DROP ||
           (frame.type == FRAME_RESUME && on_resume(connection, count->value));
}

static void advance_chunk(struct connection *connection, size_t size)
{
    connection->in.chunk_at += size;
    if (connection->in.chunk_at == connection->in.chunk_end)
        sink_end_chunk(connection);
}

/* Returns how many bytes the first item took, 0 if it is incomplete, or -EPROTO. */
static ssize_t parse_one(struct connection *connection, const char *bytes, size_t size)
{
    struct inbound *in = &connection->in;
    if (size < sizeof(struct frame))
        return 0;
    struct frame frame = *(const struct frame *)bytes;
    if (likely(frame.type != FRAME_CHUNK)) {
        if (unlikely(frame.size > HEADER_MAX + PAYLOAD_MAX))
            return -EPROTO;
        if (size - sizeof frame < frame.size)
            return 0;
        return on_frame(connection, frame, bytes + sizeof frame)
                   ? (ssize_t)(sizeof frame + frame.size)
                   : -EPROTO;
    }
    if (size < sizeof(struct chunk_frame))
        return 0;
    if (!sink_begin_chunk(connection, *(const struct chunk_frame *)bytes))
        return -EPROTO;
    size_t present = min_u64(size - sizeof(struct chunk_frame), in->chunk_end - in->chunk_at);
    if (in->sink)
        buffer_write(in->sink->buffer, in->chunk_at, bytes + sizeof(struct chunk_frame), present);
    advance_chunk(connection, present);
    return (ssize_t)(sizeof(struct chunk_frame) + present);
}

static void parse(struct connection *connection, const char *bytes, size_t size)
{
    while (size > 0 && connection->state != CONNECTION_CLOSED) {
        ssize_t used = parse_one(connection, bytes, size);
        if (unlikely(used < 0))
            session_end(connection->session, EPROTO, "it sent a malformed frame");
        else if (used == 0 && !keep_partial(&connection->in, bytes, size))
            connection_failed(connection, ENOMEM);
        if (used <= 0)
            return;
        bytes += used;
        size -= (size_t)used;
    }
}

ALWAYS_INLINE char *connection_room(const struct connection *connection)
{
    _Static_assert(sizeof(struct frame) + HEADER_MAX + PAYLOAD_MAX + SEALED_MAX <= READ_BUFFER_SIZE,
                   "a record fits behind part of a frame");
    return connection->mesh->read_buffer + connection->in.partial_size;
}

ALWAYS_INLINE void connection_take(struct connection *connection, size_t size)
{
    struct inbound *in = &connection->in;
    char *bytes = connection->mesh->read_buffer;
    if (unlikely(in->chunk_at < in->chunk_end)) {
        size_t payload = min_u64(size, in->chunk_end - in->chunk_at);
        if (in->sink)
            buffer_write(in->sink->buffer, in->chunk_at, bytes, payload);
        advance_chunk(connection, payload);
        bytes += payload;
        size -= payload;
    } else if (unlikely(in->partial)) {
        memcpy(bytes, in->partial, in->partial_size);
        size += in->partial_size;
        drop_partial(in);
    }
    parse(connection, bytes, size);
}

/* After a write has taken a reset's error, a read shows only the end. An end inside a frame says
 * nothing either: that may be a SUSPEND which was cut short. */
static int failed_read(struct connection *connection, ssize_t result)
{
    if (result < 0)
        return (int)result;
    bool is_cut =
        connection->in.partial || (connection->encryption && connection->encryption->partial.bytes);
    connection->saw_fin = (!connection->broken || connection->broken == EPIPE) && !is_cut;
    return -ECONNRESET;
}

/* Each returns 1 if there may be more to read, 0 if that was all, or a negative errno. */

static int read_frames(struct connection *connection)
{
    struct network *network = connection->mesh->config.network;
    struct inbound *in = &connection->in;
    size_t kept = in->partial_size;
    struct iovec room = {connection_room(connection), READ_BUFFER_SIZE - kept};
    if (unlikely(connection->session->open_sinks > 0) && kept <= sizeof in->short_partial)
        room.iov_len = BEFORE_CHUNKS;

    ssize_t got = network->read(network, &connection->socket, &room, 1);
    if (got <= 0)
        return failed_read(connection, got);
    rail_count_received(connection->traffic, (size_t)got);
    connection_take(connection, (size_t)got);
    return (size_t)got == room.iov_len;
}

/* The header of what follows comes along, so that a run of chunks takes one read each. */
static int read_chunk(struct connection *connection)
{
    struct network *network = connection->mesh->config.network;
    struct inbound *in = &connection->in;
    struct iovec room[BUFFER_PIECES + 1];
    char next[sizeof(struct chunk_frame)] = {0};
    size_t left = in->chunk_end - in->chunk_at;
    bool is_direct = in->sink && !buffer_is_generic(in->sink->buffer);
    size_t wanted = is_direct ? left : min_u64(left, READ_BUFFER_SIZE);
    size_t count = 1;
    if (is_direct)
        count = buffer_slice(in->sink->buffer, in->chunk_at, left, room);
    else
        room[0] = (struct iovec){connection->mesh->read_buffer, wanted};
    if (wanted == left)
        room[count++] = (struct iovec){next, sizeof next};

    ssize_t got = network->read(network, &connection->socket, room, count);
    if (unlikely(got == -EFAULT) && is_direct) {
        sink_fail(connection);
        return 1;
    }
    if (got <= 0)
        return failed_read(connection, got);
    rail_count_received(connection->traffic, (size_t)got);
    size_t payload = min_u64((size_t)got, left);
    if (in->sink && !is_direct)
        buffer_write(in->sink->buffer, in->chunk_at, connection->mesh->read_buffer, payload);
    advance_chunk(connection, payload);
    if ((size_t)got > left)
        parse(connection, next, (size_t)got - left);
    return (size_t)got == wanted + (wanted == left ? sizeof next : 0);
}

static NOINLINE int read_records(struct connection *connection)
{
    bool was_full = false;
    ssize_t got = encryption_read(connection, &was_full);
    if (got == -EBADMSG)
        connection->broken = EBADMSG;
    return got > 0 ? was_full : failed_read(connection, got);
}

static int read_once(struct connection *connection)
{
    if (unlikely(connection->encryption))
        return read_records(connection);
    return connection->in.chunk_at < connection->in.chunk_end ? read_chunk(connection)
                                                              : read_frames(connection);
}

static void schedule_ack(struct session *session)
{
    if (session->taken - session->taken_reported >= ACK_BY_ITSELF && session->ordered) {
        session->ordered->ack_due = true;
        session_urge(&session->channel);
    }
    session_schedule_tick(session);
}

bool connection_read(struct connection *connection)
{
    int status = 1;
    size_t reads = 0;
    while (status > 0 && reads++ < tuning.copies_per_turn && connection->state != CONNECTION_CLOSED)
        status = read_once(connection);
    if (status == -EAGAIN && reads == 1)
        return false;
    if (status < 0 && status != -EAGAIN)
        connection_failed(connection, connection->broken ? connection->broken : -status);
    if (connection->session->state != SESSION_CLOSED)
        schedule_ack(connection->session);
    return true;
}
