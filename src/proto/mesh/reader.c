/* Turns a path's bytes into frames. Only whole frames take effect; chunks go straight to their
 * sinks. */
#include "proto/mesh/session.h"

#include <errno.h>
#include <stdlib.h>

enum {
    READS_PER_TURN = 16,
    BEFORE_CHUNKS = 4 * KIB, /* a read that may run into a chunk stays short, to copy little */
    ACK_BY_ITSELF = REPLAY_WINDOW / 4,
};

_Static_assert((size_t)ACK_BY_ITSELF > PUSHED_MAX, "a reply carries a push's acknowledgement");

static void drop_leftover(struct inbound *in)
{
    if (in->leftover != in->short_leftover)
        free(in->leftover);
    in->leftover = NULL;
    in->leftover_size = 0;
}

static bool keep_leftover(struct inbound *in, const char *bytes, size_t size)
{
    in->leftover = size <= sizeof in->short_leftover ? in->short_leftover : malloc(size);
    if (!in->leftover)
        return false;
    memcpy(in->leftover, bytes, size);
    in->leftover_size = size;
    return true;
}

void path_stop_reading(struct path *path)
{
    drop_leftover(&path->in);
    path->in.sink = NULL;
}

static bool on_engine_frame(struct path *path, struct frame frame, const void *body)
{
    struct session *session = path->session;
    uint64_t position = path->in.position;
    uint64_t end = path->in.position += sizeof frame + frame.size;
    if (unlikely(!path->in.has_position))
        return false;
    if (unlikely(position != session->taken))
        return end <= session->taken; /* a replay of what came by another path */
    session->taken = end;
    session->mesh->config.events->frame(&session->channel, frame, body);
    return true;
}

static bool on_ack(struct path *path, const struct wire_ack *ack)
{
    struct session *session = path->session;
    if (ack->position > session->pushed_end)
        return false;
    if (unlikely(session->stall.since) && ack->position > session->acknowledged)
        stall_end(session);
    session->acknowledged = max_u64(session->acknowledged, ack->position);
    session_trim(session);
    if (unlikely(session->state == SESSION_FINISHING))
        session_urge(&session->channel);
    return path->state == PATH_RETIRED || stripe_on_receipt(path, ack->chunks);
}

static bool on_resume(struct path *path, uint64_t position)
{
    struct session *session = path->session;
    if (position > session->taken || path->is_lane)
        return false;
    path->in.has_position = true;
    path->in.position = position;
    rails_on_resume(path);
    /* The peer may have missed an acknowledgement, and nothing new need ever follow. */
    session->taken_reported = min_u64(session->taken_reported, position);
    return true;
}

static bool on_interfaces(struct path *path, const struct wire_count *version, size_t size)
{
    const struct interface *interfaces = (const void *)(version + 1);
    size_t count = (size - sizeof *version) / sizeof *interfaces;
    if (size < sizeof *version || size != sizeof *version + count * sizeof *interfaces ||
        version->value > UINT32_MAX || !interfaces_are_valid(interfaces, count))
        return false;
    routes_update(path->session, (uint32_t)version->value, interfaces, count);
    return true;
}

static bool on_frame(struct path *path, struct frame frame, const void *body)
{
    const struct wire_count *count = body;
    if (likely(frame.type < FRAME_CHUNK))
        return on_engine_frame(path, frame, body);
    if (frame.type == FRAME_ACK)
        return frame.size == sizeof(struct wire_ack) && on_ack(path, body);
    if (frame.type == FRAME_INTERFACES)
        return on_interfaces(path, body, frame.size);
    if (frame.size != sizeof *count)
        return false;
    if (frame.type == FRAME_DROP)
        rails_on_drop(path, count->value, frame.flags & FLAG_FAULT);
    return frame.type == FRAME_DROP ||
           (frame.type == FRAME_RESUME && on_resume(path, count->value));
}

static void advance_chunk(struct path *path, size_t size)
{
    path->in.chunk_at += size;
    if (path->in.chunk_at == path->in.chunk_end)
        sink_end_chunk(path);
}

