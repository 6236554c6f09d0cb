/* Simulated workers: each has a real mesh, under a small model of the engine that checks all that
 * the mesh delivers. */
#pragma once

#include "network.h"

#define PEER_TIMEOUT (9 * SEC)

enum process_state { PROCESS_RUNNING, PROCESS_CLOSING, PROCESS_CLOSED, PROCESS_KILLED };

struct process {
    struct node node;
    struct mesh *mesh;
    struct heap heap;
    struct address address;
    size_t index; /* in `processes` */
    char name[16];
    enum process_state state;

    struct timer timer, cut_off;
    uint64_t reaction; /* the longest that it takes to notice an event */
    uint64_t stopped_until;
    uint64_t last_delivery; /* of a frame that it sent */
    bool is_timed;
    uint64_t processor_time;

    struct peer **peers; /* by index, and null until needed */
    size_t peer_count, channels;
    struct list busy_peers;
};

enum peer_state { PEER_IDLE, PEER_OPEN, PEER_ASKING, PEER_ENDING, PEER_GONE, PEER_LOST };

struct peer {
    struct process *self, *other;
    struct channel *channel;
    enum peer_state state;
    bool in_use;
    bool excused; /* this side has broken off, so the other may lose it and what it sent */
    bool said_gone;
    struct timer leaving;
    struct list busy_link;

    struct list requests, replies, flows;
    uint64_t sent, received; /* requests, over all sessions */
    bool has_received;       /* on this channel */
    uint64_t bytes_landed, last_arrival;
};

extern struct process *processes[];
extern size_t process_count;

/* ---- process.c ---- */

void simulation_start(uint64_t seed);

/* Lets all settle, checks that nothing is left undone, and closes every process. */
void simulation_finish(void);

struct process *process_start(unsigned host, uint16_t port);

/* Names the process for which the calls that follow are made, and has it poll afterwards. */
void process_enter(struct process *process);
void process_power_down(struct process *process);
void process_kill(struct process *process);

/* ---- peer.c: as engine/peer.c, leave.c and loss.c ---- */

extern const struct channel_events peer_events;

struct peer *peer_between(struct process *self, struct process *other);
void peer_mark_busy(struct peer *peer);
void peer_serve(struct peer *peer);
void peer_remove(struct peer *peer);
void peer_revive(struct peer *peer);
void peer_break_off(struct peer *peer);
bool peer_is_excused(struct peer *peer);
bool peer_is_out_of_reach(struct peer *peer);
void peer_check_at_rest(struct peer *peer);

/* ---- traffic.c: as engine/outbox.c and flow.c ---- */

enum { TRANSFER_MAX = 8 * MIB };

void traffic_init(void);

/* FRAME_MESSAGE or FRAME_OFFER. */
void traffic_request(struct peer *peer, enum frame_type type, size_t size);
void traffic_reply(struct peer *peer, enum frame_type type, uint64_t id, size_t size);

/* True if it sent anything. */
bool traffic_send(struct peer *peer);
void traffic_withdraw_one(struct peer *peer);
void traffic_end_session(struct peer *peer);
void traffic_on_frame(struct peer *peer, struct frame frame, const void *body);
struct transfer *traffic_find_sink(struct channel *channel, uint64_t id);
void traffic_sink_done(struct channel *channel, struct transfer *sink, int error);

/* ---- The modes ---- */

void run_seed(uint64_t seed);
void run_scenarios(void);
void run_scale(void);
