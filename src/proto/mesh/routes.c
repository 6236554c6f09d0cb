/* A session's routes: the pairs of a local and a remote address that might be dialled. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUTES_MAX = 2 * HOST_IPS_MAX,
    /* Link-local addresses pair each with each, so their number squares. */
    ROUTES_MAX_WITH_LINK_LOCAL = 64,
};

const char *interface_name(const struct mesh *mesh, int local)
{
    return local < 0 ? "this host" : mesh->config.interface_names[local];
}

int interface_with_ip(const struct mesh *mesh, struct ip ip)
{
    for (size_t i = 0; i < mesh->config.interface_count; i++)
        if (ip_equal(mesh->config.interfaces[i].ip, ip))
            return (int)i;
    return SOURCE_NONE;
}

uint32_t interface_link(const struct mesh *mesh, int local)
{
    if (local < 0)
        return local == SOURCE_OWN ? LOOPBACK_LINK : 0;
    return mesh->config.interfaces[local].link;
}

static struct route *find_route(const struct session *session, int local, struct ip remote)
{
    for (size_t i = 0; i < session->route_count; i++)
        if (session->routes[i].local == local && ip_equal(session->routes[i].remote.ip, remote))
            return &session->routes[i];
    return NULL;
}

int routes_find(const struct session *session, int local, struct ip remote)
{
    const struct route *route = find_route(session, local, remote);
    return route ? (int)(route - session->routes) : NO_ROUTE;
}

/* Null if there is no room for it. */
static struct route *new_route(struct session *session, int local, struct ip remote)
{
    bool is_last_resort =
        ip_is_link_local(remote) && !ip_is_link_local(session->mesh->config.interfaces[0].ip);
    if (session->route_count >= (is_last_resort ? ROUTES_MAX_WITH_LINK_LOCAL : ROUTES_MAX))
        return NULL;
    struct route *routes = realloc(session->routes, (session->route_count + 1) * sizeof *routes);
    if (!routes) {
        session_fail_later(session, ENOMEM);
        return NULL;
    }
    session->routes = routes;
    struct route *route = &routes[session->route_count++];
    *route = (struct route){.local = local};
    /* With a second link, what is longer gains more from being striped. */
    if (interface_link(session->mesh, local) != interface_link(session->mesh, routes[0].local))
        session->channel.eager_limit_idle = 2 * CHUNK_GRANULE;
    return route;
}

static void put_route(struct session *session, int local, const struct interface *remote)
{
    struct route *route = find_route(session, local, remote->ip);
    if (!route && !(route = new_route(session, local, remote->ip)))
        return;
    route->remote = *remote;
    if (local == SOURCE_OWN)
        route->remote.link = LOOPBACK_LINK;
    else if (local >= 0)
        route->score = interface_pair_score(&session->mesh->config.interfaces[local], remote);
}

/* A neighbour is tried from each interface on its subnet, and any other as it is routed. */
static void put_routes_to(struct session *session, const struct interface *remote, int source)
{
    const struct mesh_config *config = &session->mesh->config;
    bool is_neighbour = false;
    for (size_t i = 0; i < config->interface_count; i++) {
        if (interface_shares_subnet(&config->interfaces[i], remote->ip)) {
            put_route(session, (int)i, remote);
            is_neighbour = true;
        }
    }
    if (!is_neighbour)
        put_route(session, source, remote);
}

void routes_add(struct session *session, const struct interface *remotes, size_t count)
{
    struct network *network = session->mesh->config.network;
    size_t own = 0;
    for (size_t i = 0; i < count; i++) {
        int source = network->source_for(network, remotes[i].ip);
        if (source == SOURCE_OWN)
            own++;
        else
            put_routes_to(session, &remotes[i], source);
    }
    /* An address that this host has too, as with a container bridge, leads back here. That is the
     * way to the peer only if it has no other. */
    for (size_t i = 0; own == count && i < count; i++)
        if (!ip_is_link_local(remotes[i].ip) || count == 1)
            put_route(session, SOURCE_OWN, &remotes[i]);
}

void routes_add_published(struct session *session, const struct ip_list *more)
{
    struct ip ips[ADDRESS_IPS_MAX];
    struct interface remotes[ADDRESS_IPS_MAX + HOST_IPS_MAX];
    size_t short_count = address_ips(&session->address, ips);
    size_t count = short_count + (more ? more->count : 0);
    /* Nothing is known of them yet, so the local end decides their scores. */
    for (size_t i = 0; i < count; i++)
        remotes[i] = (struct interface){.ip = i < short_count ? ips[i] : more->ips[i - short_count],
                                        .speed = UINT32_MAX};
    routes_add(session, remotes, count);
}

/* ---- When either host's addresses change ---- */

static bool lists(const struct interface *interfaces, size_t count, struct ip ip)
{
    for (size_t i = 0; i < count; i++)
        if (ip_equal(interfaces[i].ip, ip))
            return true;
    return false;
}

