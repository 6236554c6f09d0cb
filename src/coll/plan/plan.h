/* Plans: the steps that one rank takes in a collective, made a round at a time. This directory
 * holds every algorithm, and makes no call to the engine or the system.
 *
 * Hosts exchange messages. Inside a host, ranks work in numbered beats, which they all count alike.
 * In a beat a rank may put up to BEAT_MAX bytes on its board, and any of the others may take them.
 * Where there is no board, each put is a message, so a take must have the extent of one put, and
 * takes from one rank must come in the order of its puts. */
#pragma once

#include "coll/call.h"
#include "coll/plan/placement.h"

/* All ranks must choose alike, so these are part of the wire version and cannot be tuned. */
enum {
    BEAT_MAX = 128 * KIB,
    BEATS_AHEAD = 4,          /* that a rank puts before it takes; its board holds twice as many */
    SHORT_MAX = 4 * KIB,      /* a longer source of a put or a send must last until the next wait */
    SHORTENED_MAX = 16 * KIB, /* a broadcast up to this size takes the same steps as any shorter */
    FAN_MAX = 16,             /* ranks of a host whose short data one rank reads in turn */
    /* What a link carries in the time that a message costs: 50 us at 10 Gbit/s. */
    LATENCY_BYTES = 64 * KIB,
    ROUND_MAX = 8 * MIB, /* bounds the steps and the memory of a round */
};

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_WAIT, /* for all sends and receives so far; each round ends with one */
    STEP_COPY,
    STEP_REDUCE,
    STEP_PUT,  /* the puts of a beat follow each other */
    STEP_TAKE, /* with `left`, it reduces */
    STEP_PASS, /* this rank will take no more from earlier beats */
};

struct step {
    enum step_kind kind;
    int peer;           /* a rank; on the board a local index, for a put that of its first reader */
    struct block block; /* where the result goes, or what is sent or put */
    union {
        struct location from; /* of a copy */
        struct {
            const void *left, *right;
        };
    };
    int readers;
    uint32_t beat, offset;
    uint32_t extent; /* of all puts in this beat */
};

/* Memory for an algorithm's use, which lasts from round to round. */
enum scratch { SCRATCH_RESULT, SCRATCH_WORK, SCRATCH_INCOMING, SCRATCH_TABLE, SCRATCH_COUNT };

struct memory {
    void *bytes;
    size_t size;
};

struct plan {
    const struct coll_call *call;
    const struct placements *placements;
    const struct placement *placement;
    size_t round;
    uint32_t beats;
    size_t agreed_size; /* that every rank must have been given, or 0 */
    bool is_out_of_memory;
    struct step *steps;
    size_t count, capacity;
    struct memory scratch[SCRATCH_COUNT];
    size_t largest; /* of those pieces of memory */
};

/* A zeroed plan is ready for this, and so is one that has been used. */
void plan_begin(struct plan *plan, const struct coll_call *call,
                const struct placements *placements);

/* Replaces the steps with those of the next round. False if that is the last. */
bool plan_next_round(struct plan *plan);

/* A round of its own, in which each rank of this host gets all their entries of `table`. */
void plan_census(struct plan *plan, void *table, size_t entry_size);

/* Frees each piece of memory that is as long as `kept`. */
void plan_trim(struct plan *plan, size_t kept);

/* Whether a call can have beats at all. Every rank gets the same answer. */
bool call_has_beats(const struct coll_call *call);

/* The size by which all ranks know a call, or 0 if there is none. */
size_t call_size(const struct coll_call *call, const struct placement *placement);

/* False if memory has run out. What it held is lost if it has to grow. */
bool memory_reserve(struct memory *memory, size_t size);
