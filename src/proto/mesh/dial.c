/* When to dial which route, and when to give the peer up. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGGER (30 * MSEC)  /* before the next route joins a race */
#define HEAD_START (2 * SEC) /* of a dial that has connected: its peer is probably just busy */
#define FIRST_RETRY (20 * MSEC)
#define LAST_RETRY (500 * MSEC)
#define LAST_RETRY_UNPROVEN (30 * SEC) /* for an extra rail that has never worked */

/* How long refusals must last. A firewall that reloads its rules refuses as a closed port does. */
#define REFUSAL_PATIENCE (6 * SEC)
/* Where more is known, only until a peer that can only dial in has had its turn. */
#define DIAL_IN_PATIENCE (200 * MSEC)
#define DIAL_IN_PATIENCE_AT_FIRST (2 * SEC)

enum { OUTRUN_PENALTY = 1 << 16, REASON_SIZE = 1024 };

static bool is_dialling(const struct path *path)
{
    return path->dialled && !path->is_lane && path->state < PATH_READY;
}

/* However many routes there are, each joins the race before the first is given up. */
static uint64_t stagger_of(const struct session *session)
{
    return min_u64(STAGGER, DIAL_PATIENCE / session->route_count);
}

/* An interface serves in one rail to a peer, at each end. */
static bool is_taken(const struct session *session, const struct route *route, uint64_t now)
{
    uint32_t local_link = interface_link(session->mesh, route->local);
    list_for_each (link, &session->paths) {
        const struct path *path = path_at(link);
        uint64_t claim = path->state == PATH_CONNECTING ? stagger_of(session) : HEAD_START;
        bool holds = path_is_healthy(path) ||
                     (!path->is_lane && path->state < PATH_READY && now < path->since + claim);
        if (holds && (session->ready_paths == 0 || path->local_link == local_link ||
                      path->remote_link == route->remote.link))
            return true;
    }
    return false;
}

static int rank_of(const struct session *session, const struct route *route)
{
    bool outrun = route->local >= 0 && session->mesh->outrun[route->local];
    return route->score - (outrun ? OUTRUN_PENALTY : 0);
}

/* A route that has failed waits for those that have not, or many good-looking ones would take every
 * turn. Equal routes go by address, so that both ends prefer the same network. */
static bool is_better(const struct session *session, const struct route *a, const struct route *b)
{
    if (a->failures != b->failures)
        return a->failures < b->failures;
    if (rank_of(session, a) != rank_of(session, b))
        return rank_of(session, a) > rank_of(session, b);
    return memcmp(&a->remote.ip, &b->remote.ip, sizeof(struct ip)) < 0;
}

static struct route *best_free_route(struct session *session, uint64_t now)
{
    struct route *best = NULL;
    for (size_t i = 0; i < session->route_count; i++) {
        struct route *route = &session->routes[i];
        if (!route->dialling && now >= route->retry_at &&
            (!best || is_better(session, route, best)) && !is_taken(session, route, now))
            best = route;
    }
    return best;
}

void dial_put_off(struct session *session, struct route *route)
{
    bool spare = !route->worked && rails_have_healthy(session);
    uint64_t delay = FIRST_RETRY << min_u64(route->failures++, 16);
    route->retry_at =
        mesh_now(session->mesh) + min_u64(delay, spare ? LAST_RETRY_UNPROVEN : LAST_RETRY);
}

static void note_failure(struct session *session, struct route *route, int error,
                         enum verdict verdict)
{
    route->error = error;
    route->verdict = (uint8_t)verdict;
    dial_put_off(session, route);
    log_debug("%s from %s: %s", ip_format(route->remote.ip).text,
              interface_name(session->mesh, route->local),
              error == ECONNABORTED ? verdict_text(verdict) : error_text(error));
}

int dial_route(struct session *session, struct route *route, bool as_lane)
{
    struct mesh *mesh = session->mesh;
    struct network *network = mesh->config.network;
    if (route->local == SOURCE_NONE)
        route->local = network->source_for(network, route->remote.ip);
    if (route->local == SOURCE_NONE)
        return -ENETUNREACH;
    struct path *path = path_new(mesh);
    if (!path)
        return -ENOMEM;
    path->session = session;
    path->dialled = path->socket.wants_write = true;
    path->is_lane = as_lane;
    path->socket.segment_max = route->segment_max;
    path->route = (int)(route - session->routes);
    path->remote_ip = route->remote.ip;
    path->remote_link = route->remote.link;
    path_set_local(path, route->local);

    const struct interface *from = route->local < 0 ? NULL : &mesh->config.interfaces[route->local];
    int status = greeting_start(path);
    if (status == 0)
        status =
            network->dial(network, &path->socket, from, path->remote_ip, session->address.port);
    if (status < 0) {
        free(path->greeting);
        free(path);
        return status;
    }
    route->dialling |= !as_lane;
    mesh->lanes += as_lane;
    list_append(&session->paths, &path->link);
    return 0;
}

void dial_more(struct session *session, uint64_t now)
{
    bool wants_rails = now >= session->rails_wanted_from && now < session->rails_wanted_until;
    if (!wants_rails && rails_have_healthy(session))
        return;
    for (struct route *route; (route = best_free_route(session, now));) {
        int status = dial_route(session, route, false);
        if (status < 0)
            note_failure(session, route, -status, VERDICT_WELCOME);
    }
    session_watch(session);
}

