/* Blocking until a queue or a counter changes: spin briefly, then sleep on an eventfd. */
#pragma once

#include "provider/provider.h"

struct wait {
    unsigned sleepers;
    /* The descriptor stays readable until the last sleeper has left, so that none misses it. */
    bool rung;
    int fd; /* -1 for FI_WAIT_NONE */
    atomic_uint signals;
    unsigned signals_seen;
};

/* Neither needs the lock. */
int wait_open(struct wait *wait, enum fi_wait_obj kind);
void wait_close(struct wait *wait);

/* A deadline for libfabric's time-outs: milliseconds, or negative for none. */
uint64_t wait_deadline(int timeout);

/* Makes progress until `ready(subject)` holds. The lock is held on entry, on return and in
 * `ready`. Returns 0, -FI_ETIMEDOUT, -FI_EINTR for a signal of either kind, or -FI_EINVAL where
 * there is no wait object. */
int wait_until(struct wait *wait, struct worker *worker, bool (*ready)(const void *subject),
               const void *subject, uint64_t deadline);

/* Without the lock: ends the waits in progress, or else the next one that would block. */
int wait_signal(struct wait *wait);

void wait_ring(struct wait *wait);

/* Call after every change that a sleeper may be waiting for. */
static inline void wait_notify(struct wait *wait)
{
    if (unlikely(wait->sleepers > 0))
        wait_ring(wait);
}
