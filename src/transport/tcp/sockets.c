/* `struct network` as system calls. */
#include "transport/tcp/sockets.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/tuning.h"

#include <errno.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KEEPALIVE_PROBES = 3,
    CONNECTIONS_ASSURED = 4,
};

static struct tcp *tcp_of(struct network *network)
{
    return CONTAINER_OF(network, struct tcp, network);
}

static int fd_of(const struct socket *socket)
{
    return ((const struct tcp_socket *)socket->handle)->watch.fd;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void tcp_socket_set_low_water(const struct tcp_socket *own, int bytes)
{
    set_option(own->watch.fd, SOL_SOCKET, SO_RCVLOWAT, bytes);
}

uint32_t tcp_socket_interest(const struct tcp_socket *own)
{
    return EPOLLIN | (own->socket && own->socket->wants_write ? EPOLLOUT : 0);
}

static void tcp_socket_free(struct tcp_socket *own)
{
    struct tcp *tcp = own->tcp;
    if (tcp->direct == own)
        tcp->direct = NULL;
    if (tcp->latest == own)
        tcp->latest = NULL;
    if (--tcp->connections == 0)
        splicer_close(&tcp->splicer);
    poller_close_watch(tcp->poller, &own->watch);
    free(own);
}

/* Takes the descriptor, even on failure. */
static struct tcp_socket *tcp_socket_new(struct tcp *tcp, int fd, struct socket *socket)
{
    struct tcp_socket *own = malloc(sizeof *own);
    if (!own) {
        fd_close(fd);
        return NULL;
    }
    *own = (struct tcp_socket){.watch = {fd, tcp_socket_ready}, .tcp = tcp, .socket = socket};
    tcp->connections++;
    if (poller_add(tcp->poller, &own->watch, tcp_socket_interest(own)) < 0) {
        tcp_socket_free(own);
        return NULL;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, (int)tuning.tcp_unsent_max);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, tcp->keepalive_idle);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    return own;
}

void tcp_socket_adopt(struct tcp *tcp, int fd)
{
    union socket_address local = {0};
    union socket_address remote = {0};
    socklen_t local_size = sizeof local;
    socklen_t remote_size = sizeof remote;
    if (getsockname(fd, &local.any, &local_size) < 0 ||
        getpeername(fd, &remote.any, &remote_size) < 0) {
        fd_close(fd);
        return;
    }
    struct tcp_socket *own = tcp_socket_new(tcp, fd, NULL);
    if (!own)
        return;
    own->socket =
        mesh_accept(tcp->mesh, own, ip_from_socket(&local.any), ip_from_socket(&remote.any));
    if (own->socket)
        mesh_readable(own->socket);
    else
        tcp_socket_free(own);
}

static int open_socket(struct ip ip, int type)
{
    return fd_socket(ip_is_v4(ip) ? AF_INET : AF_INET6, type);
}

static int start_connecting(int fd, const struct interface *from, struct ip to, uint32_t scope,
                            uint16_t port)
{
    union socket_address address;
    if (from) {
        set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        if (bind(fd, &address.any, ip_to_socket(from->ip, 0, from->link, &address)) < 0)
            return -errno;
    }
    /* Its port may lie in FI_WEFT_PORTS, and must not block a later listener there. */
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (connect(fd, &address.any, ip_to_socket(to, port, scope, &address)) < 0 &&
        errno != EINPROGRESS && errno != EINTR)
        return -errno;
    return 0;
}

static const struct interface *own_interface(const struct tcp *tcp, struct ip ip)
{
    for (size_t i = 0; i < tcp->config.interface_count; i++)
        if (ip_equal(tcp->config.interfaces[i].ip, ip))
            return &tcp->config.interfaces[i];
    return NULL;
}

/* With only a few connections, a worker would do nothing but open and close them. */
bool tcp_has_descriptor(const struct tcp *tcp, size_t reserve)
{
    return fd_has_room_beyond(tcp->poller->fd,
                              tcp->connections < CONNECTIONS_ASSURED ? 0 : reserve);
}

static int network_dial(struct network *network, struct socket *socket,
                        const struct interface *from, struct ip to, uint16_t port)
{
    struct tcp *tcp = tcp_of(network);
    const struct interface *via = from ? from : own_interface(tcp, to);
    if (!socket->may_use_reserve && !tcp_has_descriptor(tcp, tuning.descriptor_reserve))
        return -EMFILE;
    int fd = open_socket(to, SOCK_STREAM);
    if (fd < 0)
        return fd;
    congestion_apply(tcp, fd);
    if (socket->segment_max)
        set_option(fd, IPPROTO_TCP, TCP_MAXSEG, socket->segment_max);
    int status = start_connecting(fd, from, to, via ? via->link : 0, port);
    if (status < 0) {
        fd_close(fd);
        return status;
    }
    socket->handle = tcp_socket_new(tcp, fd, socket);
    return socket->handle ? 0 : -ENOMEM;
}

/* Not through libc's wrappers: in a threaded process each is a cancellation point, which costs two
 * locked instructions and could end a thread that holds the worker's lock. */

