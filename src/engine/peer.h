/* Another worker: its channel, and what is queued or under way with it.
 *
 * Requests go out in the order of their calls. Replies overtake queued requests, so that no pair of
 * peers can block each other, and remote memory overtakes messages that wait for credit. Requests
 * that want an answer get theirs in order, and need no ids. */
#pragma once

#include "engine/worker.h"

enum peer_state {
    PEER_IDLE,       /* no channel: the next use connects */
    PEER_LOOKING_UP, /* a named service: its channel only asks for its address */
    PEER_OPEN,
    PEER_DISCONNECTING, /* has been sent a BYE, and gets nothing more until it answers */
    PEER_DRAINING,      /* its channel is delivering the last frame */
    PEER_GONE,          /* has closed in good order */
    PEER_LOST,
};

/* An initiator bounds what it awaits, so that its target always has room to queue the replies. */
enum { REPLY_OVERHEAD = 64, AWAITED_MAX = MIB, REPLIES_MAX = 64 * MIB };

/* A payload that is arriving in parts. */
struct assembly {
    struct op *op; /* null to discard it */
    size_t at, size;
    bool confirm;
    int error; /* to answer with, in place of a confirmation */
};

struct peer {
    struct channel *ready; /* `channel`, while a request can go straight into it */
    struct channel *channel;
    struct peer_stats *stats; /* or null */
    struct public_id id;
    struct endpoint *last_endpoint; /* that its last message went to; null after an error */
    struct worker *worker;
    int64_t last_sender; /* the endpoint that hears of lost sends, or -1 */
    enum peer_state state;
    bool is_used;   /* for more than surveys, by either side */
    unsigned users; /* remotes that the application holds */
    unsigned holds; /* its unexpected messages, and waits, which keep it from being freed */
    struct credit credit;

    struct list requests; /* operations, the first perhaps partly sent */
    struct list unfunded; /* messages that wait for credit, all older than `requests` */
    size_t request_count; /* in those two lists */
    struct list replies;
    struct list awaiting; /* sent operations that want an answer */
    size_t awaited_bytes, reply_bytes;
    size_t long_ops;      /* under way by rendezvous, and so outside the ordered stream */
    size_t long_accesses; /* those of them that are not messages */
    size_t barriers;      /* those of them with OP_ORDERED */
    uint64_t confirmations_owed;
    /* Where writes go both ways in turn, a confirmation waits one poll, so that the next write
     * can carry it. */
    bool writes_back, confirmation_waits;
    struct assembly assembly;
    struct list busy_link;

    struct layout *layout; /* the last that it sent, or null */
    uint64_t layouts_sent;
    struct list lock_requests; /* sent, and not yet granted */
    struct map claims;         /* its own on this worker's regions, by key */
    size_t refusing_claims;

    struct map rendezvous_by_id;
    struct list rendezvous;
    uint64_t last_rendezvous_id;
    size_t open_sources;

    struct identity *identity;
    struct address address;
    struct ip_list *more_ips; /* from its long address, or null */
    const char *noun;         /* with `number`, its name in messages; or null */
    int number;
    int known_rank;          /* as it last gave it, or negative */
    uint64_t surveyed_at;    /* when its session first carried a question, or 0 */
    bool has_refused_survey; /* as one that has ended would */
    unsigned sessions;       /* counts its channels, to recognise an RTS from an earlier one */
    struct list due_link;
    uint64_t due;
    bool leaves_when_idle; /* it is unused, but still has operations under way */
    int error;             /* why it is gone or lost, or is about to be */
    char *message;         /* why, until that has been logged */
};

static inline struct peer *peer_of(const struct channel *channel)
{
    return channel->owner;
}

/* For a send or an access. */
static ALWAYS_INLINE void peer_count_sent(struct peer *peer, size_t size)
{
    peer->is_used = true;
    peer->worker->operations++;
    peer->worker->bytes += size;
    stats_count_sent(peer->stats, size);
}

static inline void peer_count_fetched(struct peer *peer, size_t size)
{
    peer->is_used = true;
    peer->worker->operations++;
    peer->worker->bytes += size;
    stats_count_fetched(peer->stats, size);
}

/* The next poll serves it: sends what is queued, or connects, loses or frees it. */
static inline void peer_mark_busy(struct peer *peer)
{
    list_append_once(&peer->worker->busy_peers, &peer->busy_link);
}

/* New requests queue, until peers_serve() finds that they can go straight out again. */
static inline void peer_hold_requests(struct peer *peer)
{
    peer->ready = NULL;
    peer_mark_busy(peer);
}

static inline bool peer_is_ready_for(const struct peer *peer, const struct op *op)
{
    return peer->ready && !(op->flags & OP_FENCE);
}

