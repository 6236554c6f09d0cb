/* Opening and closing one connection. */
#include "proto/mesh/session.h"

#include <stdlib.h>

struct connection *connection_new(struct mesh *mesh)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->mesh = mesh;
    connection->route = NO_ROUTE;
    connection->since = mesh_now(mesh);
    list_init(&connection->out.staged);
    list_init(&connection->in_flight);
    return connection;
}

void connection_discard(struct connection *connection)
{
    if (connection) {
        handshake_end(connection);
        encryption_free(connection->encryption);
    }
    free(connection);
}

void connection_set_local(struct connection *connection, int local)
{
    connection->local = local;
    connection->local_link = interface_link(connection->mesh, local);
}

void connection_want_write(struct connection *connection, bool wanted)
{
    struct network *network = connection->mesh->config.network;
    if (connection->socket.wants_write == wanted)
        return;
    connection->socket.wants_write = wanted;
    network->interest_changed(network, &connection->socket);
}

const struct socket_health *connection_check(struct connection *connection)
{
    struct network *network = connection->mesh->config.network;
    connection->health = network->health(network, &connection->socket);
    return &connection->health;
}

void connection_withdraw(struct connection *connection)
{
    struct session *session = connection->session;
    if (connection->state != CONNECTION_READY)
        return;
    connection->state = CONNECTION_RETIRED;
    if (!connection->is_lane)
        session->rail_count--;
    else if (connection->dialled)
        session->lanes_out--;
    else
        session->lanes_in--;
    if (session->ordered == connection)
        session->ordered = NULL;
    stripe_release_connection(connection);
}

void connection_close(struct connection *connection)
{
    struct mesh *mesh = connection->mesh;
    if (!connection->session)
        mesh->unauthenticated_count--;
    else if (connection->is_lane)
        mesh->lanes--;
    else if (connection->dialled && connection->state < CONNECTION_READY &&
             connection->route != NO_ROUTE)
        connection->session->routes[connection->route].dialling = false;
    connection_withdraw(connection);
    connection_stop_reading(connection);
    mesh->config.network->close(mesh->config.network, &connection->socket);
    handshake_end(connection);
    encryption_free(connection->encryption);
    connection->encryption = NULL;
    free(connection->out.extra);
    connection->state = CONNECTION_CLOSED;
    list_remove(&connection->link);
    list_append(&mesh->closed_connections, &connection->link);
}

void connection_failed(struct connection *connection, int error)
{
    if (connection->is_lane)
        lanes_remove(connection);
    else if (connection->state == CONNECTION_READY)
        rails_remove(connection, error);
    else if (connection->dialled && connection->state < CONNECTION_READY)
        dial_failed(connection, error, VERDICT_WELCOME);
    else
        connection_close(connection);
}