static ssize_t socket_read(int fd, const struct iovec *pieces, size_t count)
{
    if (count == 1)
        return result_of(
            syscall(SYS_recvfrom, fd, pieces->iov_base, pieces->iov_len, 0, NULL, NULL));
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return result_of(syscall(SYS_recvmsg, fd, &message, 0));
}

static ssize_t network_read(struct network *network, struct socket *socket,
                            const struct iovec *pieces, size_t count)
{
    (void)network;
    const struct tcp_socket *own = socket->handle;
    ssize_t got = socket_read(own->watch.fd, pieces, count);
    return unlikely(got == 0 && own->was_reset) ? -ECONNRESET : got;
}

ssize_t socket_write(int fd, const struct iovec *pieces, size_t count, bool more)
{
    int flags = MSG_NOSIGNAL | (more ? MSG_MORE : 0);
    if (count == 1)
        return result_of(
            syscall(SYS_sendto, fd, pieces->iov_base, pieces->iov_len, flags, NULL, 0));
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return result_of(syscall(SYS_sendmsg, fd, &message, flags));
}

static void note_write(const struct tcp_socket *own)
{
    struct tcp *tcp = own->tcp;
    tcp->activity |= own == tcp->direct ? ACTIVITY_DIRECT : ACTIVITY_POLLER;
}

static ssize_t network_write(struct network *network, struct socket *socket,
                             const struct iovec *pieces, size_t count)
{
    (void)network;
    note_write(socket->handle);
    return socket_write(fd_of(socket), pieces, count, false);
}

static ssize_t network_write_zero_copy(struct network *network, struct socket *socket,
                                       const struct iovec *pieces, size_t count, uint64_t zero_copy)
{
    note_write(socket->handle);
    struct tcp_socket *own = socket->handle;
    return splicer_write(&tcp_of(network)->splicer, own->watch.fd, pieces, count, zero_copy,
                         &own->was_reset);
}

static void network_interest_changed(struct network *network, struct socket *socket)
{
    struct tcp *tcp = tcp_of(network);
    struct tcp_socket *own = socket->handle;
    if (own == tcp->direct)
        tcp_stop_direct(tcp);
    else
        poller_change(tcp->poller, &own->watch, tcp_socket_interest(own));
}

static void network_close(struct network *network, struct socket *socket)
{
    (void)network;
    tcp_socket_free(socket->handle);
}

static struct socket_health network_health(struct network *network, struct socket *socket)
{
    (void)network;
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    getsockopt(fd_of(socket), IPPROTO_TCP, TCP_INFO, &info, &size);
    bool drained = info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0;
    int backlog = 0;
    if (!drained)
        ioctl(fd_of(socket), SIOCOUTQ, &backlog);
    /* A full window is not silence: its probes are answered, though rate limiting may skip one. */
    return (struct socket_health){
        .silent = info.tcpi_retransmits > 0 || info.tcpi_probes > 1,
        .drained = drained,
        .recent_round_trip = info.tcpi_rtt * USEC,
        .delivered = info.tcpi_bytes_acked,
        .backlog = (uint64_t)backlog,
        .round_trip = (info.tcpi_min_rtt == UINT32_MAX ? 0 : info.tcpi_min_rtt) * USEC,
        .quiet_for = min_u64(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MSEC};
}

static int network_source_for(struct network *network, struct ip to)
{
    const struct tcp *tcp = tcp_of(network);
    const struct interface *interfaces = tcp->config.interfaces;
    struct ip source = {0};
    if (own_interface(tcp, to) || ip_is_loopback(to))
        return SOURCE_OWN;
    int status = ip_is_link_local(to) ? -ENETUNREACH : ip_routed_source(to, &source);
    if (status == -ENETUNREACH || status == -EAFNOSUPPORT)
        return SOURCE_NONE;
    if (ip_equal(source, to))
        return SOURCE_OWN;
    const struct interface *routed = own_interface(tcp, source);
    if (routed)
        return (int)(routed - interfaces);
    /* FI_WEFT_IFACE rules that source out. Policy routing may still serve one that it allows. */
    for (size_t i = 0; i < tcp->config.interface_count; i++)
        if (ip_is_v4(interfaces[i].ip) == ip_is_v4(to) && !ip_is_link_local(interfaces[i].ip) &&
            interfaces[i].kind != INTERFACE_LOOPBACK)
            return (int)i;
    return SOURCE_NONE;
}

static uint64_t network_link_sent(struct network *network, uint32_t link)
{
    (void)network;
    return link_bytes_sent(link);
}

static uint64_t network_now(struct network *network)
{
    (void)network;
    return clock_now();
}

static void network_random(struct network *network, void *bytes, size_t size)
{
    (void)network;
    randombytes_buf(bytes, size);
}

const struct network real_network = {
    .dial = network_dial,
    .read = network_read,
    .write = network_write,
    .write_zero_copy = network_write_zero_copy,
    .interest_changed = network_interest_changed,
    .close = network_close,
    .health = network_health,
    .source_for = network_source_for,
    .now = network_now,
    .random = network_random,
    .link_sent = network_link_sent,
};
