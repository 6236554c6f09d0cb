/* A session's life, and its stream of frames on the sending side. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

void session_schedule_tick(struct session *session)
{
    list_append_once(&session->mesh->ticking, &session->tick_link);
}

void session_end(struct session *session, int error, const char *why)
{
    if (session->is_unclaimed)
        session->channel.ops->close(&session->channel);
    else
        session->mesh->config.events->ended(&session->channel, error, why);
}

void session_fail_later(struct session *session, int error)
{
    session->failure = error;
    session_urge(&session->channel);
}

static void session_finish(struct channel *channel)
{
    struct session *session = session_of(channel);
    session->state = SESSION_FINISHING;
    session_urge(channel);
    session_schedule_tick(session);
}

static void session_close(struct channel *channel)
{
    struct session *session = session_of(channel);
    struct mesh *mesh = session->mesh;
    session->state = SESSION_CLOSED;
    /* A last acknowledgement spares a leaving peer the detour of dialling again to find out. */
    if (session->ordered && session->taken != session->taken_reported) {
        session->ordered->ack_due = true;
        connection_write(session->ordered);
    }
    while (!list_empty(&session->connections))
        connection_close(connection_at(session->connections.next));
    unauthenticated_forget(mesh, session->id);
    replay_trim(&session->replay, &mesh->blocks, session->replay.end);
    free(session->routes);
    map_remove(&mesh->sessions, session->id.words[0]);
    list_remove(&session->tick_link);
    list_remove(&session->use.link);
    list_remove(&session->dirty_link);
    list_append(&mesh->closed_sessions, &session->dirty_link);
}

static const struct channel_ops session_ops = {
    .source_open = stripe_source_open,
    .source_start = stripe_source_start,
    .source_close = stripe_source_close,
    .sink_open = sink_open,
    .sink_close = sink_close,
    .finish = session_finish,
    .close = session_close,
};

struct session *session_open(struct mesh *mesh, const struct address *address)
{
    struct public_id id = address_id(address);
    struct session *session = calloc(1, sizeof *session);
    if (!session || map_put(&mesh->sessions, id.words[0], session) < 0) {
        free(session);
        return NULL;
    }
    session->channel = (struct channel){.kind = CHANNEL_TCP,
                                        .eager_limit = (uint32_t)tuning.tcp_eager_limit,
                                        .eager_limit_idle = EAGER_MAX,
                                        .eager_limit_crowded = EAGER_MAX,
                                        .ops = &session_ops};
    session->mesh = mesh;
    session->window = REPLAY_WINDOW;
    session->address = *address;
    session->id = id;
    session->number = ++mesh->sessions_opened;
    replay_init(&session->replay);
    list_init(&session->dirty_link);
    list_init(&session->tick_link);
    list_init(&session->use.link);
    list_init(&session->sources);
    list_init(&session->resend_queue);
    list_init(&session->connections);
    session_schedule_tick(session);
    return session;
}

static NOINLINE bool make_room(struct session *session, size_t size)
{
    if (session_in_flight(&session->channel) >= session->window)
        return false;
    bool in_burst = session->replay.end - session->pushed_end >= KIB;
    if (replay_extend(&session->replay, &session->mesh->blocks, size, in_burst))
        return true;
    /* With frames in flight, an acknowledgement will bring a block back. */
    if (session_in_flight(&session->channel) == 0)
        session_fail_later(session, ENOMEM);
    return false;
}

ALWAYS_INLINE void *session_reserve(struct channel *channel, size_t size)
{
    struct session *session = session_of(channel);
    size += sizeof(struct frame);
    if (unlikely(!replay_has_room(&session->replay, size)) && !make_room(session, size))
        return NULL;
    return session->replay.next + sizeof(struct frame);
}

ALWAYS_INLINE void session_commit(struct channel *channel, struct frame frame)
{
    struct session *session = session_of(channel);
    *(struct frame *)session->replay.next = frame;
    replay_append(&session->replay, sizeof frame + frame.size);
    session_mark_dirty(session);
}

void session_push(struct channel *channel)
{
    struct session *session = session_of(channel);
    if (session->ordered)
        connection_write(session->ordered);
}

