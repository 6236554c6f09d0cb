/* Listening: on every address at once, or with FI_WEFT_IFACE on each allowed one, at one port. */
#include "transport/tcp/sockets.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/tuning.h"

#include <errno.h>
#include <sodium.h>
#include <sys/socket.h>

enum {
    ANY_PORT_TRIES = 64,
    PORT_PASSES = 3, /* two ranks that listen on a port at once may both be refused it */
};

void listeners_tick(struct tcp *tcp, uint64_t now)
{
    for (size_t i = 0; i < tcp->listener_count; i++)
        listener_tick(&tcp->listeners[i].listener, now);
}

uint64_t listeners_deadline(const struct tcp *tcp)
{
    uint64_t deadline = NEVER;
    for (size_t i = 0; i < tcp->listener_count; i++)
        deadline = min_u64(deadline, tcp->listeners[i].listener.resume_at);
    return deadline;
}

/* Callers may have half of the reserve: ranks that had spent every descriptor on dialling each
 * other would otherwise wait for ever. */
bool tcp_make_room(struct tcp *tcp)
{
    while (tcp->mesh && !tcp_has_descriptor(tcp, tuning.descriptor_reserve / 2))
        if (!mesh_close_idle(tcp->mesh))
            return false;
    return true;
}

/* With no room, one caller is still taken after each pause: connections may never fall idle. */
static void listener_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct tcp_listener *own = CONTAINER_OF(watch, struct tcp_listener, listener.watch);
    struct mesh *mesh = own->tcp->mesh;
    bool has_room = true;
    int fd = 0;
    for (size_t i = 0; i < tuning.items_per_turn && fd >= 0 && has_room && mesh_can_accept(mesh);
         i++) {
        has_room = tcp_make_room(own->tcp);
        if ((fd = listener_accept(&own->listener, 0)) >= 0)
            tcp_socket_adopt(own->tcp, fd);
    }
    if (fd == -EMFILE)
        mesh_evict_unauthenticated(mesh);
    else if (!has_room || !mesh_can_accept(mesh))
        listener_pause(&own->listener);
}

/* Port 0 becomes the one that the kernel chose. */
static int listen_on(struct tcp *tcp, struct ip ip, uint32_t scope, uint16_t *port)
{
    union socket_address address;
    socklen_t size = ip_to_socket(ip, *port, scope, &address);
    int fd = fd_socket(address.any.sa_family, SOCK_STREAM);
    if (fd < 0)
        return fd;
    int on = 1;
    int off = 0;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on); /* a new IPv6 address is tentative */
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    congestion_apply(tcp, fd);

    if (bind(fd, &address.any, size) < 0 || getsockname(fd, &address.any, &size) < 0) {
        int error = errno;
        fd_close(fd);
        return -error;
    }
    *port = ntohs(ip_is_v4(ip) ? address.v4.sin_port : address.v6.sin6_port);
    struct tcp_listener *own = &tcp->listeners[tcp->listener_count++];
    own->tcp = tcp;
    own->ip = ip;
    own->scope = scope;
    return listener_open(&own->listener, tcp->poller, (struct watch){fd, listener_ready});
}

/* Unnumbered links share an address, and one listener. Only IPv6's link-local ones are per link. */
static bool listens_on(const struct tcp *tcp, const struct interface *interface)
{
    for (size_t i = 0; i < tcp->listener_count; i++) {
        const struct tcp_listener *own = &tcp->listeners[i];
        if (ip_equal(own->ip, interface->ip) &&
            (own->scope == interface->link || !ip_is_link_local(own->ip)))
            return true;
    }
    return false;
}

static bool listens_everywhere(const struct settings *settings)
{
    return settings->iface_rule_count + settings->service_ip_count == 0;
}

static int listen_at(struct tcp *tcp, bool everywhere, uint16_t *port)
{
    static const uint8_t any_v4[4];
    const struct interface *interfaces = tcp->config.interfaces;
    int status = everywhere ? listen_on(tcp, (struct ip){0}, 0, port) : 0;
    if (status == -EAFNOSUPPORT)
        status = listen_on(tcp, ip_from_v4(any_v4), 0, port);
    for (size_t i = 0; !everywhere && status == 0 && i < tcp->config.interface_count; i++)
        if (!listens_on(tcp, &interfaces[i]))
            status = listen_on(tcp, interfaces[i].ip, interfaces[i].link, port);
    if (status < 0)
        listeners_close(tcp);
    return status;
}

int listeners_open(struct tcp *tcp, const struct settings *settings, uint16_t *port)
{
    unsigned low = settings->port_low;
    unsigned span = low ? settings->port_high - low + 1 : ANY_PORT_TRIES;
    unsigned first = randombytes_uniform(span); /* so that ranks do not queue for the same ports */
    int status = -EADDRINUSE;
    for (unsigned i = 0; i < PORT_PASSES * span && status == -EADDRINUSE; i++) {
        *port = (uint16_t)(low ? low + (first + i) % span : 0);
        status = listen_at(tcp, listens_everywhere(settings), port);
    }
    if (status < 0 && settings->is_service)
        log_error("cannot serve at port %u: %s", low, error_text(-status));
    else if (status < 0 && low && (status == -EADDRINUSE || status == -EACCES))
        log_error("cannot listen on any port of FI_WEFT_PORTS=%u-%u: %s; each rank of a host needs "
                  "one",
                  low, settings->port_high, strerror(-status));
    else if (status < 0)
        log_error("cannot listen for TCP connections: %s", error_text(-status));
    return status;
}

/* The listener of an address that has gone stays: the address may come back. */
void listeners_add_new(struct tcp *tcp)
{
    if (listens_everywhere(&tcp->monitor.settings))
        return;
    for (size_t i = 0; i < tcp->config.interface_count; i++) {
        const struct interface *interface = &tcp->config.interfaces[i];
        uint16_t port = tcp->config.address.port;
        if (listens_on(tcp, interface) || tcp->listener_count == COUNT_OF(tcp->listeners))
            continue;
        int status = listen_on(tcp, interface->ip, interface->link, &port);
        if (status < 0)
            log_info("cannot listen on the new address %s, and will only dial from it: %s",
                     ip_format(interface->ip).text, error_text(-status));
    }
}

void listeners_close(struct tcp *tcp)
{
    while (tcp->listener_count > 0)
        listener_close(&tcp->listeners[--tcp->listener_count].listener);
}