void dial_succeeded(struct path *path)
{
    struct session *session = path->session;
    bool *outrun = session->mesh->outrun;
    if (path->route != NO_ROUTE) {
        struct route *route = &session->routes[path->route];
        route->dialling &= !path->dialled;
        route->worked = true;
        route->error = 0;
        route->failures = 0;
        route->retry_at = 0;
    }
    /* The race is over, except for dials that the peer may already count as paths. */
    bool ends_race = session->ready_paths == 0;
    list_for_each_safe (link, &session->paths) {
        struct path *rival = path_at(link);
        if (!ends_race || !is_dialling(rival) || rival->state == PATH_AWAITING_INTRODUCTION)
            continue;
        if (rival->state == PATH_CONNECTING && rival->since + STAGGER <= path->since &&
            rival->local >= 0)
            outrun[rival->local] = true;
        path_close(rival);
    }
    for (size_t i = 0; ends_race && i < session->route_count; i++)
        if (session->routes[i].error == ETIMEDOUT && session->routes[i].local >= 0)
            outrun[session->routes[i].local] = true;
    if (path->local >= 0)
        outrun[path->local] = false;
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
static void abandon_handshake(struct path *path)
{
    struct session *session = path->session;
    if (path->dialled && path->state != PATH_CONNECTING && !rails_have_healthy(session))
        session->pathless_for += min_u64(mesh_now(path->mesh) - path->since, DIAL_PATIENCE);
    path_close(path);
}

void dial_failed(struct path *path, int error, enum verdict verdict)
{
    struct session *session = path->session;
    if (path->is_lane) {
        lanes_remove(path);
        return;
    }
    struct route *route = &session->routes[path->route];
    abandon_handshake(path);
    note_failure(session, route, error, verdict);
    /* A session that has a path hears the same news there, behind the peer's last frames. */
    if (verdict == VERDICT_NO_SESSION && !rails_have_healthy(session))
        dial_give_up(session, ECONNREFUSED, "it refuses the session");
    else
        dial_more(session, mesh_now(session->mesh));
}

/* The error with which a route has said for certain that it does not lead to the peer, or 0. */
static int refusal_of(const struct route *route)
{
    switch (route->error) {
    case ECONNABORTED:
        return verdict_error(route->verdict);
    case ECONNREFUSED:
    case EMFILE:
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
        int error = refusal_of(route);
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
static uint64_t patience_with(const struct path *path)
{
    const struct session *session = path->session;
    bool tests_fault = fault_is_in_doubt(session) && path->state == PATH_CONNECTING &&
                       path->local_link == session->fault.link;
    return tests_fault ? SILENCE_PATIENCE + 4 * session->fault.round_trip : DIAL_PATIENCE;
}

static void expire(struct path *path)
{
    if (path->is_lane) {
        lanes_remove(path);
        return;
    }
    if (path->state == PATH_AWAITING_INTRODUCTION)
        stall_note_silence(path);
    if (path->dialled)
        note_failure(path->session, &path->session->routes[path->route], ETIMEDOUT,
                     VERDICT_WELCOME);
    abandon_handshake(path);
}

/* Returns whether some dial has reached a listener whose process has yet to answer. */
static bool expire_dials(struct session *session, uint64_t now)
{
    bool reached = false;
    list_for_each_safe (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->state >= PATH_READY)
            continue;
        bool is_connected = path->state != PATH_CONNECTING;
        if (now >= path->since + patience_with(path) && (!is_connected || path_check(path)->silent))
            expire(path);
        else
            reached |= is_connected && !path->is_lane;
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
static uint64_t patience_with_refusal(const struct session *session, int refusal)
{
    bool may_pass =
        refusal == ECONNREFUSED && !session->hung_up && !address_is_named(&session->address);
    bool is_leaving = refusal == ECONNREFUSED && session->state == SESSION_FINISHING;
    if (is_leaving && (!may_pass || session_in_flight(&session->channel) <= sizeof(struct frame)))
        return 0;
    if (may_pass)
        return REFUSAL_PATIENCE;
    return session->peer_number ? DIAL_IN_PATIENCE : DIAL_IN_PATIENCE_AT_FIRST;
}

static const char *meaning_of_refusal(const struct session *session, int refusal)
{
    if (refusal != ECONNREFUSED || !session->peer_number)
        return "it cannot be connected to";
    return session->hung_up ? "its process has ended"
                            : "its process has ended, unless a firewall now rejects its port";
}

static void count_time_without_path(struct session *session, uint64_t elapsed)
{
    uint64_t timeout = session->mesh->config.peer_timeout;
    int refusal = common_refusal(session);
    session->refused_for = refusal ? session->refused_for + elapsed : 0;
    session->pathless_for += elapsed;

    if (refusal && (session->refused_for >= patience_with_refusal(session, refusal) ||
                    session->pathless_for >= timeout)) {
        dial_give_up(session, refusal, meaning_of_refusal(session, refusal));
    } else if (session->pathless_for >= timeout) {
        char summary[96];
        snprintf(summary, sizeof summary, "no working path for %g s (FI_WEFT_PEER_TIMEOUT)",
                 (double)timeout / SEC);
        dial_give_up(session, EHOSTUNREACH, summary);
    }
}

bool dial_tick(struct session *session, uint64_t now, uint64_t elapsed)
{
    bool reached = expire_dials(session, now);
    dial_more(session, now);
    if (!rails_have_healthy(session)) {
        /* A kernel that accepts a connection vouches for its process, however busy that is. */
        if (reached && session->pathless_for < session->mesh->config.peer_timeout)
            warn_of_silence(session, elapsed);
        else
            count_time_without_path(session, elapsed);
        return true;
    }
    session->pathless_for = session->refused_for = session->unanswered_for = 0;
    session->hung_up = false;
    list_for_each (link, &session->paths)
        if (path_at(link)->state < PATH_READY)
            return true;
    return now < session->rails_wanted_until;
}
