/* TCP in memory, as far as the mesh can tell: bounded buffers, rates and delays, retransmission
 * after loss, pages that are read only on delivery, and Linux's rules for closing and resetting. */
#pragma once

#include "proto/mesh/mesh.h"
#include "world.h"

enum { RAILS_MAX = 3, PORTS_MAX = 4200 };

struct rail {
    double rate; /* bytes per nanosecond, from each node */
    uint64_t delay;
    uint64_t silent_until;
    uint64_t rejects_until; /* a firewall refuses dials, and drops or resets all else */
    bool rejects_by_reset;
    uint64_t black_hole_until; /* segments above `mtu` vanish */
    size_t mtu;
    unsigned loss_odds; /* that a packet is lost */
};

/* One process's view of its kernel. Its address on rail r is 10.r.host, with an alias beside it. */
struct node {
    struct network network;
    unsigned host;
    uint16_t port;
    bool behind_nat;
    bool closed_unsent;  /* a socket, whose last bytes a reset may then have destroyed */
    struct list backlog; /* connections to accept */
    struct list ready;   /* sockets to report */
    size_t sockets;
    uint64_t last_delivery; /* of data that it sent */
    uint64_t calls, sent[RAILS_MAX], sending_until[RAILS_MAX];
    void (*wake)(struct node *);
};

struct net {
    struct rail rails[RAILS_MAX];
    size_t rail_count;
    unsigned dials;
    bool aliases;
    size_t unpublished;  /* one more than the rail that short addresses omit, or 0 */
    size_t buffer_size;  /* of each socket, each way */
    unsigned short_odds; /* that a read or write does less than it could */
    unsigned doom_odds;  /* that a new connection is reset within its first bytes */
    struct list ends;
    struct list zero_copy_packets;
};

extern struct net net;

void net_start(void);

/* Listens, and fills in the network, address and interfaces of `config`. */
void node_open(struct node *node, struct mesh_config *config);
void node_close(struct node *node);

/* The same with sockets still open. */
void node_kill(struct node *node);

/* Accepts connections and reports ready sockets, as a turn of epoll would. True if any were. */
bool node_poll(struct node *node, struct mesh *mesh);
bool node_has_events(const struct node *node, const struct mesh *mesh);

/* That memory is about to be freed: packets that still point into it take copies. */
void net_release_pages(const char *memory, size_t size);

/* Each harms a random connection. */
void net_reset_after(size_t bytes);
void net_tamper(void); /* changes, reorders, repeats or drops bytes of the next packet to arrive */
void net_abort_one_end(void);
void net_stall(uint64_t duration);