static inline void peer_release_hold(struct peer *peer)
{
    if (--peer->holds == 0 && unlikely(!peer->channel))
        peer_mark_busy(peer); /* to be freed */
}

/* Calls `visit` for each peer, in an order of this worker's own, so that a job's ranks do not all
 * turn to the same one at once. A visit must not add or free a peer. */
void identity_visit_peers(struct identity *identity, void (*visit)(struct peer *, void *), void *);

/* ---- peer.c: the table and the life cycle ---- */

void identity_free_peers(struct identity *identity);
struct peer *peer_find_or_add(struct identity *identity, const struct address *address);
bool peer_admit(void *identity, struct channel *channel, const struct address *address);
void peer_connect(struct peer *peer);
void peer_set_state(struct peer *peer, enum peer_state state);
void peer_drop_channel(struct peer *peer, enum peer_state state);
bool peer_free_if_unused(struct peer *peer);

/* A receive waits for this peer, which has no channel. Returns the error that lost it, if any.
 * Otherwise it connects before long, to learn of a death. */
int peer_await(struct peer *peer);

/* Forgets that it has closed or been lost. */
void peer_revive(struct peer *peer);

/* After a delay, connects to it if the application holds it, or leaves it if not. */
void peer_schedule(struct peer *peer);
uint64_t peers_deadline(const struct worker *worker);
void peers_tick(struct worker *worker, uint64_t now);

/* ---- loss.c ---- */

/* Ends the channel, fails what is pending, and says why. Not from a frame's handler. */
void peer_lose(struct peer *peer, int error, const char *why);

/* The same, after the handler or call in hand has returned. */
void peer_lose_later(struct peer *peer, int error);

bool peer_has_pending(const struct peer *peer);

/* Whether its session exists only because the job was asked. Its end must then go unnoticed. */
bool peer_is_only_surveyed(const struct peer *peer);

void peer_fail_requests(struct peer *peer, int error);
void peer_on_gone(struct peer *peer, bool abrupt);

/* Its channel has ended in good order, after BYE or this worker's GONE. */
void peer_on_parted(struct peer *peer);

/* Returns its error, and logs the cause if that has not been done. */
int peer_report_error(struct peer *peer);

/* ---- leave.c ---- */

void peer_try_leaving(struct peer *peer);
void peer_on_bye(struct peer *peer);
void peer_on_stay(struct peer *peer);

/* Sends GONE for a closing worker. False while other frames have yet to go. */
bool peer_say_goodbye(struct peer *peer);

/* After anything that may have ended its last operation. */
static inline void peer_retry_leaving(struct peer *peer)
{
    if (unlikely(peer->leaves_when_idle)) {
        peer->leaves_when_idle = false;
        peer_schedule(peer);
    }
}

/* ---- outbox.c ---- */

/* Sends `op` with its `transmit`, now or when its turn comes. */
void peer_submit(struct peer *peer, struct op *op);

/* `frame.size` bytes of `body`, at most HEADER_MAX + PAYLOAD_ASSURED. */
void peer_reply(struct peer *peer, struct frame frame, const void *body);

/* Puts the messages that wait for credit back among the requests, for code that visits them all. */
void peer_merge_requests(struct peer *peer);

bool peers_serve(struct worker *worker);
void peer_drop_replies(struct peer *peer);

/* Gives a closing endpoint its operations and buffers back. */
void peer_return_ops(struct peer *peer, const struct endpoint *endpoint);

/* ---- send.c ---- */

/* Whether the credit is enough to start this message, in some form. */
bool send_is_funded(const struct peer *peer, const struct op *op);

/* ---- answers.c ---- */

/* Each answers the request in hand. */
void peer_confirm(struct peer *peer, int error);
void peer_answer(struct peer *peer, struct frame frame, const void *body);
void peer_send_confirmations(struct peer *peer);

/* As many as can ride on a write that is being sent. */
unsigned peer_take_confirmations(struct peer *peer);

/* Queues an operation that has been sent, until its answer. */
void peer_await_answer(struct peer *peer, struct op *op);
bool peer_on_confirmed(struct peer *peer, uint64_t count);
bool peer_on_failed(struct peer *peer, int error);
bool peer_on_result(struct peer *peer, struct iovec part);
bool peer_on_result_rts(struct peer *peer, struct wire_rts rts);

void peer_count_long(struct peer *peer, struct op *op);
void peer_uncount_long(struct peer *peer, const struct op *op);

/* Whether `op` must wait for earlier operations to complete. */
bool peer_holds_back(const struct peer *peer, const struct op *op);

/* ---- service.c ---- */

void peer_on_resolved(struct channel *channel, const struct address *address);

/* ---- dispatch.c ---- */

extern const struct channel_events peer_events;
