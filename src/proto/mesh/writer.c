/* Gathers a connection's acknowledgements, frames and chunks into one write. */
#include "proto/mesh/session.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PIECES_MAX = 64,         /* one for each bit of a word */
    ACK_ALONGSIDE = 4 * KIB, /* below this, a plain send is worth more than the memory */
};

static bool has_unwritten(const struct outbound *out)
{
    return out->control_at < out->control_end || out->extra || out->frames_at < out->frames_end ||
           !list_empty(&out->staged);
}

static void add_control(struct outbound *out, const void *frame, size_t size)
{
    memcpy(out->control + out->control_end, frame, size);
    out->control_end += size;
}

/* Null if memory has run out. */
static char *add_extra(struct outbound *out, size_t size)
{
    char *extra = realloc(out->extra, out->extra_end + size);
    if (!extra)
        return NULL;
    out->extra = extra;
    out->extra_end += size;
    return extra + out->extra_end - size;
}

/* The stream is leaving this connection, which must still finish the frames that it has begun. */
bool connection_detach_frames(struct connection *connection)
{
    struct outbound *out = &connection->out;
    if (out->frames_at == out->frames_end)
        return true;
    char *copy = add_extra(out, out->frames_end - out->frames_at);
    while (copy && out->frames_at < out->frames_end) {
        struct iovec pieces[PIECES_MAX];
        size_t count = replay_slice(&connection->session->replay, out->frames_at, out->frames_end,
                                    pieces, PIECES_MAX);
        for (size_t i = 0; i < count; i++) {
            copy = mempcpy(copy, pieces[i].iov_base, pieces[i].iov_len);
            out->frames_at += pieces[i].iov_len;
        }
    }
    return copy != NULL;
}

static NOINLINE void plan_interfaces(struct connection *connection)
{
    const struct mesh *mesh = connection->mesh;
    size_t size = min_u64(mesh->config.interface_count, INTERFACES_MAX) * sizeof(struct interface);
    struct count_frame head = {{(uint32_t)(sizeof head.count + size), FRAME_INTERFACES, 0, 0},
                               {mesh->interfaces_version}};
    char *frame = add_extra(&connection->out, sizeof head + size);
    if (frame) {
        memcpy(mempcpy(frame, &head, sizeof head), mesh->config.interfaces, size);
        connection->interfaces_told = mesh->interfaces_version;
    }
}

static void plan_ack(struct connection *connection, enum frame_type type)
{
    struct session *session = connection->session;
    struct ack_frame frame = {{sizeof frame.ack, (uint8_t)type, 0, 0},
                              {session->taken, connection->in.chunks}};
    add_control(&connection->out, &frame, sizeof frame);
    connection->ack_due = false;
    connection->in.chunks_reported = connection->in.chunks;
    /* Only a failure of the ordered connection leads to a repeat, so only there does it count. */
    if (connection == session->ordered) {
        session->taken_reported = session->taken;
        session->ticks_unreported = 0;
    }
}

static bool ack_should_ride(const struct connection *connection)
{
    const struct session *session = connection->session;
    return session->taken - session->taken_reported >= ACK_ALONGSIDE ||
           session->ticks_unreported > 0 || session->state != SESSION_OPEN ||
           connection->in.chunks != connection->in.chunks_reported;
}

static void plan_stream(struct connection *connection)
{
    struct session *session = connection->session;
    struct outbound *out = &connection->out;
    if (unlikely(session->drop_count > 0)) {
        add_control(out, session->drops, session->drop_count * sizeof *session->drops);
        session->drop_count = 0;
    }
    if (unlikely(session->must_resume)) {
        struct count_frame resume = {{sizeof resume.count, FRAME_RESUME, 0, 0},
                                     {session->acknowledged}};
        add_control(out, &resume, sizeof resume);
        out->frames_at = session->acknowledged;
        fault_count_replay(session, session->pushed_end - session->acknowledged);
        session->must_resume = false;
    }
    if (unlikely(connection->interfaces_told != connection->mesh->interfaces_version))
        plan_interfaces(connection);
    if (unlikely(session->started_sources > 0) && session->pushed_end != session->replay.end)
        lanes_note_frames(connection);
    out->frames_end = session->pushed_end = session->replay.end;
}

static void plan(struct connection *connection)
{
    struct session *session = connection->session;
    struct outbound *out = &connection->out;
    out->control_at = out->control_end = 0;
    if (likely(session->state != SESSION_CLOSED)) {
        if (connection == session->ordered)
            plan_stream(connection);
        if (unlikely(session_is_striped(session) || session_has_bulk(session)))
            stripe_stage(connection);
    }
    if (connection->ack_due || (has_unwritten(out) && ack_should_ride(connection)))
        plan_ack(connection, FRAME_ACK);
}

/* Describes a chunk from its byte `at` on. */
static size_t gather_chunk(struct chunk *chunk, size_t at, struct iovec *pieces)
{
    size_t count = 0;
    if (at < sizeof chunk->header)
        pieces[count++] = (struct iovec){(char *)&chunk->header + at, sizeof chunk->header - at};
    at = at < sizeof chunk->header ? 0 : at - sizeof chunk->header;
    if (chunk->copy) {
        pieces[count] = (struct iovec){chunk->copy + at, chunk_size(chunk) - at};
        return count + 1;
    }
    return count + buffer_slice(chunk->source->buffer, chunk->header.chunk.offset + at,
                                chunk_size(chunk) - at, pieces + count);
}

