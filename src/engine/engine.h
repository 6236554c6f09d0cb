/* The engine, as the fronts see it.
 *
 * Every call needs the worker's lock unless it says otherwise, and builds with assertions check
 * that. Failures are negative errno values, already logged where the user can do something about
 * them. Link-time optimisation inlines the short calls into each front. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/settings.h"
#include "proto/address.h"
#include "proto/match.h"

struct worker;   /* listeners, peers and the progress loop */
struct endpoint; /* an address and its receive queues */
struct peer;     /* another worker */
struct message;  /* one that arrived before its receive */

/* ---- Workers ---- */

/* Call both without the lock. Closing needs every endpoint closed, and delivers what was accepted.
 */
int worker_open(const struct settings *settings, struct worker **opened);
void worker_close(struct worker *worker);

/* For a simulator: the worker's time is that of `clock`, which must outlive it. The helper thread,
 * shared memory and real sockets keep the system's time, so they must be off or replaced. */
int worker_open_with_clock(const struct settings *settings, const struct clock *clock,
                           struct worker **opened);

enum exit_manner {
    EXIT_ABRUPT,        /* peers count it as a loss */
    EXIT_IN_GOOD_ORDER, /* they take it for a close */
};

/* Without the lock, as the process exits: delivers what open workers have accepted, and stops
 * their threads. */
void workers_exit(enum exit_manner manner);

/* True in a forked child, which must leave the worker and all that belongs to it alone. No lock. */
bool worker_is_inherited(const struct worker *worker);

/* Whether a launcher started this process as a rank of a job. No lock. */
bool worker_is_launched(const struct worker *worker);

/* For FI_WEFT_STATS. The first needs no lock. A kind is a small number, and its name must last. */
bool worker_keeps_stats(const struct worker *worker);
void worker_count_collective(struct worker *worker, unsigned kind, const char *name, size_t bytes,
                             uint64_t duration);

void worker_lock(struct worker *worker);
void worker_unlock(struct worker *worker);

/* For a turn of a wait. While other threads have the lock and poll, this one does not queue for it:
 * it yields the processor, and returns false. */
bool worker_lock_to_wait(struct worker *worker);

/* The same lock, for calls that should leave its bias with the thread that transfers data. On any
 * other they may cost a system call. */
void worker_lock_for_control(struct worker *worker);
void worker_unlock_for_control(struct worker *worker);

/* The same again for an exit handler, which may have interrupted the holder. False if it cannot be
 * had in time. Release it with worker_unlock_for_control(). */
bool worker_lock_for_exit(struct worker *worker);

/* Polls once, and never yields the processor. True if anything happened. */
bool worker_progress(struct worker *worker);

/* Whether the next poll would read only shared memory, as most do that come in quick succession. */
bool worker_poll_is_light(const struct worker *worker);

/* Runs under the lock after a poll. True if the caller has got something. */
typedef bool wait_check(void *context);

/* One turn of any wait, or of a test that may be in a loop: polls, runs `check` unless it is null,
 * and releases the lock. If neither found anything it returns false, and has yielded the processor
 * if others may want it. */
bool worker_wait(struct worker *worker, wait_check *check, void *context);

/* Whether others want this processor, so that a wait should not spin. No lock. */
bool worker_is_crowded(const struct worker *worker);

/* A send that has completed within a burst may still be waiting for its batch. So a front must
 * poll, or end the burst, before a wait or a test reports that completion. */
bool worker_is_in_burst(const struct worker *worker);
void worker_end_burst(struct worker *worker);

/* The caller is about to unlock and sleep until a completion wakes it. Finishes the work at hand,
 * which may complete operations, and has the helper thread carry on at once. Returns NEVER, or if
 * no helper can be started, the time by which the caller must poll again. */
uint64_t worker_hand_over(struct worker *worker);

/* In place of unlocking and locking around that sleep, so that the worker knows that a thread is
 * blocked, whatever other threads do meanwhile. */
void worker_unlock_to_sleep(struct worker *worker);
void worker_lock_after_sleep(struct worker *worker);

/* ---- Endpoints ---- */

/* An endpoint of some peer. */
struct remote {
    struct peer *peer;
    uint32_t endpoint;
};

struct access_event;

enum access_right { ACCESS_READ = 1 << 0, ACCESS_WRITE = 1 << 1 };

/* Any may be null. They run as an operation's callback does. */
struct endpoint_hooks {
    /* A peer was lost with sends that had been reported complete, and no pending operation of this
     * endpoint could carry the news. */
    void (*lost_sends)(void *owner, int error);

