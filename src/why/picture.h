/* What a job's ranks are doing, judged from two surveys a moment apart. This layer makes no system
 * call, and serves both the weft command and a rank that explains a stall. */
#pragma once

#include "proto/status.h"

#define CONDITIONS(X)             \
    X(WAITING, "waiting")         \
    X(FINISHING, "finishing")     \
    X(COMPUTING, "computing")     \
    X(ASLEEP, "asleep")           \
    X(STOPPED, "stopped")         \
    X(GONE, "gone")               \
    X(UNREACHABLE, "unreachable") \
    X(SILENT, "not answering")

#define AS_CONDITION(name, text) RANK_##name,
enum condition { CONDITIONS(AS_CONDITION) CONDITION_COUNT };
#undef AS_CONDITION

const char *condition_name(enum condition condition);

struct rank {
    const struct status *status, *before; /* either is null if it did not answer that survey */
    enum condition condition;
    bool is_still;                    /* it has waited throughout, and got nothing done */
    bool is_busy;                     /* some thread has computed meanwhile */
    bool is_blocked;                  /* still, and only another rank of the job can change that */
    bool is_deadlocked;               /* and none ever will */
    double waiting;                   /* its share of the time between the surveys */
    double operation_rate, byte_rate; /* in a second */
};

struct picture {
    struct rank *ranks;
    int size, hosts;
    const struct status *any; /* that has answered */
    int straggler;            /* that waits far less than the others, or negative */
    int deadlocked;           /* how many are */
};

/* `before` may be null. */
struct rank rank_judge(const struct status *before, const struct status *now);

/* It borrows both, and fills in whom the items of `now` wait for. `now` must not be empty. False if
 * memory has run out. */
bool picture_draw(struct picture *picture, const struct statuses *before, struct statuses *now);
void picture_free(struct picture *picture);

/* No rank computes or gets anything done, and some wait. */
bool picture_stands_still(const struct picture *picture);

/* For how long it has been in its wait, in nanoseconds. */
static inline uint64_t rank_waited_for(const struct rank *rank)
{
    const struct status *status = rank->status;
    return status && status->waiting_since ? status->time - status->waiting_since : 0;
}

/* Among `count` shares of time spent waiting, the index of one that is far below the usual, or -1.
 * Negative shares are left out. */
int find_straggler(const double *shares, int count);

/* deadlock.c: sets `is_deadlocked` and `deadlocked`. */
void picture_find_deadlock(struct picture *picture);
