/* A short address has room for a few of a host's networks. If the one that works is not among them,
 * no peer can call, so this side calls each peer that might.
 *
 * The first connection on a published network ends that. Most hosts thus make one such call, or
 * none. */
#include "proto/mesh/session.h"

#include <stdlib.h>

struct expected {
    struct list link;
    struct address address;
};

static bool is_published(const struct mesh_config *config, const struct interface *interface)
{
    for (size_t i = 0; i < config->interface_count; i++) {
        const struct interface *other = &config->interfaces[i];
        if (other->link == interface->link && interface_shares_subnet(other, interface->ip) &&
            address_has_ip(&config->address, other->ip))
            return true;
    }
    return false;
}

void dial_back_open(struct mesh *mesh)
{
    const struct mesh_config *config = &mesh->config;
    list_init(&mesh->dial_back.expected);
    for (size_t i = 0; i < config->interface_count && !mesh->dial_back.is_needed; i++) {
        /* Nearly every host omits some link-local address, and few depend on one. */
        bool counts = !ip_is_link_local(config->interfaces[i].ip) ||
                      ip_is_link_local(config->interfaces[0].ip);
        mesh->dial_back.is_needed = counts && !is_published(config, &config->interfaces[i]);
    }
}

static void stop(struct dial_back *dial_back)
{
    dial_back->is_needed = false;
    list_for_each_safe (link, &dial_back->expected)
        free(CONTAINER_OF(link, struct expected, link));
    list_init(&dial_back->expected);
}

/* The engine has closed its own sessions, and one without a connection is always ticking. */
void dial_back_close(struct mesh *mesh)
{
    stop(&mesh->dial_back);
    list_for_each_safe (link, &mesh->ticking)
        dial_back_cancel(mesh, CONTAINER_OF(link, struct session, tick_link)->id);
}

/* Without memory, the peer reports that it found no path. */
void mesh_expect(struct mesh *mesh, const struct address *address)
{
    struct dial_back *dial_back = &mesh->dial_back;
    bool is_wanted = dial_back->is_needed && address->port != 0 && !address_is_named(address);
    struct expected *expected = is_wanted ? malloc(sizeof *expected) : NULL;
    if (!expected)
        return;
    if (list_empty(&dial_back->expected))
        dial_back->due = mesh_now(mesh) + tuning.peer_dial_delay;
    expected->address = *address;
    list_append(&dial_back->expected, &expected->link);
}

void dial_back_note_connection(const struct connection *connection)
{
    struct mesh *mesh = connection->mesh;
    if (mesh->dial_back.is_needed && connection->local >= 0 &&
        is_published(&mesh->config, &mesh->config.interfaces[connection->local]))
        stop(&mesh->dial_back);
    else if (connection->local >= 0 && connection->dialled)
        mesh->dial_back.is_proven = true;
}

void dial_back_cancel(struct mesh *mesh, struct public_id id)
{
    struct session *session = map_get(&mesh->sessions, id.words[0]);
    if (session && session->is_unclaimed)
        session->channel.ops->close(&session->channel);
}

/* Before this side introduces itself, so that a refusal leaves the peer nothing to lose. */
bool dial_back_claim(struct session *session)
{
    const struct mesh_config *config = &session->mesh->config;
    session->is_unclaimed = false;
    if (config->events->admit(config->context, &session->channel, &session->address))
        return true;
    session->channel.ops->close(&session->channel);
    return false;
}

uint64_t dial_back_deadline(const struct mesh *mesh)
{
    return list_empty(&mesh->dial_back.expected) ? NEVER : mesh->dial_back.due;
}

static bool start_call(struct mesh *mesh, const struct address *address, uint64_t now)
{
    if (map_get(&mesh->sessions, address_id(address).words[0]))
        return false;
    struct session *session = session_open(mesh, address);
    if (!session)
        return false;
    session->is_unclaimed = true;
    routes_add_published(session, NULL);
    bool is_remote = session->route_count > 0 && session->routes[0].local != SOURCE_OWN;
    if (is_remote)
        dial_more(session, now);
    else
        session->channel.ops->close(&session->channel);
    return is_remote;
}

/* One call for each tick, while the first may yet make the rest needless. */
void dial_back_tick(struct mesh *mesh, uint64_t now)
{
    struct dial_back *dial_back = &mesh->dial_back;
    list_for_each_safe (link, &dial_back->expected) {
        if (now < dial_back->due)
            return;
        struct expected *expected = CONTAINER_OF(link, struct expected, link);
        struct address address = expected->address;
        list_remove(link);
        free(expected);
        if (start_call(mesh, &address, now))
            dial_back->due = dial_back->is_proven
                                 ? dial_back->due + tuning.tcp_tick / tuning.items_per_turn
                                 : now + tuning.tcp_tick;
    }
}
