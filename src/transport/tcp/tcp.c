#include "transport/tcp/sockets.h"

#include "base/clock.h"
#include "base/launcher.h"
#include "transport/tcp/interfaces.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DIRECT_LOW_WATER = 60 * KIB }; /* below the largest packet that the kernel passes up */

int tcp_open(struct tcp *tcp, const struct transport_config *config)
{
    const struct settings *settings = config->settings;
    struct mesh_config *mesh = &tcp->config;
    tcp->network = real_network;
    /* A receiver may have to revalidate a zero-copy send, which needs an answer from this side. */
    if (!settings->helper || settings->encrypt)
        tcp->network.write_zero_copy = NULL;
    if (settings->encrypt && (mesh->cipher = cipher_choose()) == CIPHER_NONE)
        return -ENOTSUP;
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
    explicit_bzero(&tcp->config.job_key, sizeof tcp->config.job_key);
}

struct channel *tcp_connect(struct tcp *tcp, const struct address *address,
                            const struct ip_list *more)
{
    tcp->activity |= ACTIVITY_POLLER;
    return mesh_connect(tcp->mesh, address, more);
}

void tcp_extend_address(const struct tcp *tcp, struct long_address *address)
{
    for (size_t i = 0; i < tcp->config.interface_count; i++)
        if (!address_has_ip(&address->address, tcp->config.interfaces[i].ip))
            address->more[address->more_count++] = tcp->config.interfaces[i].ip;
}

/* Below the low-water mark the kernel acknowledges a packet as it arrives. Otherwise it often
 * leaves that to the read, whose caller then waits for a whole transmission. The mark would hide
 * data from the poller, but not from a read. */
void tcp_start_direct(struct tcp *tcp)
{
    struct tcp_socket *own = tcp->latest;
    if (tcp->direct || !own || own->socket->wants_write)
        return;
    poller_remove(tcp->poller, &own->watch);
    tcp_socket_set_low_water(own, DIRECT_LOW_WATER);
    tcp->direct = own;
}

void tcp_stop_direct(struct tcp *tcp)
{
    struct tcp_socket *direct = tcp->direct;
    tcp->streak = 0;
    if (!direct)
        return;
    tcp_socket_set_low_water(direct, 1);
    tcp->activity |= ACTIVITY_POLLER;
    /* If the poller has no room for it, it stays direct, and nobody sleeps. */
    if (poller_add(tcp->poller, &direct->watch, tcp_socket_interest(direct)) == 0)
        tcp->direct = NULL;
}

bool tcp_read_direct(struct tcp *tcp)
{
    if (!tcp->direct || !mesh_readable(tcp->direct->socket))
        return false;
    tcp->activity |= ACTIVITY_DIRECT;
    return true;
}

void tcp_socket_ready(struct watch *watch, uint32_t events)
{
    struct tcp_socket *own = CONTAINER_OF(watch, struct tcp_socket, watch);
    struct tcp *tcp = own->tcp;
    struct socket *socket = own->socket; /* outlives the connection, if that is closed */
    if (own != tcp->latest || (events & EPOLLOUT)) {
        tcp_stop_direct(tcp);
        tcp->latest = own;
    } else {
        tcp->streak++;
    }
    if (events & ~(uint32_t)EPOLLOUT)
        mesh_readable(socket);
    if (events & EPOLLOUT)
        mesh_writable(socket);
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
    tcp_stop_direct(tcp);
    mesh_flush(tcp->mesh);
    if (tcp->direct || mesh_is_dirty(tcp->mesh))
        return 0;
    return min_u64(mesh_deadline(tcp->mesh), min_u64(listeners_deadline(tcp), tcp->monitor.due));
}
