/* Closes idle sessions' connections when descriptors run short, and reopens them on demand.
 *
 * Replay makes it safe to close a connection at any moment, so no agreement is needed. A last
 * SUSPEND frame tells the peer that this is no fault, and whichever side next has something to send
 * dials. A suspended session also dials now and then, or a rank that only waits for its peer would
 * never learn of that peer's death. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>

static struct session *oldest_of(const struct list *sessions)
{
    return list_first(sessions, struct session, use.link);
}

static uint64_t stream_total(const struct session *session)
{
    return session->taken + session->replay.end;
}

static void move_to_end(struct list *sessions, struct session *session, uint64_t now)
{
    session->use.at = now;
    session->use.stream_total = stream_total(session);
    list_detach(&session->use.link);
    list_append(sessions, &session->use.link);
}

static bool needs_connection(const struct session *session)
{
    return session_has_undelivered(session) || session->open_sinks > 0 ||
           session->state != SESSION_OPEN;
}

void suspend_note_rail(struct session *session)
{
    session->is_suspended = session->awaits_descriptor = false;
    move_to_end(&session->mesh->connected, session, mesh_now(session->mesh));
}

void suspend_note_use(struct session *session, uint64_t now)
{
    if (session->rail_count > 0 &&
        (session->use.stream_total != stream_total(session) || needs_connection(session)))
        move_to_end(&session->mesh->connected, session, now);
}

/* ---- Suspending and resuming ---- */

static void suspend(struct session *session, uint64_t now)
{
    while (!list_empty(&session->connections))
        connection_close(connection_at(session->connections.next));
    session->is_suspended = session->was_suspended = true;
    session->awaits_descriptor = session->saw_fin = false;
    session->taken_reported = session->taken; /* the next rail starts with an ACK */
    session->fault.error = 0;
    session->probing.current = NULL;
    session->drop_count = 0;
    session->disconnected_for = session->refused_for = session->unanswered_for = 0;
    session->rails_wanted_until = session->lanes_wanted_until = 0;
    stall_end(session);
    move_to_end(&session->mesh->suspended, session, now);
}

static void resume(struct session *session, uint64_t now)
{
    session->is_suspended = false;
    list_detach(&session->use.link);
    dial_more(session, now);
}

void suspend_end_if_needed(struct session *session)
{
    if (needs_connection(session))
        resume(session, mesh_now(session->mesh));
}

/* Half of the time-out, so that a peer that can only be called waits less than all of it. */
uint64_t suspend_deadline(const struct mesh *mesh)
{
    if (list_empty(&mesh->suspended))
        return NEVER;
    return oldest_of(&mesh->suspended)->use.at +
           max_u64(mesh->config.peer_timeout / 2, tuning.tcp_tick);
}

void suspend_tick(struct mesh *mesh, uint64_t now)
{
    while (now >= suspend_deadline(mesh))
        resume(oldest_of(&mesh->suspended), now);
}

static bool is_handshaking(const struct session *session)
{
    list_for_each (link, &session->connections)
        if (connection_at(link)->state > CONNECTION_CONNECTING &&
            connection_at(link)->state < CONNECTION_READY)
            return true;
    return false;
}

void suspend_on_frame(struct connection *connection)
{
    struct session *session = connection->session;
    if (!connection->is_lane && session_has_undelivered(session))
        stall_note_failure(connection, ECONNRESET);
    connection_close(connection);
    session->rails_wanted_until = session->lanes_wanted_until = 0;
    if (session->rail_count == 0 && !needs_connection(session) && !is_handshaking(session))
        suspend(session, mesh_now(session->mesh));
    else
        rails_update(session);
}

/* ---- Finding descriptors ---- */

/* A peer has dialled for a reason, so it gets time for its first frames. */
static bool awaits_first_frames(const struct connection *rail, uint64_t now)
{
    return !rail->dialled && !rail->in.has_position &&
           now < rail->since + tuning.silence_timeout + 4 * rail->health.round_trip;
}

static bool is_idle(const struct session *session, uint64_t now)
{
    if (needs_connection(session) || session->use.stream_total != stream_total(session) ||
        !has_working_rail(session) || is_handshaking(session))
        return false;
    list_for_each (link, &session->connections) {
        const struct connection *connection = connection_at(link);
        if (connection->state == CONNECTION_READY &&
            (connection_has_unwritten(connection) || connection->in.partial ||
             (connection == session->ordered && awaits_first_frames(connection, now))))
            return false;
    }
    return true;
}

bool mesh_close_idle(struct mesh *mesh)
{
    uint64_t now = mesh_now(mesh);
    mesh->shortage.until = now + tuning.rate_memory;
    while (!list_empty(&mesh->connected)) {
        struct session *session = oldest_of(&mesh->connected);
        if (now < session->use.at + tuning.idle_min)
            return false;
        if (!is_idle(session, now)) {
            move_to_end(&mesh->connected, session, now);
            continue;
        }
        log_debug("descriptors are short: closing the idle connections to %s", session->host);
        list_for_each (link, &session->connections)
            if (connection_at(link)->state == CONNECTION_READY)
                connection_write_last(connection_at(link), FRAME_SUSPEND);
        suspend(session, now);
        return true;
    }
    return false;
}

/* All sessions that wait share one attempt for each tick. The reserve is for when no connection
 * has fallen idle in a long time. */
int suspend_others_and_dial(struct session *session, struct route *route, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    struct shortage *shortage = &mesh->shortage;
    if (now < shortage->retry_at)
        return -EAGAIN;
    int status;
    do
        status = dial_route(session, route, DIAL_RAIL);
    while (status == -EMFILE && mesh_close_idle(mesh));

    if (status == -EMFILE) {
        if (shortage->since == 0 || now > shortage->failed_at + tuning.dial_timeout)
            shortage->since = now;
        shortage->failed_at = now;
        if (now < shortage->since + tuning.dial_timeout) {
            shortage->retry_at = now + tuning.tcp_tick / 2;
            return -EAGAIN;
        }
        if (session->was_suspended && !needs_connection(session) && !is_handshaking(session)) {
            suspend(session, now); /* a mere check on the peer is not worth the reserve */
            return -EAGAIN;
        }
        status = dial_route(session, route, DIAL_RAIL_FROM_RESERVE);
    }
    if (status == 0)
        shortage->since = 0;
    return status;
}
