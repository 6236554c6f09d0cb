/* Between the files of the TCP transport. */
#pragma once

#include "transport/tcp/tcp.h"

#include <errno.h>

struct tcp_socket {
    struct watch watch;
    struct tcp *tcp;
    struct socket *socket;
    bool was_reset; /* the kernel says so once, and may have told a write that had sent some */
};

/* Of a system call that never blocks. */
static inline ssize_t result_of(long result)
{
    if (result >= 0)
        return result;
    return errno == EINTR ? -EAGAIN : -errno;
}

/* tcp.c */
void tcp_socket_ready(struct watch *watch, uint32_t events);

/* sockets.c */
extern const struct network real_network;
ssize_t socket_write(int fd, const struct iovec *pieces, size_t count, bool more);
bool tcp_has_descriptor(const struct tcp *tcp, size_t reserve);
void tcp_socket_adopt(struct tcp *tcp, int fd);
void tcp_socket_set_low_water(const struct tcp_socket *own, int bytes);
uint32_t tcp_socket_interest(const struct tcp_socket *own);

/* link_counter.c */
uint64_t link_bytes_sent(uint32_t link);

/* congestion.c */
int congestion_choose(struct tcp *tcp, const char *wanted);
/* Before it connects or listens: a socket that has begun with BBR stays paced. */
void congestion_apply(const struct tcp *tcp, int fd);

/* listen.c */
int listeners_open(struct tcp *tcp, const struct settings *settings, uint16_t *port);
void listeners_add_new(struct tcp *tcp);
void listeners_close(struct tcp *tcp);
void listeners_tick(struct tcp *tcp, uint64_t now);
uint64_t listeners_deadline(const struct tcp *tcp);

/* monitor.c */
void monitor_open(struct tcp *tcp);
void monitor_close(struct tcp *tcp);
void monitor_tick(struct tcp *tcp, uint64_t now);
