/* When to dial which route, and when to give the peer up. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEMOTION = 1 << 16, REASON_SIZE = 1024 };

static bool is_dialling(const struct connection *connection)
{
    return connection->dialled && !connection->is_lane && connection->state < CONNECTION_READY;
}

/* However many routes there are, each is dialled before the first is given up. */
static uint64_t stagger_of(const struct session *session)
{
    return min_u64(tuning.dial_stagger, tuning.dial_timeout / session->route_count);
}

/* An interface serves in one rail to a peer, at each end. */
static bool is_taken(const struct session *session, const struct route *route, uint64_t now)
{
    uint32_t local_link = interface_link(session->mesh, route->local);
    list_for_each (link, &session->connections) {
        const struct connection *connection = connection_at(link);
        uint64_t claim =
            connection->state == CONNECTION_CONNECTING ? stagger_of(session) : tuning.dial_timeout;
        bool holds = (is_working_rail(connection) && !connection->is_obsolete) ||
                     (!connection->is_lane && connection->state < CONNECTION_READY &&
                      now < connection->since + claim);
        if (holds && (session->rail_count == 0 || connection->local_link == local_link ||
                      connection->remote_link == route->remote.link))
            return true;
    }
    return false;
}

static int rank_of(const struct session *session, const struct route *route)
{
    bool is_demoted = route->local >= 0 && session->mesh->is_demoted[route->local];
    return route->score - (is_demoted ? DEMOTION : 0);
}

/* A route that has failed waits for those that have not, or many good-looking ones would take every
 * turn. Equal routes go by address, so that both ends prefer the same network. */
static bool is_better(const struct session *session, const struct route *a, const struct route *b)
{
    if (a->failures != b->failures)
        return a->failures < b->failures;
    if (route_recent_corruptions(session, a) != route_recent_corruptions(session, b))
        return route_recent_corruptions(session, a) < route_recent_corruptions(session, b);
    if (rank_of(session, a) != rank_of(session, b))
        return rank_of(session, a) > rank_of(session, b);
    return memcmp(&a->remote.ip, &b->remote.ip, sizeof(struct ip)) < 0;
}

static struct route *best_free_route(struct session *session, uint64_t now)
{
    struct route *best = NULL;
    for (size_t i = 0; i < session->route_count; i++) {
        struct route *route = &session->routes[i];
        if (!route->dialling && now >= route->retry_at && !route_is_shunned(session, route) &&
            (!best || is_better(session, route, best)) && !is_taken(session, route, now))
            best = route;
    }
    return best;
}

void route_back_off(struct session *session, struct route *route)
{
    bool spare = !route->worked && has_working_rail(session);
    uint64_t delay = (2 * tuning.tcp_tick) << min_u64(route->failures++, 16);
    route->retry_at = mesh_now(session->mesh) +
                      min_u64(delay, spare ? tuning.network_memory : tuning.dial_backoff_max);
}

static void note_failure(struct session *session, struct route *route, int error,
                         enum verdict verdict)
{
    route->error = error;
    route->verdict = (uint8_t)verdict;
    route_back_off(session, route);
    log_debug("%s from %s: %s", ip_format(route->remote.ip).text,
              interface_name(session->mesh, route->local),
              error == ECONNABORTED ? verdict_text(verdict) : error_text(error));
}

int dial_route(struct session *session, struct route *route, enum dial_kind kind)
{
    struct mesh *mesh = session->mesh;
    struct network *network = mesh->config.network;

    if (route->local == SOURCE_NONE)
        return -ENETUNREACH;
    if (kind != DIAL_LANE && mesh_now(mesh) > route->stalled_at + tuning.network_memory)
        route->segment_max = 0; /* the black hole may have been mended */
    struct connection *connection = connection_new(mesh);
    if (!connection)
        return -ENOMEM;
    connection->session = session;
    connection->dialled = connection->socket.wants_write = true;
    connection->is_lane = kind == DIAL_LANE;
    connection->socket.may_use_reserve = kind == DIAL_RAIL_FROM_RESERVE;
    connection->socket.segment_max = route->segment_max;
    connection->route = (int)(route - session->routes);
    connection->remote_ip = route->remote.ip;
    connection->remote_link = route->remote.link;
    connection_set_local(connection, route->local);

    const struct interface *from = route->local < 0 ? NULL : &mesh->config.interfaces[route->local];
    int status = handshake_start(connection);
    if (status == 0)
        status = network->dial(network, &connection->socket, from, connection->remote_ip,
                               session->address.port);
    if (status < 0) {
        connection_discard(connection);
        return status;
    }
    route->dialling |= !connection->is_lane;
    mesh->lanes += connection->is_lane;
    list_append(&session->connections, &connection->link);
    return 0;
}

/* The routing table may have changed. True if it now gives the route an interface. */
static bool find_source(const struct mesh *mesh, struct route *route)
{
    struct network *network = mesh->config.network;
    route->local = network->source_for(network, route->remote.ip);
    return route->local != SOURCE_NONE;
}

