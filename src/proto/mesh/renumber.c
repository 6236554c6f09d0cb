/* Follows a change in this host's addresses. Peers hear of it in a frame, or the next handshake. */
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
static void renumber_paths(struct list *paths, const int *new_locals)
{
    list_for_each_safe (link, paths) {
        struct path *path = path_at(link);
        if (path->local < 0)
            continue;
        if (new_locals[path->local] != SOURCE_NONE)
            path->local = new_locals[path->local];
        else if (path->state == PATH_READY && !path->is_lane)
            rails_abandon(path, EADDRNOTAVAIL);
        else
            path_close(path);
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

    renumber_paths(&mesh->strangers, new_locals);
    for (size_t i = 0; i < sessions->capacity; i++) {
        struct session *session = sessions->slots[i].value;
        if (session)
            renumber_paths(&session->paths, new_locals);
    }

    own->interface_count = config->interface_count;
    memcpy(own->interfaces, config->interfaces, sizeof own->interfaces);
    memcpy(own->interface_names, config->interface_names, sizeof own->interface_names);
    memset(mesh->outrun, 0, sizeof mesh->outrun);
    mesh->interfaces_version++;

    for (size_t i = 0; i < sessions->capacity; i++) {
        struct session *session = sessions->slots[i].value;
        if (session) {
            routes_renumber(session, new_locals);
            rails_carry_on(session);
        }
    }
}
