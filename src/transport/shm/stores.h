/* Chooses how a sender writes its pool: through the cache, or past it to memory.
 *
 * Between cores that share a cache the first is twice as fast. Between cores that do not, taking
 * each line back from the receiver can make it five times as slow. Nothing reliable says which
 * holds in a virtual machine, and it changes, so the sender now and then times a few real copies of
 * each kind. */
#pragma once

#include "base/buffer.h"

struct stores {
    bool are_streaming;
    unsigned until_trial, period; /* in copies */
    unsigned trial_step;
    unsigned half_trials; /* that timed the cache alone */
    double least_cost[2]; /* as last timed, through the cache and past it */
};

/* Whether the next copy goes through the cache, and is no trial. */
static inline bool stores_go_to_cache(const struct stores *stores)
{
    return !stores->are_streaming && stores->until_trial > 0;
}

void stores_copy(struct stores *stores, void *to, const struct buffer *from, size_t offset,
                 size_t size);