void dial_more(struct session *session, uint64_t now)
{
    bool wants_rails = now >= session->rails_wanted_from && now < session->rails_wanted_until;
    bool is_needed = !has_working_rail(session);
    session->awaits_descriptor = false;
    if (session->is_suspended ||
        (!is_needed && (!wants_rails || descriptors_are_short(session->mesh))))
        return;
    for (struct route *route;
         !session->awaits_descriptor && (route = best_free_route(session, now));) {
        if (route->local == SOURCE_NONE && find_source(session->mesh, route))
            continue; /* that interface may be taken */
        int status = is_needed ? suspend_others_and_dial(session, route, now)
                               : dial_route(session, route, DIAL_RAIL);
        if (status == -EAGAIN && is_needed)
            session->awaits_descriptor = true;
        else if (status < 0)
            note_failure(session, route, -status, VERDICT_WELCOME);
    }
    session_schedule_tick(session);
}

void dial_succeeded(struct connection *connection)
{
    struct session *session = connection->session;
    bool *is_demoted = session->mesh->is_demoted;
    if (connection->route != NO_ROUTE) {
        struct route *route = &session->routes[connection->route];
        route->dialling &= !connection->dialled;
        route->worked = true;
        route->error = 0;
        route->failures = 0;
        route->retry_at = 0;
    }
    /* The other dials are dropped, unless the peer may already count them as established. */
    bool is_first = session->rail_count == 0;
    list_for_each_safe (link, &session->connections) {
        struct connection *other = connection_at(link);
        if (!is_first || !is_dialling(other) || other->state == CONNECTION_AWAITING_INTRODUCTION)
            continue;
        if (other->state == CONNECTION_CONNECTING &&
            other->since + tuning.dial_stagger <= connection->since && other->local >= 0)
            is_demoted[other->local] = true;
        connection_close(other);
    }
    for (size_t i = 0; is_first && i < session->route_count; i++)
        if (session->routes[i].error == ETIMEDOUT && session->routes[i].local >= 0)
            is_demoted[session->routes[i].local] = true;
    if (connection->local >= 0)
        is_demoted[connection->local] = false;
}

void dial_give_up(struct session *session, int error, const char *summary)
{
    char reason[REASON_SIZE];
    int at = snprintf(reason, sizeof reason, "%s; ", summary);
    routes_describe(session, reason + at, sizeof reason - (size_t)at);
    /* A peer that has left has no use for a goodbye. */
    bool has_left = session->state == SESSION_FINISHING && error == ECONNREFUSED;
    session_end(session, has_left ? 0 : error, reason);
}

/* While a handshake was under way the peer was taken to be busy. That time counts after all. */
static void abandon_handshake(struct connection *connection)
{
    struct session *session = connection->session;
    if (connection->dialled && connection->state != CONNECTION_CONNECTING &&
        !has_working_rail(session))
        session->disconnected_for +=
            min_u64(mesh_now(connection->mesh) - connection->since, tuning.dial_timeout);
    connection_close(connection);
}

void dial_failed(struct connection *connection, int error, enum verdict verdict)
{
    struct session *session = connection->session;
    if (connection->is_lane) {
        lanes_remove(connection);
        return;
    }
    struct route *route = &session->routes[connection->route];
    abandon_handshake(connection);
    note_failure(session, route, error, verdict);
    /* With a working rail, the peer's last frames will say the same in order. */
    if (verdict == VERDICT_NO_SESSION && !has_working_rail(session))
        stall_on_refusal(session);
    else
        dial_more(session, mesh_now(session->mesh));
}

/* The error with which a route has said for certain that it does not lead to the peer, or 0. */
static int refusal_of(const struct session *session, const struct route *route)
{
    switch (route->error) {
    case ECONNABORTED:
        return verdict_error(route->verdict);
    case EMFILE: /* other sessions may yet fall idle */
        return list_empty(&session->mesh->connected) ? EMFILE : 0;
    case ECONNREFUSED:
    case ENFILE:
        return route->error;
    default:
        return 0;
    }
}

static bool any_route_worked(const struct session *session)
{
    for (size_t i = 0; i < session->route_count; i++)
        if (session->routes[i].worked)
            return true;
    return false;
}

/* Whether every route that has worked refuses now, or, if none ever has, every one that this host
 * can dial. A peer that could only dial in cannot be judged by its routes. */
static int common_refusal(const struct session *session)
{
    bool only_worked = any_route_worked(session);
    int refusal = 0;
    if (!only_worked && session->peer_number != 0)
        return 0;
    for (size_t i = 0; i < session->route_count; i++) {
        const struct route *route = &session->routes[i];
        int error = refusal_of(session, route);
        if (error == EACCES || error == EPROTONOSUPPORT)
            return error; /* the peer itself has spoken */
        /* Most pairs of link-local addresses share no link, so their silence says nothing. */
        bool is_guess =
            route->local == SOURCE_NONE || (!error && ip_is_link_local(route->remote.ip));
        if (only_worked ? !route->worked : is_guess)
            continue;
        if (error == 0)
            return 0;
        refusal = error;
    }
    return session->route_count ? refusal : ECONNREFUSED;
}

