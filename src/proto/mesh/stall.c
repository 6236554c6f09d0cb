/* Connections that come up and then deliver nothing.
 *
 * Where they go silent, the usual cause is a black hole for large packets: a hop with a smaller
 * MTU, whose complaints are filtered. The route then tries smaller segments. Whatever the cause, a
 * peer to which nothing gets through is lost at the time-out, however many handshakes succeed. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>

enum {
    SEGMENT_SMALL = 1200,         /* fits IPv6's least MTU, and so nearly every tunnel */
    SEGMENT_SMALLEST = 536,       /* fits IPv4's */
    FULL_PACKETS_PASS = 16 * KIB, /* a connection that has delivered this much has no black hole */
    FAILED_CONNECTIONS_MIN = 2,   /* one may be bad luck at the end of a long outage */
};

void stall_note_silence(struct connection *connection)
{
    struct mesh *mesh = connection->mesh;
    if (connection->route == NO_ROUTE)
        return;
    struct route *route = &connection->session->routes[connection->route];
    uint16_t smaller = connection->socket.segment_max ? SEGMENT_SMALLEST : SEGMENT_SMALL;
    if (connection->health.backlog <= smaller)
        smaller = SEGMENT_SMALLEST;
    uint64_t now = mesh_now(mesh);
    bool is_repeat = route->stalled_at != 0 && connection->since >= route->stalled_at &&
                     now < route->stalled_at + tuning.rate_memory;
    bool is_black_hole = is_repeat && connection->health.backlog > smaller &&
                         connection->health.delivered < FULL_PACKETS_PASS &&
                         now - connection->since < 2 * tuning.dial_timeout;
    route->stalled_at = now;
    if (!is_black_hole || (route->segment_max && route->segment_max <= smaller))
        return;
    route->segment_max = smaller;
    log_line(mesh->has_warned_of_black_hole ? LEVEL_INFO : LEVEL_WARN,
             "small packets reach %s from %s and large ones seem not to; trying segments of %u "
             "bytes (compare the MTUs along the way)",
             ip_format(connection->remote_ip).text, interface_name(mesh, connection->local),
             smaller);
    mesh->has_warned_of_black_hole = true;
}

/* A peer that is merely away does not get here twice: it completes no handshake. With nothing to
 * deliver there is no verdict, but the dials still back off. */
void stall_note_failure(struct connection *connection, int error)
{
    struct session *session = connection->session;
    session->stall.failed_at = mesh_now(connection->mesh);
    if (connection->since < session->stall.since)
        return;
    session->stall.silences += error == ETIMEDOUT;
    if (session->stall.since == 0) {
        session->stall.since = mesh_now(connection->mesh);
        return;
    }
    if (connection->route != NO_ROUTE) {
        struct route *route = &session->routes[connection->route];
        route->failures = session->stall.failed_connections; /* so that the others get a turn */
        route_back_off(session, route);
    }
    session->stall.failed_connections++;
    session->stall.is_hopeless = stall_is_repeated(session) &&
                                 session->stall.lasted >= connection->mesh->config.peer_timeout;
}

bool stall_is_repeated(const struct session *session)
{
    return session->stall.failed_connections >= FAILED_CONNECTIONS_MIN;
}

static bool has_seen_corruption(const struct session *session)
{
    for (size_t i = 0; i < session->route_count; i++)
        if (session->routes[i].corruptions > 0 &&
            session->routes[i].corrupted_at >= session->stall.since)
            return true;
    return false;
}

/* Not by the last failure alone: a peer that gives up breaks its connection off. */
static const char *cause_of(const struct session *session)
{
    if (has_seen_corruption(session))
        return "data is changed on the way";
    return 2 * session->stall.silences > session->stall.failed_connections
               ? "they go silent, as when a firewall or a wrong MTU drops packets"
               : "they are broken off, as by a firewall or proxy that inspects traffic";
}

void stall_give_up(struct session *session)
{
    char summary[256];
    snprintf(summary, sizeof summary,
             "nothing has been delivered for %g s (FI_WEFT_PEER_TIMEOUT), although connections "
             "come up: %s",
             (double)session->mesh->config.peer_timeout / SEC, cause_of(session));
    dial_give_up(session, EHOSTUNREACH, summary);
}

/* The peer's time-out may come long before this end's, and its refusal must not hide the cause. A
 * single break says nothing, since every closing peer causes one. */
void stall_on_refusal(struct session *session)
{
    bool is_open = session->state == SESSION_OPEN;
    if (is_open && session->stall.failed_connections > 0) {
        char summary[256];
        snprintf(summary, sizeof summary,
                 "it refuses the session, after connections came up and delivered nothing: %s",
                 cause_of(session));
        dial_give_up(session, EHOSTUNREACH, summary);
    } else if (is_open && session->stall.silences > 0) {
        dial_give_up(session, ECONNREFUSED,
                     "it refuses the session, as it does when connections go silent for too long");
    } else {
        dial_give_up(session, ECONNREFUSED, "it refuses the session");
    }
}

bool stall_tick(struct session *session, uint64_t now, uint64_t elapsed)
{
    if (session->stall.since == 0)
        return false;
    if (!session_has_undelivered(session)) {
        session->stall.lasted = 0;
        session->stall.is_hopeless = false;
        if (session->ordered && now >= session->ordered->since + tuning.dial_backoff_max)
            stall_end(session);
        return true;
    }
    /* A long time with no failure is a peer that is away. */
    if (now < session->stall.failed_at + 2 * tuning.dial_timeout)
        session->stall.lasted += elapsed;
    if (!session->stall.is_hopeless)
        return true;
    stall_give_up(session);
    return false;
}
