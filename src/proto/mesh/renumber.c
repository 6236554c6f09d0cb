/* Follows a change in this host's addresses. A frame or the next handshake tells each peer. */
#include "proto/mesh/session.h"

#include <errno.h>

static int find_in(const struct mesh_config *config, const struct interface *interface)
{
    for (size_t i = 0; i < config->interface_count; i++)
        if (ip_equal(config->interfaces[i].ip, interface->ip) &&
            config->interfaces[i].link == interface->link)
            return (int)i;
    return SOURCE_NONE;
}

/* The old table is still in place, so that a fault can name its interface. */
static void renumber_connections(struct list *connections, const int *new_locals)
{
    list_for_each_safe (link, connections) {
        struct connection *connection = connection_at(link);
        if (connection->local < 0)
            continue;
        if (new_locals[connection->local] != SOURCE_NONE)
            connection->local = new_locals[connection->local];
        else if (connection->state == CONNECTION_READY && !connection->is_lane)
            rails_abandon(connection, EADDRNOTAVAIL);
        else
            connection_close(connection);
    }
}

void mesh_set_interfaces(struct mesh *mesh, const struct mesh_config *config)
{
    struct mesh_config *own = &mesh->config;
    const struct map *sessions = &mesh->sessions;
    int new_locals[HOST_IPS_MAX];
    for (size_t i = 0; i < HOST_IPS_MAX; i++)
        new_locals[i] =
            i < own->interface_count ? find_in(config, &own->interfaces[i]) : SOURCE_NONE;

    renumber_connections(&mesh->unauthenticated, new_locals);
    for (size_t i = 0; i < sessions->capacity; i++) {
        struct session *session = sessions->slots[i].value;
        if (session)
            renumber_connections(&session->connections, new_locals);
    }

    own->interface_count = config->interface_count;
    memcpy(own->interfaces, config->interfaces, sizeof own->interfaces);
    memcpy(own->interface_names, config->interface_names, sizeof own->interface_names);
    memset(mesh->is_demoted, 0, sizeof mesh->is_demoted);
    mesh->interfaces_version++;

    for (size_t i = 0; i < sessions->capacity; i++) {
        struct session *session = sessions->slots[i].value;
        if (session) {
            routes_renumber(session, new_locals);
            rails_update(session);
        }
    }
}
