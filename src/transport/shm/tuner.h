/* Chooses how large transfers move. No way wins on every processor, so the receiver times real
 * transfers, uses the fastest way, and now and then tries the others again. */
#pragma once

#include "base/compiler.h"

enum method {
    METHOD_PIPELINE,  /* through the pool's cells, one core copying in and one out */
    METHOD_STREAMING, /* the same, with the copy out going past the cache */
    METHOD_CMA,       /* cross-memory attach, from both ends */
    METHODS,
};

enum { TUNED_SIZE_MIN = 32 * KIB, SIZE_CLASSES = 4 };

struct tuner {
    struct size_class {
        double rate[METHODS]; /* bytes per nanosecond */
        double cma_worth;     /* the part of its rate that CMA is credited with */
        uint64_t trials, last_tried[METHODS];
        enum method probed; /* until trial `probe_end` */
        uint64_t probe_end;
        uint64_t long_trials; /* in a row, that moved enough to be worth streaming */
    } classes[SIZE_CLASSES];
};

void tuner_init(struct tuner *tuner, double cma_worth);

/* A run of overlapping transfers from one peer, which all go the same way. */
struct trial {
    struct size_class *size_class; /* null between trials */
    enum method method;
    uint64_t started, bytes;
};

/* `size` is at least TUNED_SIZE_MIN. */
enum method tuner_choose(struct tuner *tuner, struct trial *trial, size_t size, bool may_use_cma);
void tuner_record(struct trial *trial, size_t size, enum method method, bool was_last);
