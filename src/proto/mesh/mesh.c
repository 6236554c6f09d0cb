/* The mesh's entry points: they hand each event to the session or connection that it concerns. */
#include "proto/mesh/session.h"

#include <assert.h>
#include <stdlib.h>

struct mesh *mesh_open(const struct mesh_config *config)
{
    struct mesh *mesh = calloc(1, sizeof *mesh);
    /* The kernel's buffers start on pages. On Zen its copy is up to 30 times slower to a place that
     * is 1 to 31 bytes further into a page, which is where malloc() would put this. */
    size_t for_records = config->cipher ? OPEN_BUFFER_SIZE + SEAL_BUFFER_SIZE : 0;
    char *read_buffer = aligned_alloc(4 * (size_t)KIB, READ_BUFFER_SIZE + for_records);
    if (!mesh || !read_buffer) {
        free(mesh);
        free(read_buffer);
        return NULL;
    }
    mesh->config = *config;
    mesh->id = address_id(&config->address);
    mesh->read_buffer = read_buffer;
    if (config->cipher) {
        mesh->open_buffer = read_buffer + READ_BUFFER_SIZE;
        mesh->seal_buffer = mesh->open_buffer + OPEN_BUFFER_SIZE;
    }
    list_init(&mesh->dirty);
    list_init(&mesh->ticking);
    list_init(&mesh->connected);
    list_init(&mesh->suspended);
    list_init(&mesh->unauthenticated);
    list_init(&mesh->closed_connections);
    list_init(&mesh->closed_sessions);
    block_cache_init(&mesh->blocks);
    pool_init(&mesh->chunks, sizeof(struct chunk));
    dial_back_open(mesh);
    return mesh;
}

static void free_closed(struct mesh *mesh)
{
    list_for_each_safe (link, &mesh->closed_connections)
        free(connection_at(link));
    list_init(&mesh->closed_connections);
    list_for_each_safe (link, &mesh->closed_sessions)
        free(CONTAINER_OF(link, struct session, dirty_link));
    list_init(&mesh->closed_sessions);
}

void mesh_observe(struct mesh *mesh, struct mesh_observer *observer)
{
    mesh->observer = observer;
}

void mesh_close(struct mesh *mesh)
{
    dial_back_close(mesh);
    assert(mesh->sessions.count == 0);
    while (!list_empty(&mesh->unauthenticated))
        connection_close(connection_at(mesh->unauthenticated.next));
    free_closed(mesh);
    map_clear(&mesh->sessions);
    lane_search_forget_hosts(mesh);
    block_cache_destroy(&mesh->blocks);
    pool_destroy(&mesh->chunks);
    free(mesh->read_buffer);
    explicit_bzero(&mesh->config, sizeof mesh->config);
    free(mesh);
}

struct channel *mesh_connect(struct mesh *mesh, const struct address *address,
                             const struct ip_list *more)
{
    dial_back_cancel(mesh, address_id(address));
    struct session *session = session_open(mesh, address);
    if (!session)
        return NULL;
    routes_add_published(session, more);
    dial_more(session, mesh_now(mesh));
    return &session->channel;
}

bool mesh_readable(struct socket *socket)
{
    struct connection *connection = CONTAINER_OF(socket, struct connection, socket);
    if (likely(connection->state == CONNECTION_READY) || connection->state == CONNECTION_RETIRED)
        return connection_read(connection);
    return connection->state != CONNECTION_CLOSED && handshake_continue(connection);
}

void mesh_writable(struct socket *socket)
{
    struct connection *connection = CONTAINER_OF(socket, struct connection, socket);
    if (connection->state == CONNECTION_READY) {
        connection_want_write(connection, false);
        session_urge(&connection->session->channel);
    } else if (connection->state < CONNECTION_READY) {
        handshake_continue(connection);
    }
}

static NOINLINE bool flush_dirty(struct mesh *mesh)
{
    bool wrote = false;
    struct list turn;
    for (list_take(&turn, &mesh->dirty); !list_empty(&turn);) {
        struct session *session = list_first(&turn, struct session, dirty_link);
        list_detach(&session->dirty_link);
        wrote |= session_flush(session);
    }
    return wrote;
}

bool mesh_flush(struct mesh *mesh)
{
    mesh->urgent = false;
    bool wrote = mesh_is_dirty(mesh) && flush_dirty(mesh);
    if (unlikely(!list_empty(&mesh->closed_connections) || !list_empty(&mesh->closed_sessions)))
        free_closed(mesh);
    return wrote;
}

void mesh_push(struct mesh *mesh)
{
    list_for_each (link, &mesh->dirty) {
        struct channel *channel = &CONTAINER_OF(link, struct session, dirty_link)->channel;
        if (session_unwritten(channel) > 0)
            session_push(channel);
    }
}

bool mesh_is_dirty(const struct mesh *mesh)
{
    return !list_empty(&mesh->dirty);
}

bool mesh_is_urgent(const struct mesh *mesh)
{
    return mesh->urgent && mesh_is_dirty(mesh); /* the session that urged may have closed */
}

uint64_t mesh_deadline(const struct mesh *mesh)
{
    bool is_idle = list_empty(&mesh->ticking) && mesh->unauthenticated_count == 0;
    return is_idle ? min_u64(dial_back_deadline(mesh), suspend_deadline(mesh))
                   : mesh->last_tick + tuning.tcp_tick;
}

void mesh_tick(struct mesh *mesh)
{
    uint64_t now = mesh_now(mesh);
    /* Time for which this process was idle or stopped does not count against its peers. */
    uint64_t elapsed = min_u64(now - mesh->last_tick, 10 * tuning.tcp_tick);
    mesh->last_tick = now;
    unauthenticated_tick(mesh, now);
    dial_back_tick(mesh, now);
    suspend_tick(mesh, now);

    struct list turn;
    for (list_take(&turn, &mesh->ticking); !list_empty(&turn);) {
        struct session *session = list_first(&turn, struct session, tick_link);
        list_detach(&session->tick_link);
        session_tick(session, now, elapsed);
    }
}