static size_t gather(struct connection *connection, struct iovec pieces[PIECES_MAX],
                     uint64_t *zero_copy)
{
    struct outbound *out = &connection->out;
    size_t count = 0;
    if (out->control_at < out->control_end)
        pieces[count++] =
            (struct iovec){out->control + out->control_at, out->control_end - out->control_at};
    if (unlikely(out->extra))
        pieces[count++] =
            (struct iovec){out->extra + out->extra_at, out->extra_end - out->extra_at};
    count += replay_slice(&connection->session->replay, out->frames_at, out->frames_end,
                          pieces + count, PIECES_MAX - count);
    size_t at = out->chunk_at;
    list_for_each (link, &out->staged) {
        if (count + 1 + BUFFER_PIECES > PIECES_MAX)
            break;
        struct chunk *chunk = chunk_at(link);
        size_t end = count + gather_chunk(chunk, at, pieces + count);
        for (; count < end; count++)
            if (!chunk->copy && chunk->source->is_zero_copy &&
                pieces[count].iov_len >= tuning.zero_copy_min)
                *zero_copy |= (uint64_t)1 << count;
        at = 0;
    }
    return count;
}

/* Returns how much of `size` that was. */
static NOINLINE size_t consume_extra(struct outbound *out, size_t size)
{
    size = min_u64(size, out->extra_end - out->extra_at);
    if ((out->extra_at += size) == out->extra_end) {
        free(out->extra);
        out->extra = NULL;
        out->extra_at = out->extra_end = 0;
    }
    return size;
}

static void consume(struct connection *connection, size_t size)
{
    struct outbound *out = &connection->out;
    size_t control = min_u64(size, out->control_end - out->control_at);
    out->control_at += control;
    size -= control;
    if (unlikely(out->extra))
        size -= consume_extra(out, size);
    size_t frames = min_u64(size, out->frames_end - out->frames_at);
    out->frames_at += frames;
    out->chunk_at += size - frames;
    list_for_each_safe (link, &out->staged) {
        size_t whole = sizeof(struct chunk_frame) + chunk_size(chunk_at(link));
        if (out->chunk_at < whole)
            break;
        out->chunk_at -= whole;
        free(chunk_at(link)->copy);
        chunk_at(link)->copy = NULL;
        list_remove(link);
        list_append(&connection->in_flight, link);
    }
}

static bool has_more_to_plan(const struct connection *connection)
{
    const struct session *session = connection->session;
    if (connection->ack_due || session_has_bulk(session))
        return true;
    return connection == session->ordered &&
           (session->must_resume || session->drop_count > 0 ||
            connection->interfaces_told != connection->mesh->interfaces_version ||
            connection->out.frames_end != session->replay.end);
}

static ssize_t write_plain(struct connection *connection, const struct iovec *pieces, size_t count,
                           uint64_t zero_copy)
{
    struct network *network = connection->mesh->config.network;
    ssize_t written =
        unlikely(zero_copy)
            ? network->write_zero_copy(network, &connection->socket, pieces, count, zero_copy)
            : network->write(network, &connection->socket, pieces, count);
    /* Piece by piece, until the one at fault is the first. */
    if (unlikely(written == -EFAULT) && count > 1)
        written = network->write(network, &connection->socket, pieces, 1);
    rail_count_sent(connection->traffic, written > 0 ? (size_t)written : 0);
    return written;
}

/* One write at most, so that reading gets its turn. */
bool connection_write(struct connection *connection)
{
    struct session *session = connection->session;
    if (unlikely(connection->socket.wants_write || connection->broken))
        return false;
    if (likely(!connection_has_unwritten(connection)))
        plan(connection);
    if (unlikely(connection->broken))
        return false;
    struct iovec pieces[PIECES_MAX];
    uint64_t zero_copy = 0;
    size_t count = gather(connection, pieces, &zero_copy);
    if (count == 0 && !has_unsent_records(connection))
        return false;

    ssize_t written = unlikely(connection->encryption)
                          ? encryption_write(connection, pieces, count)
                          : write_plain(connection, pieces, count, zero_copy);
    connection->has_unacked = true;
    session_schedule_tick(session);
    if (unlikely(written < 0)) {
        /* The peer's last words may still be unread, so it is the reader that closes. */
        if (written == -EAGAIN)
            connection_want_write(connection, true);
        else
            connection->broken = (int)-written;
        if (written == -EFAULT)
            session_urge(&session->channel);
        if (written == -ENOMEM && connection->encryption)
            session_fail_later(session, ENOMEM); /* the socket is sound, so the reader would not */
        return false;
    }
    consume(connection, (size_t)written);
    if (connection_has_unwritten(connection) || has_more_to_plan(connection))
        session_mark_dirty(session);
    return true;
}

bool connection_has_unwritten(const struct connection *connection)
{
    return has_unwritten(&connection->out) || has_unsent_records(connection);
}

/* The last write on a connection with nothing unwritten. If it fails, the peer dials again. */
void connection_write_last(struct connection *connection, enum frame_type type)
{
    struct outbound *out = &connection->out;
    out->control_at = out->control_end = 0;
    plan_ack(connection, type);
    connection_write(connection);
}
