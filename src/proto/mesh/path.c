/* Opening and closing one connection. */
#include "proto/mesh/session.h"

#include <stdlib.h>

struct path *path_new(struct mesh *mesh)
{
    struct path *path = calloc(1, sizeof *path);
    if (!path)
        return NULL;
    path->mesh = mesh;
    path->route = NO_ROUTE;
    path->since = mesh_now(mesh);
    list_init(&path->out.staged);
    list_init(&path->flying);
    return path;
}

void path_set_local(struct path *path, int local)
{
    path->local = local;
    path->local_link = interface_link(path->mesh, local);
}

void path_want_write(struct path *path, bool wanted)
{
    struct network *network = path->mesh->config.network;
    if (path->socket.wants_write == wanted)
        return;
    path->socket.wants_write = wanted;
    network->interest_changed(network, &path->socket);
}

const struct socket_health *path_check(struct path *path)
{
    struct network *network = path->mesh->config.network;
    path->health = network->health(network, &path->socket);
    return &path->health;
}

void path_withdraw(struct path *path)
{
    struct session *session = path->session;
    if (path->state != PATH_READY)
        return;
    path->state = PATH_RETIRED;
    if (!path->is_lane)
        session->ready_paths--;
    else if (path->dialled)
        session->lanes_out--;
    else
        session->lanes_in--;
    if (session->ordered == path)
        session->ordered = NULL;
    stripe_release_path(path);
}

void path_close(struct path *path)
{
    struct mesh *mesh = path->mesh;
    if (!path->session)
        mesh->stranger_count--;
    else if (path->is_lane)
        mesh->lanes--;
    else if (path->dialled && path->state < PATH_READY && path->route != NO_ROUTE)
        path->session->routes[path->route].dialling = false;
    path_withdraw(path);
    path_stop_reading(path);
    mesh->config.network->close(mesh->config.network, &path->socket);
    free(path->greeting);
    free(path->out.extra);
    path->state = PATH_CLOSED;
    list_remove(&path->link);
    list_append(&mesh->closed_paths, &path->link);
}

void path_failed(struct path *path, int error)
{
    if (path->is_lane)
        lanes_remove(path);
    else if (path->state == PATH_READY)
        rails_remove(path, error);
    else if (path->dialled && path->state < PATH_READY)
        dial_failed(path, error, VERDICT_WELCOME);
    else
        path_close(path);
}
