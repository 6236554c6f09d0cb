/* Which of the application's sends share a write to a socket.
 *
 * A burst is a run of sends with neither a poll nor a pause between them. Its first send on each
 * channel is written at once. The others are repeats, and may be held for the poll that follows.
 * Nothing promises that poll, so they are held only while this program's bursts have been followed
 * by one, and never at a length at which one has lately ended without. The helper writes what is
 * held in error; with no helper, nothing is held. */
#pragma once

#include "proto/channel.h"

struct worker;

enum { BURST_ENDS = 8 };

/* After so many repeats, a burst was followed by something other than a poll. */
struct burst_end {
    uint64_t repeats, expiry;
    bool was_long; /* the absence: long enough for the helper to step in */
};

struct batch {
    uint64_t burst; /* its number, as noted in the channels that it has used */
    uint64_t repeats;
    uint64_t next_check; /* repeats before this one are held without a reading of the clock */
    unsigned stride;
    uint64_t checked_at;
    _Atomic uint64_t deadline; /* of what is held, or NEVER; the helper reads it without the lock */
    bool has_held;             /* at any time in this burst */
    bool is_gathering;

    unsigned confidence;
    uint64_t paused_until;
    struct burst_end ends[BURST_ENDS];
};

void batch_init(struct batch *batch);

/* After an application's frames: they go now, or with their batch. Not from an event. */
void channel_push(struct channel *channel);

/* Writes what is held. The burst is judged when the application next calls. */
void batch_flush(struct worker *worker);

/* Whether something is held that should have been written. No lock. */
bool batch_is_overdue(const struct worker *worker);

/* The application is polling: the same, and the next send starts a new burst. */
void batch_end_burst(struct worker *worker, uint64_t now);