/* A pair that is still there keeps its history, but is worth a fresh attempt. */
static void inherit(struct session *session, const struct route *old)
{
    struct route *route = find_route(session, old->local, old->remote.ip);
    if (!route)
        return;
    struct route fresh = *route;
    *route = *old;
    route->remote = fresh.remote;
    route->score = fresh.score;
    route->retry_at = 0;
}

/* Pairs the host's addresses with the given ones, and with the known ones that these leave out.
 * With `are_all`, those that the peer itself had listed are dropped. */
static void rebuild(struct session *session, const struct interface *given, size_t count,
                    bool are_all)
{
    struct route *old = session->routes;
    size_t old_count = session->route_count;
    struct interface *remotes = malloc((count + old_count + 1) * sizeof *remotes);
    if (!remotes) {
        session_fail_later(session, ENOMEM);
        return;
    }
    for (size_t i = 0; i < count; i++)
        remotes[i] = given[i];
    for (size_t i = 0; i < old_count; i++)
        if (!(are_all && old[i].remote.link != 0) && !lists(remotes, count, old[i].remote.ip))
            remotes[count++] = old[i].remote;
    session->routes = NULL;
    session->route_count = 0;
    routes_add(session, remotes, count);
    for (size_t i = 0; i < old_count; i++)
        inherit(session, &old[i]);

    list_for_each_safe (link, &session->connections) {
        struct connection *connection = connection_at(link);
        bool had_route = connection->route != NO_ROUTE;
        connection->route =
            had_route ? routes_find(session, old[connection->route].local, connection->remote_ip)
                      : routes_find(session, connection->local, connection->remote_ip);
        connection->is_obsolete =
            connection->route == NO_ROUTE && (had_route || connection->is_obsolete);
        if (connection->route == NO_ROUTE && connection->dialled &&
            connection->state < CONNECTION_READY)
            connection_close(connection);
    }
    free(remotes);
    free(old);
}

void routes_update(struct session *session, uint32_t version, const struct interface *remotes,
                   size_t count)
{
    if (version <= session->peer_interfaces_version)
        return;
    session->peer_interfaces_version = version;
    rebuild(session, remotes, count, count < INTERFACES_MAX);
    session_schedule_tick(session);
}

void routes_renumber(struct session *session, const int *new_locals)
{
    for (size_t i = 0; i < session->route_count; i++)
        if (session->routes[i].local >= 0)
            session->routes[i].local = new_locals[session->routes[i].local];
    rebuild(session, NULL, 0, false);
}

bool routes_span_links(const struct session *session)
{
    for (size_t i = 0; session->ordered && i < session->route_count; i++) {
        int local = session->routes[i].local;
        if (local >= 0 && interface_link(session->mesh, local) != session->ordered->local_link)
            return true;
    }
    return false;
}

/* ---- For people ---- */

static const char *last_answer(const struct route *route)
{
    if (route->error == ECONNABORTED)
        return verdict_text(route->verdict);
    if (route->error == ETIMEDOUT || (route->error == 0 && route->dialling))
        return "no answer";
    return route->error ? error_text(route->error) : "not tried";
}

static bool is_first_from_its_interface(const struct session *session, const struct route *route)
{
    const char *name = interface_name(session->mesh, route->local);
    for (const struct route *earlier = session->routes; earlier < route; earlier++)
        if (strcmp(interface_name(session->mesh, earlier->local), name) == 0)
            return false;
    return true;
}

bool session_outage(const struct channel *channel, struct outage *outage)
{
    const struct session *session = session_of(channel);
    *outage = (struct outage){
        .duration = max_u64(session->disconnected_for, session->stall.lasted),
        .has_ended = session->refused_for > 0 && (session->saw_fin || !session->peer_number),
        .cause = session->route_count > 0 ? last_answer(session->routes) : "no address"};
    for (size_t i = 0, at = 0; i < session->route_count && at < sizeof outage->rails; i++)
        if (is_first_from_its_interface(session, &session->routes[i]))
            at += (size_t)snprintf(outage->rails + at, sizeof outage->rails - at, "%s%s",
                                   at > 0 ? ", " : "",
                                   interface_name(session->mesh, session->routes[i].local));
    return outage->has_ended || outage->duration >= tuning.silence_timeout;
}

void routes_describe(const struct session *session, char *text, size_t size)
{
    size_t at = (size_t)snprintf(text, size, "%s",
                                 session->route_count ? "tried" : "it has no address to dial");
    for (size_t i = 0; i < session->route_count && at < size; i++) {
        const struct route *route = &session->routes[i];
        at += (size_t)snprintf(text + at, size - at, "%s %s port %u from %s: %s", i ? ";" : "",
                               ip_format(route->remote.ip).text, session->address.port,
                               interface_name(session->mesh, route->local), last_answer(route));
    }
}
