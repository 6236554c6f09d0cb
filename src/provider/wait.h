/* What queues and counters have in common: blocking until they change, and sounding a bell.
 *
 * A blocking call spins briefly and then sleeps on a descriptor of its own, as it may be waiting
 * for more than the first change. The owner's lock guards all this: its worker's, if it has one. */
#pragma once

#include "base/clock.h"
#include "base/tuning.h"
#include "provider/bell.h"
#include "provider/provider.h"

struct wait_config {
    enum fi_wait_obj kind;
    struct fid_wait *set; /* for FI_WAIT_SET */
    struct fabric *fabric;
    struct worker *worker; /* null for an event queue, which needs no progress */
    /* A counter cannot be emptied, so its bell sounds until the next fi_trywait() or fi_wait(). */
    bool is_counter;
};

struct wait {
    struct bell *bell; /* its own or its set's; null for FI_WAIT_NONE */
    bool raised;
    bool is_counter;
    bool was_seen; /* by `seen_by`, since the last change */
    pthread_t seen_by;

    unsigned sleepers;
    /* The descriptor stays readable until the last sleeper has left, so that none misses it. */
    bool rung;
    int fd; /* -1 where nobody sleeps on it */
    atomic_uint signals;
    unsigned signals_seen;

    struct worker *worker;
    struct wait_set *set;
    struct list link;
    struct bell own_bell;
};

/* Both without the lock. */
int wait_open(struct wait *wait, const struct wait_config *config);
void wait_close(struct wait *wait);

/* domain_close_child() for the owner of `wait`, which it closes too. */
int wait_close_owner(struct wait *wait, struct domain *domain, struct fid *owner,
                     int (*retire)(struct fid *owner));

/* A deadline for libfabric's time-outs: milliseconds, or negative for none. */
uint64_t wait_deadline(int timeout);

static inline bool wait_may_block(const struct wait *wait)
{
    return wait->bell == &wait->own_bell;
}

/* Makes progress until `ready(subject)` holds. The lock is held on entry, on return and in
 * `ready`. Returns 0, -FI_ETIMEDOUT, -FI_EINTR for a signal of either kind, or -FI_EINVAL where
 * the owner has no wait object of its own. A counter with none at all yields instead, as
 * fabtests expects. */
int wait_until(struct wait *wait, bool (*ready)(const void *subject), const void *subject,
               uint64_t deadline);

/* Without the lock: ends the waits in progress, or else the next one that would block. */
int wait_signal(struct wait *wait);

void wait_ring(struct wait *wait);
void wait_lower(struct wait *wait);

/* Call after every change that a sleeper may be waiting for. */
static inline void wait_notify(struct wait *wait)
{
    if (unlikely(wait->bell))
        wait_ring(wait);
}

/* A queue calls this when it is empty. */
static inline void wait_settle(struct wait *wait)
{
    if (unlikely(wait->raised))
        wait_lower(wait);
}

/* A counter calls this when the calling thread knows both of its values. */
static inline void wait_mark_seen(struct wait *wait)
{
    wait->was_seen = true;
    wait->seen_by = pthread_self();
}

/* Silences a counter. True if it has changed without the calling thread's knowledge. */
bool wait_take_change(struct wait *wait);