/* Returns how many bytes the first item took, 0 if it is incomplete, or -EPROTO. */
static ssize_t parse_one(struct path *path, const char *bytes, size_t size)
{
    struct inbound *in = &path->in;
    if (size < sizeof(struct frame))
        return 0;
    struct frame frame = *(const struct frame *)bytes;
    if (likely(frame.type != FRAME_CHUNK)) {
        if (unlikely(frame.size > HEADER_MAX + PAYLOAD_MAX))
            return -EPROTO;
        if (size - sizeof frame < frame.size)
            return 0;
        return on_frame(path, frame, bytes + sizeof frame) ? (ssize_t)(sizeof frame + frame.size)
                                                           : -EPROTO;
    }
    if (size < sizeof(struct chunk_frame))
        return 0;
    if (!sink_begin_chunk(path, *(const struct chunk_frame *)bytes))
        return -EPROTO;
    size_t present = min_u64(size - sizeof(struct chunk_frame), in->chunk_end - in->chunk_at);
    if (in->sink)
        buffer_write(in->sink->buffer, in->chunk_at, bytes + sizeof(struct chunk_frame), present);
    advance_chunk(path, present);
    return (ssize_t)(sizeof(struct chunk_frame) + present);
}

static void parse(struct path *path, const char *bytes, size_t size)
{
    while (size > 0 && path->state != PATH_CLOSED) {
        ssize_t used = parse_one(path, bytes, size);
        if (unlikely(used < 0))
            session_end(path->session, EPROTO, "it sent a malformed frame");
        else if (used == 0 && !keep_leftover(&path->in, bytes, size))
            path_failed(path, ENOMEM);
        if (used <= 0)
            return;
        bytes += used;
        size -= (size_t)used;
    }
}

/* After a write has taken a reset's error, a read shows only the end. */
static int failed_read(struct path *path, ssize_t result)
{
    if (result < 0)
        return (int)result;
    path->hung_up = !path->broken || path->broken == EPIPE;
    return -ECONNRESET;
}

/* Each returns 1 if there may be more to read, 0 if that was all, or a negative errno. */

static int read_frames(struct path *path)
{
    struct network *network = path->mesh->config.network;
    struct inbound *in = &path->in;
    char *inbox = path->mesh->inbox;
    size_t kept = in->leftover_size;
    struct iovec room = {inbox + kept, INBOX_SIZE - kept};
    if (unlikely(path->session->open_sinks > 0) && kept <= sizeof in->short_leftover)
        room.iov_len = BEFORE_CHUNKS;

    ssize_t got = network->read(network, &path->socket, &room, 1);
    if (got <= 0)
        return failed_read(path, got);
    rail_count_received(path->traffic, (size_t)got);
    if (unlikely(kept > 0)) {
        memcpy(inbox, in->leftover, kept);
        drop_leftover(in);
    }
    parse(path, inbox, kept + (size_t)got);
    return (size_t)got == room.iov_len;
}

/* The header of what follows comes along, so that a run of chunks takes one read each. */
static int read_chunk(struct path *path)
{
    struct network *network = path->mesh->config.network;
    struct inbound *in = &path->in;
    struct iovec room[BUFFER_PIECES + 1];
    char next[sizeof(struct chunk_frame)] = {0};
    size_t left = in->chunk_end - in->chunk_at;
    bool is_direct = in->sink && !buffer_is_coded(in->sink->buffer);
    size_t wanted = is_direct ? left : min_u64(left, INBOX_SIZE);
    size_t count = 1;
    if (is_direct)
        count = buffer_slice(in->sink->buffer, in->chunk_at, left, room);
    else
        room[0] = (struct iovec){path->mesh->inbox, wanted};
    if (wanted == left)
        room[count++] = (struct iovec){next, sizeof next};

    ssize_t got = network->read(network, &path->socket, room, count);
    if (unlikely(got == -EFAULT) && is_direct) {
        sink_fail(path);
        return 1;
    }
    if (got <= 0)
        return failed_read(path, got);
    rail_count_received(path->traffic, (size_t)got);
    size_t payload = min_u64((size_t)got, left);
    if (in->sink && !is_direct)
        buffer_write(in->sink->buffer, in->chunk_at, path->mesh->inbox, payload);
    advance_chunk(path, payload);
    if ((size_t)got > left)
        parse(path, next, (size_t)got - left);
    return (size_t)got == wanted + (wanted == left ? sizeof next : 0);
}

static void schedule_ack(struct session *session)
{
    if (session->taken - session->taken_reported >= ACK_BY_ITSELF && session->ordered) {
        session->ordered->ack_due = true;
        session_urge(&session->channel);
    }
    session_watch(session);
}

bool path_read(struct path *path)
{
    int status = 1;
    int reads = 0;
    while (status > 0 && reads++ < READS_PER_TURN && path->state != PATH_CLOSED)
        status = path->in.chunk_at < path->in.chunk_end ? read_chunk(path) : read_frames(path);
    if (status == -EAGAIN && reads == 1)
        return false;
    if (status < 0 && status != -EAGAIN)
        path_failed(path, path->broken ? path->broken : -status);
    if (path->session->state != SESSION_CLOSED)
        schedule_ack(path->session);
    return true;
}