/* Several quick attempts tell a dead rail from one that has lost a few packets. */
static uint64_t dial_timeout(const struct connection *connection)
{
    const struct session *session = connection->session;
    bool tests_fault = fault_is_unconfirmed(session) &&
                       connection->state == CONNECTION_CONNECTING &&
                       connection->local_link == session->fault.link;
    return tests_fault ? tuning.silence_timeout + 4 * session->fault.round_trip
                       : tuning.dial_timeout;
}

static void expire(struct connection *connection)
{
    if (connection->is_lane) {
        lanes_remove(connection);
        return;
    }
    if (connection->state == CONNECTION_AWAITING_INTRODUCTION)
        stall_note_silence(connection);
    if (connection->dialled)
        note_failure(connection->session, &connection->session->routes[connection->route],
                     ETIMEDOUT, VERDICT_WELCOME);
    abandon_handshake(connection);
}

/* Returns whether some dial has reached a listener whose process has yet to answer. */
static bool expire_dials(struct session *session, uint64_t now)
{
    bool reached = false;
    list_for_each_safe (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection->state >= CONNECTION_READY)
            continue;
        bool is_connected = connection->state != CONNECTION_CONNECTING;
        if (now >= connection->since + dial_timeout(connection) &&
            (!is_connected || connection_check(connection)->silent))
            expire(connection);
        else
            reached |= is_connected && !connection->is_lane;
    }
    return reached;
}

static void warn_of_silence(struct session *session, uint64_t elapsed)
{
    uint64_t timeout = session->mesh->config.peer_timeout;
    bool warned = session->unanswered_for >= timeout;
    session->unanswered_for += elapsed;
    if (!warned && session->unanswered_for >= timeout && timeout >= 10 * SEC &&
        !session->is_unclaimed)
        log_warn("%s accepts connections but has not answered for %g s; it may be stopped, and is "
                 "not given up",
                 address_format(&session->address).text, (double)timeout / SEC);
}

/* A kernel closes the connections of a process that has ended, and a firewall never does. */
static uint64_t refusal_timeout(const struct session *session, int refusal)
{
    bool may_pass =
        refusal == ECONNREFUSED && !session->saw_fin && !address_is_named(&session->address);
    bool is_leaving = refusal == ECONNREFUSED && session->state == SESSION_FINISHING;
    if (is_leaving && (!may_pass || session_in_flight(&session->channel) <= sizeof(struct frame)))
        return 0;
    if (may_pass && session->was_suspended && !session->has_dialled)
        return NEVER; /* perhaps only the peer can dial, as it will before the time-out */
    if (may_pass)
        return tuning.refusal_timeout;
    return session->peer_number ? tuning.peer_dial_delay : tuning.dial_timeout;
}

static const char *meaning_of_refusal(const struct session *session, int refusal)
{
    if (refusal != ECONNREFUSED || !session->peer_number)
        return "it cannot be connected to";
    return session->saw_fin ? "its process has ended"
                            : "its process has ended, unless a firewall now rejects its port";
}

static bool suspects_black_hole(const struct session *session)
{
    for (size_t i = 0; i < session->route_count; i++)
        if (session->routes[i].segment_max != 0)
            return true;
    return false;
}

static void count_time_without_connection(struct session *session, uint64_t elapsed)
{
    uint64_t timeout = session->mesh->config.peer_timeout;
    int refusal = common_refusal(session);
    session->refused_for = refusal ? session->refused_for + elapsed : 0;
    session->disconnected_for += elapsed;

    if (refusal && (session->refused_for >= refusal_timeout(session, refusal) ||
                    session->disconnected_for >= timeout)) {
        dial_give_up(session, refusal, meaning_of_refusal(session, refusal));
    } else if (session->disconnected_for >= timeout && stall_is_repeated(session)) {
        stall_give_up(session); /* each connection came and went between two ticks */
    } else if (session->disconnected_for >= timeout) {
        char summary[192];
        snprintf(summary, sizeof summary, "no working path for %g s (FI_WEFT_PEER_TIMEOUT)%s",
                 (double)timeout / SEC,
                 suspects_black_hole(session)
                     ? ", and only the smallest packets seem to pass, as with a wrong MTU"
                     : "");
        dial_give_up(session, EHOSTUNREACH, summary);
    }
}

bool dial_tick(struct session *session, uint64_t now, uint64_t elapsed)
{
    bool reached = expire_dials(session, now);
    dial_more(session, now);
    if (!has_working_rail(session)) {
        /* If its kernel accepts connections, the process is alive, however busy. */
        if (reached && session->disconnected_for < session->mesh->config.peer_timeout)
            warn_of_silence(session, elapsed);
        else if (!session->awaits_descriptor)
            count_time_without_connection(session, elapsed);
        return true;
    }
    session->disconnected_for = session->refused_for = session->unanswered_for = 0;
    session->saw_fin = false;
    list_for_each (link, &session->connections)
        if (connection_at(link)->state < CONNECTION_READY)
            return true;
    return now < session->rails_wanted_until;
}
