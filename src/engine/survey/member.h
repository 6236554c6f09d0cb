/* What a front tells the engine so that its job can be asked what it is doing. */
#pragma once

#include "engine/engine.h"
#include "proto/status.h"

/* All run under the lock, on any thread. The last two may be null. */
struct member_hooks {
    /* How many processes of the job it can reach, and whether their indices are their ranks. */
    size_t (*count)(void *owner, bool *are_ranks);

    /* The peer of one of them, which must stay open. Null if there is none. */
    struct peer *(*peer_at)(void *owner, size_t index);

    /* Names the scopes of the items, and adds what only the front knows. */
    void (*complete)(void *owner, struct status *status);

    /* Whether the program has asked to end, and will start nothing more. */
    bool (*is_finishing)(void *owner);

    /* Ends the whole job. */
    void (*abort)(int status);
};

struct member_config {
    const struct member_hooks *hooks;
    void *owner;
    const char *noun; /* which must last */
    int rank, size;
    bool is_partial;  /* it declares no blocked calls, and gives its peers no names */
    int idle_threads; /* so many, beside weft's own, surely never communicate */
};

/* With the lock. A failure only leaves the rank unable to answer. Closing the worker leaves too. */
void worker_join_job(struct worker *worker, const struct member_config *config);
void worker_leave_job(struct worker *worker);

/* With the lock: the program has made a mistake that the whole job's state will show. */
void worker_explain_soon(struct worker *worker);

/* Under the lock, on the thread that is blocked. It adds what `subject` waits for, by
 * status_await(), and sets STATUS_NEEDS_ALL if that applies. */
typedef void describe_wait(const void *subject, struct status *status);

/* A call that returns only once something has happened. It lies on the caller's stack, and is
 * looked at only if the wait outlasts its first spin. */
struct blocked_call {
    describe_wait *describe;
    const void *subject;
    struct blocked_call *outer;
    struct worker *worker; /* null until it has been looked at; then the rest is set */
    uint64_t since, reported;
};

/* Around the loop that calls worker_wait(), with the lock or without. */
void blocked_call_begin(struct blocked_call *call, describe_wait *describe, const void *subject);
void blocked_call_end(struct blocked_call *call);

/* For a wait on remote memory, whose subject is the worker. */
describe_wait describe_accesses;

/* With the lock. An item with only its kind and peer. */
struct status_item item_for_peer(enum item_kind kind, const struct peer *peer);

/* The same for a send, a receive or a probe. The tag's high half is the scope. */
struct status_item item_for_message(enum item_kind kind, const struct op *op);

/* A number that is the same for that process wherever it is asked for. */
uint64_t remote_public_id(struct remote remote);

/* Calls `visit` for each posted receive, and each send under way. It visits every peer. */
void worker_visit_messages(struct worker *worker,
                           void (*visit)(void *context, enum item_kind kind, const struct op *op),
                           void *context);
