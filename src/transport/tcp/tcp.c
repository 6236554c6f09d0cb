#include "transport/tcp/sockets.h"

#include "base/clock.h"
#include "base/launcher.h"
#include "transport/tcp/interfaces.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    WARM_POLLS = 16384,
    QUIET_POLLS_PER_REST = 8,
    REST_MAX = 63,
    HOT_LOW_WATER = 60 * KIB, /* below the largest packet that the kernel passes up its stack */
    HOT_STREAK = 16,
    POLLS_PER_SWEEP = 32, /* of the other sockets, while one is hot */
};

int tcp_open(struct tcp *tcp, const struct transport_config *config)
{
    const struct settings *settings = config->settings;
    struct mesh_config *mesh = &tcp->config;
    tcp->network = real_network;
    if (!settings->helper)
        tcp->network.lend = NULL; /* a late sink has a question that nobody might answer */
    tcp->poller = config->poller;
    tcp->keepalive_idle = (int)min_u64(max_u64(settings->peer_timeout_ns / SEC / 4, 1), 15);

    tcp->monitor.settings = *settings;
    monitor_open(tcp); /* first, so that no change is missed */

    uint16_t port = 0;
    int status = interfaces_choose(settings, mesh);
    if (status < 0 || (status = congestion_choose(tcp, settings->congestion)) < 0 ||
        (status = listeners_open(tcp, settings, &port)) < 0)
        return status;
    config->address->port = port;
    for (size_t i = 0; i < mesh->interface_count; i++)
        if (!address_has_ip(config->address, mesh->interfaces[i].ip))
            address_add_ip(config->address, mesh->interfaces[i].ip);

    mesh->network = &tcp->network;
    mesh->events = config->events;
    mesh->context = config->context;
    mesh->address = *config->address;
    mesh->answers_lookups = settings->is_service;
    mesh->job_key = config->job_key;
    mesh->peer_timeout = settings->peer_timeout_ns;
    gethostname(mesh->host, sizeof mesh->host - 1);
    mesh->rank = launcher_rank();
    tcp->mesh = mesh_open(mesh);
    return tcp->mesh ? 0 : -ENOMEM;
}

void tcp_close(struct tcp *tcp)
{
    monitor_close(tcp);
    listeners_close(tcp);
    if (tcp->mesh)
        mesh_close(tcp->mesh);
}

struct channel *tcp_connect(struct tcp *tcp, const struct address *address,
                            const struct ip_list *more)
{
    tcp_warm(tcp);
    return mesh_connect(tcp->mesh, address, more);
}

void tcp_extend_address(const struct tcp *tcp, struct long_address *address)
{
    for (size_t i = 0; i < tcp->config.interface_count; i++)
        if (!address_has_ip(&address->address, tcp->config.interfaces[i].ip))
            address->more[address->more_count++] = tcp->config.interfaces[i].ip;
}

void tcp_warm(struct tcp *tcp)
{
    tcp->warmth = WARM_POLLS;
    tcp->rest = 0;
}

/* Below the low-water mark the kernel acknowledges a packet as it arrives. Otherwise it often
 * leaves that to the read, whose caller then waits for a whole transmission. The mark would hide
 * data from the poller, but not from a read. */
static void heat(struct tcp *tcp, struct connection *connection)
{
    poller_remove(tcp->poller, &connection->watch);
    connection_set_low_water(connection, HOT_LOW_WATER);
    tcp->hot = connection;
}

void tcp_cool(struct tcp *tcp)
{
    struct connection *hot = tcp->hot;
    tcp->streak = 0;
    if (!hot)
        return;
    connection_set_low_water(hot, 1);
    /* If the poller has no room for it, it stays hot, and nobody sleeps. */
    if (poller_add(tcp->poller, &hot->watch, connection_interest(hot)) == 0)
        tcp->hot = NULL;
}

void connection_ready(struct watch *watch, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    struct tcp *tcp = connection->tcp;
    struct socket *socket = connection->socket; /* outlives the connection, if that is closed */
    tcp_warm(tcp);
    if (connection != tcp->latest || (events & EPOLLOUT)) {
        tcp_cool(tcp);
        tcp->latest = connection;
    } else if (++tcp->streak >= HOT_STREAK && !tcp->hot && !socket->wants_write) {
        heat(tcp, connection);
    }
    if (events & ~(uint32_t)EPOLLOUT)
        mesh_readable(socket);
    if (events & EPOLLOUT)
        mesh_writable(socket);
}

static NOINLINE bool look(struct tcp *tcp, bool poller_follows)
{
    bool active = mesh_flush(tcp->mesh);
    bool sweep = !tcp->hot || tcp->blocked_writers > 0 ||
                 (tcp->connections > 1 && ++tcp->polls % POLLS_PER_SWEEP == 0);
    if (tcp->hot && mesh_readable(tcp->hot->socket)) {
        tcp_warm(tcp);
        active = true;
    }
    if (sweep && !poller_follows)
        active |= poller_run(tcp->poller);
    tcp->rest = (unsigned)min_u64((WARM_POLLS - tcp->warmth) / QUIET_POLLS_PER_REST, REST_MAX);
    return active;
}

/* A look is a system call, which costs as much as ten polls without one. So looks grow rarer while
 * the sockets are quiet: that adds an eighth at most to a wait, and spares a program that polls
 * between short steps of its work. */
ALWAYS_INLINE bool tcp_poll(struct tcp *tcp, bool poller_follows)
{
    if (!tcp->mesh || (tcp->warmth == 0 && !mesh_is_dirty(tcp->mesh)))
        return false;
    if (tcp->warmth > 0 && --tcp->warmth == 0) {
        tcp_cool(tcp);
        tcp->warmth = tcp->hot != NULL;
    }
    if (tcp->rest == 0 || poller_follows || mesh_is_dirty(tcp->mesh))
        return look(tcp, poller_follows);
    tcp->rest--;
    return false;
}

unsigned tcp_restful_polls(const struct tcp *tcp)
{
    if (tcp->mesh && mesh_is_dirty(tcp->mesh))
        return 0;
    return tcp->warmth > 0 ? tcp->rest : UINT_MAX;
}

void tcp_skip_polls(struct tcp *tcp, unsigned count)
{
    tcp->rest -= (unsigned)min_u64(count, tcp->rest);
    if (tcp->warmth > 0) /* the last of it is left to a poll, which cools the socket */
        tcp->warmth -= (unsigned)min_u64(count, tcp->warmth - 1);
}

bool tcp_tick(struct tcp *tcp, uint64_t now)
{
    if (!tcp->mesh)
        return false;
    if (now >= mesh_deadline(tcp->mesh))
        mesh_tick(tcp->mesh);
    listeners_tick(tcp, now);
    monitor_tick(tcp, now);
    return mesh_is_urgent(tcp->mesh);
}

uint64_t tcp_prepare_sleep(struct tcp *tcp)
{
    if (!tcp->mesh)
        return NEVER;
    tcp_cool(tcp);
    mesh_flush(tcp->mesh);
    if (tcp->hot || mesh_is_dirty(tcp->mesh))
        return 0;
    return min_u64(mesh_deadline(tcp->mesh), min_u64(listeners_deadline(tcp), tcp->monitor.due));
}
