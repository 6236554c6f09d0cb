/* A session's rails: their health, failover, and which one carries the ordered stream. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <math.h>

#define WINDOW_ROUND_TRIP (1 * MSEC) /* that REPLAY_WINDOW covers at 2 GB/s */

enum {
    TYPICAL_MESSAGE = 16 * KIB,
};

bool has_working_rail(const struct session *session)
{
    list_for_each (link, &session->connections)
        if (is_working_rail(connection_at(link)))
            return true;
    return false;
}

static double best_rate(const struct session *session)
{
    double best = 0;
    list_for_each (link, &session->connections)
        if (is_working_rail(connection_at(link)) && lanes_rate(connection_at(link)) > best)
            best = lanes_rate(connection_at(link));
    return best;
}

/* What a typical message would take. All rails get one measure, or the stream could go round in
 * circles: an untimed one counts as the fastest. */
static double message_time(const struct connection *connection)
{
    uint64_t now = mesh_now(connection->mesh);
    if (now < connection->avoided_until)
        return HUGE_VAL;
    double rate =
        lanes_rate(connection) > 0 ? lanes_rate(connection) : best_rate(connection->session);
    /* Frames queue behind chunks, and the wait for a receipt shows how slowly those move. */
    uint64_t waited = connection->load > 0 ? now - connection->busy_since : 0;
    return (double)max_u64(connection->health.round_trip,
                           waited >= 2 * tuning.queueing_max ? waited : 0) +
           (rate > 0 ? TYPICAL_MESSAGE / rate : 0);
}

static bool is_clearly_quicker(const struct connection *connection, const struct connection *other)
{
    return connection != other &&
           message_time(connection) * 1.5 + (double)tuning.rail_switch_gain < message_time(other);
}

void rails_move_stream(struct session *session, struct connection *connection)
{
    const struct connection *old = session->ordered;
    bool in_mid_frame = old && !old->broken && old->out.frames_at != old->out.frames_end;
    if (connection == old || in_mid_frame)
        return;
    session->ordered = connection;
    session->must_resume = true;
    session->window =
        min_u64(max_u64(connection->health.round_trip / WINDOW_ROUND_TRIP, 1) * REPLAY_WINDOW,
                tuning.replay_window_max);
    /* The last ACK and DROP frames may have been lost with the old connection. */
    connection->ack_due = true;
    list_for_each (link, &session->connections)
        connection_at(link)->drop_told = false;
    session_urge(&session->channel);
}

static void choose_ordered(struct session *session)
{
    struct connection *best = session->ordered;
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection->state == CONNECTION_READY && !connection->is_lane &&
            (!best || (is_working_rail(connection) &&
                       (!is_working_rail(best) || is_clearly_quicker(connection, best)))))
            best = connection;
    }
    if (best)
        rails_move_stream(session, best);
}

/* With both directions on one connection, TCP's own acknowledgements ride on the replies. */
void rails_on_resume(struct connection *connection)
{
    struct session *session = connection->session;
    if (connection->state == CONNECTION_READY && !session_leads(session) &&
        !is_clearly_quicker(session->ordered, connection))
        rails_move_stream(session, connection);
}

/* If the list is full, the peer finds a fault by itself, and hears of a retirement a tick later. */
static void tell_peer_to_drop(struct connection *connection, bool fault)
{
    struct session *session = connection->session;
    connection->drop_told = session->drop_count < DROPS_MAX;
    session_urge(&session->channel);
    if (connection->drop_told)
        session->drops[session->drop_count++] = (struct count_frame){
            {sizeof(struct wire_count), FRAME_DROP, fault ? FLAG_FAULT : 0, 0}, {connection->id}};
}

void rails_update(struct session *session)
{
    choose_ordered(session);
    session_urge(&session->channel);
    session_schedule_tick(session);
    if (fault_is_unconfirmed(session))
        rails_want_all(session, 0);
    dial_more(session, mesh_now(session->mesh));
}

/* Closing it here would look like a fault to the peer, so the peer closes it. */
void rails_retire(struct connection *connection)
{
    tell_peer_to_drop(connection, false);
    connection_withdraw(connection);
    connection_want_write(connection, false);
}

void rails_add(struct connection *connection)
{
    struct session *session = connection->session;
    connection->state = CONNECTION_READY;
    session->rail_count++;
    session->has_dialled |= connection->dialled;
    session->saw_fin = false; /* a peer that completes a handshake has outlived it */
    suspend_note_rail(session);
    connection_check(connection);
    struct mesh *mesh = connection->mesh;
    struct path_news news = {"lo", session->host, 0};
    if (connection->local >= 0)
        news = (struct path_news){interface_name(mesh, connection->local), session->host,
                                  mesh->config.interfaces[connection->local].speed};
    if (mesh->observer)
        connection->traffic = mesh->observer->path_up(mesh->observer, news);
    log_info("path to %s (%s) from %s is up", session->host, ip_format(connection->remote_ip).text,
             interface_name(connection->mesh, connection->local));

    stripe_start_sharing(session);
    list_for_each (link, &session->connections) {
        struct connection *other = connection_at(link);
        /* Of two on one interface the newer stays: the older may be why it was dialled. */
        if (other != connection && other->state == CONNECTION_READY && !other->is_lane &&
            session_leads(session) &&
            (other->local_link == connection->local_link ||
             other->remote_link == connection->remote_link))
            rails_retire(other);
    }
    rails_update(session);
}

