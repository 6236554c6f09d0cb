/* The mesh's network in real sockets. */
#pragma once

#include "proto/mesh/mesh.h"
#include "transport/config.h"
#include "transport/tcp/splicer.h"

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

/* Where something was sent or received, so that more may soon arrive. */
enum activity { ACTIVITY_POLLER = 1 << 0, ACTIVITY_DIRECT = 1 << 1 };

struct tcp {
    struct mesh *mesh;         /* null where TCP is off */
    unsigned activity;         /* that has yet to be reported */
    struct tcp_socket *direct; /* out of the poller, or null */
    struct tcp_socket *latest; /* that the poller reported */
    unsigned streak;           /* of its reports since then */
    unsigned connections;

    struct network network;
    struct poller *poller;
    struct splicer splicer;
    int keepalive_idle;
    char congestion[CONGESTION_NAME_SIZE]; /* empty for the system's */
    size_t listener_count;
    struct tcp_listener listeners[HOST_IPS_MAX];
    struct tcp_monitor monitor;
    struct mesh_config config;
};

int tcp_open(struct tcp *tcp, const struct transport_config *config);
void tcp_close(struct tcp *tcp);

/* Closes idle connections while descriptors are short. False if they still are. */
bool tcp_make_room(struct tcp *tcp);
struct channel *tcp_connect(struct tcp *tcp, const struct address *address,
                            const struct ip_list *more);

/* Adds the addresses that the short one has no room for. */
void tcp_extend_address(const struct tcp *tcp, struct long_address *address);

/* As their counterparts in transport.h. */
void tcp_start_direct(struct tcp *tcp);
void tcp_stop_direct(struct tcp *tcp);
bool tcp_read_direct(struct tcp *tcp);
bool tcp_tick(struct tcp *tcp, uint64_t now);
uint64_t tcp_prepare_sleep(struct tcp *tcp);
