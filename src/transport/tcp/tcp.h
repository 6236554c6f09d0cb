/* The mesh's network in real sockets, and when to poll which of them. */
#pragma once

#include "proto/mesh/mesh.h"
#include "transport/config.h"
#include "transport/tcp/lender.h"

struct tcp;

struct tcp_listener {
    struct listener listener;
    struct tcp *tcp;
    struct ip ip;
    uint32_t scope;
};

struct tcp_monitor {
    struct watch watch;
    uint64_t due; /* for a look at the interfaces, or NEVER */
    struct settings settings;
};

struct tcp {
    struct mesh *mesh; /* null where TCP is off */
    /* Polls left for which the sockets are worth looking at, and those to skip before the next
     * look. */
    unsigned warmth, rest;
    /* A socket that keeps delivering is read directly. It leaves the poller meanwhile, which saves
     * the kernel a wake-up call for each packet. */
    struct connection *hot, *latest;
    unsigned streak, polls;
    unsigned connections, blocked_writers;

    struct network network;
    struct poller *poller;
    struct lender lender;
    int keepalive_idle;
    char congestion[CONGESTION_NAME_SIZE]; /* empty for the system's */
    size_t listener_count;
    struct tcp_listener listeners[HOST_IPS_MAX];
    struct tcp_monitor monitor;
    struct mesh_config config;
};

int tcp_open(struct tcp *tcp, const struct transport_config *config);
void tcp_close(struct tcp *tcp);
struct channel *tcp_connect(struct tcp *tcp, const struct address *address,
                            const struct ip_list *more);

/* Adds the addresses that the short one has no room for. */
void tcp_extend_address(const struct tcp *tcp, struct long_address *address);

/* With `poller_follows`, the caller runs the poller itself. */
bool tcp_poll(struct tcp *tcp, bool poller_follows);
/* How many polls from now would not look at the sockets, and that so many were left out. */
unsigned tcp_restful_polls(const struct tcp *tcp);
void tcp_skip_polls(struct tcp *tcp, unsigned count);
bool tcp_tick(struct tcp *tcp, uint64_t now);
uint64_t tcp_prepare_sleep(struct tcp *tcp);
