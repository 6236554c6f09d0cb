/* Tells the user of a rail that has failed, once it is sure that the rail was at fault. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>

enum {
    FAULT_TICKS = 4, /* by when a peer that has died or left has shown so on every connection */
    CONFIRMING_DIALS = 3, /* that must go unanswered: random loss seldom takes so many */
};

void fault_note(struct connection *connection, int error)
{
    struct session *session = connection->session;
    const struct mesh *mesh = connection->mesh;
    bool is_own = connection->local < 0;
    if (connection->route != NO_ROUTE)
        session->routes[connection->route].error = error;
    session->fault.error = error;
    snprintf(session->fault.rail, sizeof session->fault.rail, "%s",
             is_own ? "lo" : interface_name(mesh, connection->local));
    session->fault.link = connection->local_link;
    session->fault.speed = is_own ? 0 : mesh->config.interfaces[connection->local].speed;
    session->fault.remote_ip = connection->remote_ip;
    session->fault.at = mesh_now(mesh);
    session->fault.round_trip = connection->health.round_trip;
    session->fault.ticks = 0;
}

/* Silence may be no more than a lost retransmission. The rail is dialled again to find out. */
bool fault_is_unconfirmed(const struct session *session)
{
    return session->fault.error == ETIMEDOUT || session->fault.error == ENOLINK;
}

/* Bytes are also sent again when the stream merely moves to a quicker rail. */
void fault_count_replay(const struct session *session, uint64_t bytes)
{
    struct mesh_observer *observer = session->mesh->observer;
    bool has_failed = session->fault.error;
    list_for_each (link, &session->connections)
        has_failed |= connection_at(link)->suspect;
    if (observer && has_failed && bytes > 0) {
        observer->replays++;
        observer->replayed_bytes += bytes;
    }
}

static bool link_works(const struct session *session, uint32_t local_link)
{
    list_for_each (link, &session->connections)
        if (is_working_rail(connection_at(link)) && connection_at(link)->local_link == local_link)
            return true;
    return false;
}

/* The interface's other connections have probably failed too. Writing an ACK on each finds out now,
 * and not one after another as the job turns to each peer. */
static void test_connections_on(struct mesh *mesh, uint32_t local_link)
{
    for (size_t i = 0; i < mesh->sessions.capacity; i++) {
        struct session *session = mesh->sessions.slots[i].value;
        if (!session)
            continue;
        list_for_each (link, &session->connections) {
            struct connection *connection = connection_at(link);
            if (is_working_rail(connection) && connection->local_link == local_link &&
                !connection->has_unacked) {
                connection->ack_due = true;
                session_urge(&session->channel);
            }
        }
    }
}

static const char *cause_of(int error)
{
    switch (error) {
    case ETIMEDOUT:
        return "it went silent";
    case EBADMSG:
        return "data was changed on the way";
    case ENOLINK:
        return "the peer found it dead";
    case EADDRNOTAVAIL:
        return "its address has gone from this host";
    default:
        return error_text(error);
    }
}

static void report(struct session *session, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    bool is_repeat = now < mesh->last_fault.time + tuning.rate_memory &&
                     mesh->last_fault.link == session->fault.link &&
                     strcmp(mesh->last_fault.host, session->host) == 0;
    if (!is_repeat) {
        mesh->last_fault.time = now;
        mesh->last_fault.link = session->fault.link;
        memcpy(mesh->last_fault.host, session->host, sizeof session->host);
    }
    if (fault_is_unconfirmed(session) && now >= mesh->next_link_test) {
        mesh->next_link_test = now + tuning.rate_memory;
        test_connections_on(mesh, session->fault.link);
    }
    const char *cause = cause_of(session->fault.error);
    struct path_news news = {session->fault.rail, session->host, session->fault.speed};
    if (mesh->observer && session->state == SESSION_OPEN)
        mesh->observer->failed_over(mesh->observer, news, cause);
    log_line(is_repeat || session->state != SESSION_OPEN ? LEVEL_INFO : LEVEL_WARN,
             "the path to %s (%s) from %s failed: %s; carrying on from %s with nothing lost",
             session->host, ip_format(session->fault.remote_ip).text, session->fault.rail, cause,
             interface_name(mesh, session->ordered->local));
}

void fault_tick(struct session *session, uint64_t now)
{
    if (!session->fault.error || ++session->fault.ticks < FAULT_TICKS || !session->ordered ||
        !is_working_rail(session->ordered))
        return;
    uint64_t confirmation_time =
        CONFIRMING_DIALS * (tuning.silence_timeout + 4 * session->fault.round_trip);
    if (fault_is_unconfirmed(session) && link_works(session, session->fault.link))
        log_info("a stalled connection to %s from %s was replaced", session->host,
                 session->fault.rail);
    else if (fault_is_unconfirmed(session) && now < session->fault.at + confirmation_time)
        return;
    else
        report(session, now);
    session->fault.error = 0;
}