    /* Any peer was lost, before what was pending with it fails. */
    void (*lost_peer)(void *owner, const struct peer *peer, int error);

    /* A peer has read or changed a region through this endpoint. False if memory has run out. */
    bool (*accessed)(void *owner, const struct access_event *event);

    /* The service that `named` stands for has answered. The engine has moved pending operations
     * over; the owner must close its remotes on `named`, and use `address` from now on. */
    void (*resolved)(void *owner, const struct peer *named, const struct address *address);
};

struct endpoint_config {
    const struct endpoint_hooks *hooks;
    void *owner;
    unsigned rights; /* of `enum access_right`: what peers may do through it */
    /* Null, or a named address with a port: the endpoint then answers look-ups there, on that IP
     * address or with none on all. It has a token, listeners and peers of its own. */
    const struct address *service;
};

int endpoint_open(struct worker *worker, const struct endpoint_config *config,
                  struct endpoint **opened);

/* Just before closing: waits for its pending sends to be taken, until none has been for the peer
 * time-out. From here on it declines any rendezvous that finds no receive. */
void endpoint_finish_sends(struct endpoint *endpoint);

/* Completes what is pending with ESHUTDOWN, and returns every buffer before it does. A service
 * also delivers what it has accepted, as a worker does, and frees its port. */
void endpoint_close(struct endpoint *endpoint);

struct address endpoint_address(const struct endpoint *endpoint);
void endpoint_long_address(const struct endpoint *endpoint, struct long_address *address);

/* A multiple receive is released once it has less room than this. */
void endpoint_set_min_multi_recv(struct endpoint *endpoint, size_t size);

/* Takes a reference on the peer; connecting waits for the first use. `address` must have passed
 * address_check(). A named one is looked up then, while operations wait. */
int remote_open(struct endpoint *endpoint, const struct address *address, struct remote *remote);

/* The same for an address from long_address_parse(). */
int remote_open_long(struct endpoint *endpoint, const struct long_address *address,
                     struct remote *remote);

/* Does not block: pending operations finish, and then the session is wound up. */
void remote_close(struct remote remote);

/* The application has inserted this address. If its peer was lost, it is tried afresh. If it may be
 * unable to find this host by a short address, it is dialled before long. */
void worker_expect(struct worker *worker, const struct address *address);

struct address remote_address(struct remote remote);

/* For one who waits for a peer by other means than a receive. Returns the positive error that has
 * lost it, or 0; before long there is a session, which would show a loss. */
int remote_await(struct remote remote);

/* For FI_WEFT_STATS: bytes that were left for it in shared memory. */
void remote_count_shared(struct remote reader, size_t bytes);

/* Messages call that peer "rank 3", say. `noun` must last. Without this a peer is named by the rank
 * that its launcher gave it, once it has answered. */
void remote_set_name(struct remote remote, const char *noun, int number);

/* What is sent between these two shares a system call. It then goes as a single send would, or with
 * `at_once` even in a burst. */
void remote_gather(struct remote remote);
void remote_release(struct remote remote, bool at_once);

/* ---- Operations ---- */

enum op_flag {
    OP_TAGGED = 1 << 0,   /* tagged and untagged messages match in separate queues */
    OP_DATA = 1 << 1,     /* `data` is valid */
    OP_COPY = 1 << 2,     /* the buffer, which must be short, is free again when the call returns */
    OP_TRANSMIT = 1 << 3, /* complete once the data no longer depends on this process */
    OP_DELIVER = 1 << 4,  /* complete once the peer has placed or stored it */
    OP_MATCH = 1 << 5,    /* complete once a receive has taken it */
    OP_MULTI = 1 << 6,    /* a receive that takes messages until it is nearly full */
    OP_DISCARD = 1 << 7,  /* a receive that drops its message without an error */
    OP_FENCE = 1 << 8,    /* wait until all earlier operations on that peer have completed */
    /* A long read or write: hold back later operations on that peer until it has completed, except
     * other long ones without completion data. */
    OP_ORDERED = 1 << 9,
    /* Remote memory: do not overtake messages that wait for credit. */
    OP_AFTER_SENDS = 1 << 10,
    /* An access to what the last layout describes, from the packed offset in `data` on. */
    OP_SCATTERED = 1 << 11,
    /* A write that completes when its buffer is free. The answer to any later access shows that it
     * is in place, and a refusal is only logged. */
    OP_UNANSWERED = 1 << 12,
};

enum { INJECT_MAX = 4096 };

struct op;

