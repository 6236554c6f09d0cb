/* Chooses how a sender writes its pool: through the cache, or past it to memory.
 *
 * Between cores that share a cache the first is twice as fast. Between cores that do not, taking
 * each line back from the receiver can make it five times as slow. Nothing reliable says which
 * holds in a virtual machine, and it changes, so the sender now and then times a few real copies of
 * each kind. */
#pragma once

#include "base/compiler.h"

struct stores {
    bool are_streaming;
    unsigned until_trial, period; /* in copies */
    unsigned trial_step;
    unsigned half_trials; /* that timed the cache alone */
    double least_cost[2]; /* as last timed, through the cache and past it */
};

/* Whether fetching the next copy's lines ahead of it would help, and spoil no trial. */
static inline bool stores_want_lines(const struct stores *stores)
{
    return !stores->are_streaming && stores->until_trial > 0;
}

void stores_copy(struct stores *stores, void *to, const void *from, size_t size);
