/* Between the files of the TCP transport. */
#pragma once

#include "transport/tcp/tcp.h"

struct connection {
    struct watch watch;
    struct tcp *tcp;
    struct socket *socket;
};

/* tcp.c */
void connection_ready(struct watch *watch, uint32_t events);
void tcp_cool(struct tcp *tcp);
void tcp_warm(struct tcp *tcp);

/* sockets.c */
extern const struct network real_network;
void connection_adopt(struct tcp *tcp, int fd);
uint32_t connection_interest(const struct connection *connection);

/* listen.c */
int listeners_open(struct tcp *tcp, const struct settings *settings, uint16_t *port);
void listeners_close(struct tcp *tcp);
void listeners_tick(struct tcp *tcp, uint64_t now);
uint64_t listeners_deadline(const struct tcp *tcp);