void rails_abandon(struct connection *connection, int error)
{
    struct session *session = connection->session;
    uint64_t quiet_for = error == ETIMEDOUT ? connection_check(connection)->quiet_for : 0;
    session->saw_fin |= connection->saw_fin;
    fault_note(connection, error);
    if (!connection->suspect)
        stall_note_failure(connection, error);
    tell_peer_to_drop(connection, true);
    connection_close(connection);
    /* Keepalive reports late, and the time-out runs from when the peer was last heard. */
    if (!has_working_rail(session))
        session->disconnected_for =
            max_u64(session->disconnected_for,
                    min_u64(quiet_for, connection->mesh->config.peer_timeout / 2));
}

void rails_remove(struct connection *connection, int error)
{
    rails_abandon(connection, error);
    rails_update(connection->session);
}

void rails_on_drop(struct connection *via, uint64_t id, bool fault)
{
    struct session *session = via->session;
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection->id != id || connection == via)
            continue;
        if (fault && connection->state == CONNECTION_READY && !connection->is_lane)
            fault_note(connection, ENOLINK);
        connection_close(connection);
        rails_update(session);
        return;
    }
}

void rails_want_all(struct session *session, uint64_t delay)
{
    uint64_t now = mesh_now(session->mesh);
    bool is_news = now >= session->rails_wanted_until;
    session->rails_wanted_until = now + tuning.bulk_linger;
    if (is_news || now + delay < session->rails_wanted_from) {
        session->rails_wanted_from = now + delay;
        session_schedule_tick(session);
        dial_more(session, now);
    }
}

static void examine(struct connection *connection, uint64_t now)
{
    const struct socket_health *health = connection_check(connection);
    bool was_suspect = connection->suspect;
    connection->has_unacked = !health->drained;
    if (!health->silent)
        connection->silent_since = 0;
    else if (connection->silent_since == 0)
        connection->silent_since = now;
    uint64_t timeout = tuning.silence_timeout + 4 * health->round_trip;
    connection->suspect =
        health->silent && now - connection->silent_since >= timeout && health->quiet_for >= timeout;
    if (was_suspect && !connection->suspect)
        session_urge(&connection->session->channel); /* it may take chunks again */
    if (!connection->suspect)
        return;
    if (!was_suspect)
        stall_note_silence(connection);
    if (connection->is_lane)
        return;
    if (!was_suspect)
        stall_note_failure(connection, ETIMEDOUT);
    if (connection->route != NO_ROUTE && !connection->session->routes[connection->route].error)
        connection->session->routes[connection->route].error = ETIMEDOUT;
}

/* With no connection to tell it on, only closing stops the peer from relying on this one. */
static void check_retired(struct connection *connection)
{
    if (!has_working_rail(connection->session))
        connection_close(connection);
    else if (!connection->drop_told)
        tell_peer_to_drop(connection, false);
}

bool rails_tick(struct session *session, uint64_t now)
{
    bool busy = false;
    bool stream_in_use = session->ordered && session->ordered->has_unacked;
    list_for_each_safe (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection->state == CONNECTION_RETIRED)
            check_retired(connection);
        else if (connection->state == CONNECTION_READY && connection->has_unacked)
            examine(connection, now);
        busy |= connection->state == CONNECTION_READY && connection->has_unacked;
        if (connection->state == CONNECTION_READY && connection->encryption)
            busy |= encryption_tick(connection, now);
        if (connection->state == CONNECTION_READY && connection->load > 0 &&
            session_is_striped(session)) {
            session_urge(&session->channel); /* an idle connection may take over overdue chunks */
            busy = true;
        }
    }
    /* A silent connection is kept while it is the last: it may come back before a new one can. */
    for (struct list *link = session->connections.next; link != &session->connections;) {
        bool replaceable = connection_at(link)->state == CONNECTION_READY &&
                           connection_at(link)->suspect && !connection_at(link)->is_lane &&
                           has_working_rail(session);
        if (replaceable)
            rails_remove(connection_at(link), ETIMEDOUT);
        link = replaceable ? session->connections.next : link->next;
    }
    choose_ordered(session);
    fault_tick(session, now);
    busy |= lanes_tick(session, now);
    busy |= probe_tick(session, now, stream_in_use);
    if (stream_in_use && session->ordered &&
        session->ordered->health.round_trip > tuning.slow_round_trip)
        rails_want_all(session, session_leads(session) ? 0 : tuning.peer_dial_delay);
    return busy || session->fault.error;
}