bool session_is_blocked(const struct channel *channel)
{
    const struct session *session = session_of(channel);
    const struct connection *connection = session->ordered;
    return connection && !connection->broken &&
           (connection->out.frames_at != session->replay.end || has_unsent_records(connection));
}

bool session_is_dialling(const struct channel *channel)
{
    return !session_of(channel)->ordered;
}

void session_push_again(struct channel *channel)
{
    if (session_is_blocked(channel))
        mesh_writable(&session_of(channel)->ordered->socket);
    session_push(channel);
}

size_t session_unwritten(const struct channel *channel)
{
    const struct session *session = session_of(channel);
    return session->replay.end - session->pushed_end;
}

void session_urge(struct channel *channel)
{
    struct session *session = session_of(channel);
    session_mark_dirty(session);
    session->mesh->urgent = true;
}

size_t session_in_flight(const struct channel *channel)
{
    const struct session *session = session_of(channel);
    return session->replay.end - session->acknowledged;
}

int session_rank(const struct channel *channel)
{
    return session_of(channel)->peer_number ? session_of(channel)->rank : -1;
}

const char *session_host(const struct channel *channel)
{
    return session_of(channel)->host;
}

void session_trim(struct session *session)
{
    /* During a replay the peer may acknowledge frames that are still being written. */
    uint64_t unwritten =
        session->ordered && !session->must_resume ? session->ordered->out.frames_at : NEVER;
    replay_trim(&session->replay, &session->mesh->blocks,
                min_u64(session->acknowledged, unwritten));
}

bool session_flush(struct session *session)
{
    if (unlikely(session->failure)) {
        session_end(session, session->failure, error_text(session->failure));
        return true;
    }
    if (unlikely(session->state == SESSION_FINISHING) &&
        session_in_flight(&session->channel) == 0) {
        session_end(session, 0, NULL);
        return true;
    }
    if (unlikely(session->is_suspended))
        suspend_end_if_needed(session);
    bool wrote = false;
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection->state != CONNECTION_READY)
            continue;
        if (unlikely(connection->broken == EFAULT)) {
            stripe_fail_source(connection);
            return true;
        }
        wrote |= connection_write(connection);
    }
    return wrote;
}

/* An acknowledgement rides on other traffic for a tick, and then goes by itself. */
static bool acknowledge_in_time(struct session *session)
{
    if (session->taken == session->taken_reported)
        return false;
    if (++session->ticks_unreported > 1 && session->ordered) {
        session->ordered->ack_due = true;
        session_urge(&session->channel);
    }
    return true;
}

/* A BYE must arrive, or the peer would take the next session for a sign that it was given up. */
static bool goodbye_is_enough(const struct session *session)
{
    const struct connection *connection = session->ordered;
    size_t in_flight = session_in_flight(&session->channel);
    if (session->finishing_for < tuning.goodbye_timeout || in_flight == 0 ||
        ((const struct frame *)session->replay.next)[-1].type != FRAME_GONE)
        return false;
    bool was_written = !session->was_suspended || session->pushed_end == session->replay.end;
    /* The far kernel's acknowledgement says nothing of a record that its process will reject. */
    return (in_flight == sizeof(struct frame) && was_written) ||
           (connection && !connection->encryption && is_working_rail(connection) &&
            !session->must_resume && connection->out.frames_at == session->replay.end &&
            !connection->has_unacked);
}

void session_tick(struct session *session, uint64_t now, uint64_t elapsed)
{
    if (session->is_suspended)
        return;
    suspend_note_use(session, now);
    bool busy = acknowledge_in_time(session);
    busy |= rails_tick(session, now);
    if (session->state == SESSION_FINISHING) {
        session->finishing_for += session->awaits_descriptor ? 0 : elapsed;
        if (goodbye_is_enough(session)) {
            session_end(session, 0, NULL);
            return;
        }
        busy = true;
    }
    busy |= stall_tick(session, now, elapsed);
    if (session->state != SESSION_CLOSED)
        busy |= dial_tick(session, now, elapsed);
    if (busy && session->state != SESSION_CLOSED)
        session_schedule_tick(session);
}