/* Runs once, under the lock, perhaps on the helper thread or inside the call that started the
 * operation. It owns the operation, and must not start another. */
typedef void op_callback(struct op *op);

struct region;
struct layout;

/* What an operation that goes to a peer needs until it is answered. */
struct op_request {
    /* Sends it, then completes it or queues it for an answer. False without room. */
    bool (*transmit)(struct peer *, struct op *);
    uint32_t from; /* the endpoint's id, which outlasts the endpoint */
    bool wants_answer;
    size_t sent;                  /* bytes of its payload */
    size_t answer_size, answered; /* bytes that it fetches, and that have come */
    uint64_t key, address;        /* of remote memory */
    void *frame;                  /* a queued atomic's body */
    uint32_t frame_size;
    uint32_t lock_action;
};

struct op {
    /* In: the tag, and for receives the bits to ignore. Out, for receives: the message's tag and
     * source. It also links the operation into a queue: see op_link(). */
    struct match_pattern match;
    op_callback *complete;

    /* The front's own. The engine copies them to each part of a multiple receive, and compares
     * `context` in recv_cancel(). A front that needs more wraps the operation: see OP_ROOM. */
    void *context, *owner;
    uint64_t front_flags;

    struct endpoint *endpoint;
    /* In: the destination, or the source to receive from, with a null peer for any.
     * Out, for receives, during the callback only: the sender. */
    struct remote remote;
    uint32_t flags; /* a finished receive has OP_DATA if the message had */
    int error; /* positive errno: EMSGSIZE for truncation, ECANCELED, or why the peer is lost */
    uint64_t data;
    size_t length; /* out, for receives: of the whole message, which may exceed the buffer */
    struct buffer buffer;

    /* The engine's own, by kind of operation. */
    union {
        struct op_request request; /* a send, write, read, atomic or flush */
        struct {
            size_t used;       /* bytes of its buffer */
            size_t references; /* one for each part still arriving, and one while it is posted */
        } multiple;            /* a receive with OP_MULTI */
        struct op *parent;     /* one message's part of such a receive */
        struct message *buffering; /* receives this unexpected message into the engine's memory */
        struct {
            struct region *region;
            enum access_right right;
            struct layout *layout; /* or null; with the next three it makes the buffer */
            uintptr_t base;
            size_t offset;
            struct packer packer;
        } target; /* a peer's access to local memory */
    };
};

/* Each operation from op_new() starts a block of this size, so a front may use it as the first
 * member of a longer struct. The parts of a multiple receive get a copy of the rest. */
enum { OP_ROOM = 6 * CACHE_LINE };
_Static_assert(sizeof(struct op) <= OP_ROOM, "an operation fits its block");

/* An operation is in one queue at a time: the engine's while it is pending, and from its
 * completion on any that the front likes. */
static inline struct list *op_link(struct op *op)
{
    return &op->match.entry.link;
}

static inline struct op *op_at(const struct list *link)
{
    return CONTAINER_OF(link, struct op, match.entry.link);
}

/* Sets only the endpoint and the flags, and clears the error. Null if memory has run out. */
struct op *op_new(struct endpoint *endpoint, uint32_t flags);

/* The same for one in the front's own memory. */
void op_init(struct op *op, struct endpoint *endpoint, uint32_t flags);

/* Allowed after the endpoint has closed, until the worker does. */
void op_free(struct op *op);

/* What travels beside a message's payload. */
struct envelope {
    uint64_t tag, data;
    uint32_t flags; /* OP_TAGGED and OP_DATA */
};

/* Sends up to INJECT_MAX bytes with no operation and no completion. Returns -EAGAIN when much is
 * already queued for that peer, or the error that lost it. */
int send_inject(struct endpoint *endpoint, struct remote to, struct envelope envelope,
                const void *bytes, size_t size);

/* Without a completion level, a send completes when its buffer is free. Failures, too, go to the
 * callback. */
void send_start(struct op *op);

/* With OP_MULTI, each message completes as a new operation without that flag: it has the front's
 * fields of `op`, and its part of the buffer. `op` itself, which must come from op_new(), completes
 * last, as the release notice. */
void recv_start(struct op *op);

/* Looks for a message that `op` would receive, and fills in `op` as a receive would, without
 * completing it. With `claimed`, also takes the message out of matching. A miss sets `op->error`
 * if the source is lost. */
bool recv_peek(struct op *op, struct message **claimed);
void recv_claimed(struct op *op, struct message *claimed);

/* Completes an unmatched receive with ECANCELED. False if there is none with that context. */
bool recv_cancel(struct endpoint *endpoint, const void *context);
