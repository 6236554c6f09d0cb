/* Flow control for messages, which keeps a receiver's unexpected ones within a budget.
 *
 * A sender pays for each message with credit that the receiver has granted, and queues those that
 * it cannot pay for. Nothing else costs credit, so remote memory and all replies keep moving.
 *
 * A session starts with a little. The receiver tops that up to the peer's window, which grows
 * with use. What it has stored and what it has granted above the minimum stay within the budget
 * together. Windows share half of the budget, and busy peers take them over from idle ones.
 *
 * A hard cap would deadlock a program that needs a later message before it takes the earlier ones.
 * So an application that waits, and frees nothing meanwhile, has its senders granted an overdraft.
 */
#pragma once

#include "base/list.h"
#include "proto/wire.h"

struct peer;
struct worker;

/* Between two workers, in bytes. */
struct credit {
    /* As the sender. */
    int64_t available; /* negative after a message that could not wait */
    bool is_overdraft; /* it pays only for short messages and for requests to send */

    /* As the receiver. The peer has `until_refill + refill_mark` left, or on its way. */
    bool is_overdrawn; /* as `is_overdraft` at the peer */
    int64_t until_refill, refill_mark;
    size_t window;
    size_t reserved;          /* granted, and not used by a stored message */
    size_t stored;            /* its unexpected messages, of this session and earlier ones */
    uint64_t last_refill;     /* by the budget's count */
    struct list window_link;  /* while its window is above the minimum */
    struct list starved_link; /* while it may be unable to pay for its next message */
};

/* For all of a worker's peers. */
struct budget {
    size_t stored;
    size_t reserved; /* above each peer's minimum */
    size_t sessions;
    uint64_t refills;
    struct list windows; /* least recently refilled first */
    struct list starved; /* in order of arrival */

    /* An application that is working through its backlog keeps setting new lows of what is
     * stored and reserved. One that does not is waiting for something else. */
    size_t lowest;
    uint64_t lowest_at;
    unsigned polls_seen;
    struct peer *destination; /* of the latest send that may have had to wait, or null */
};

static inline int64_t credit_cost(size_t payload_size)
{
    return (int64_t)payload_size + CREDIT_PER_MESSAGE;
}

static inline bool credit_covers(const struct credit *credit, size_t payload_size)
{
    return credit->available >= credit_cost(payload_size);
}

static inline void credit_spend(struct credit *credit, size_t payload_size)
{
    credit->available -= credit_cost(payload_size);
}

void budget_init(struct budget *budget);

/* How much more could be stored without breaking a promise to a sender. */
size_t budget_room(const struct budget *budget);

/* The timer that grants overdrafts. */
uint64_t budget_deadline(const struct worker *worker);
void budget_tick(struct worker *worker, uint64_t now);

/* As a session starts and ends. */
void credit_open(struct peer *peer);
void credit_close(struct peer *peer);

/* As soon as frames can go: grants a new session a larger window, if there is much to spare.
 */
void credit_open_window(struct peer *peer);

/* A message has been delivered or stored. Its payload counts only if it came eagerly. */
void credit_on_message(struct peer *peer, size_t payload_size);

/* The peer had too little credit to send a message of this size eagerly. */
void credit_on_shortage(struct peer *peer, size_t size);

/* Memory for the peer's unexpected messages: paid for with credit, not paid for, and freed. */
void credit_store(struct peer *peer, size_t bytes);
void credit_store_unpaid(struct peer *peer, size_t bytes);
void credit_release(struct peer *peer, size_t bytes);

/* The handlers of the three frames. False for a malformed one. */
bool credit_on_grant(struct peer *peer, uint64_t amount, bool is_overdraft);
void credit_on_reclaim(struct peer *peer);
bool credit_on_return(struct peer *peer, uint64_t amount);
