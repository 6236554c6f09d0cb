/* Runs the plans of all ranks of a collective in one process, in a random order. A long send ends
 * only once it is received, and reads its buffer only then, as a rendezvous does. */
#pragma once

#include "base/list.h"
#include "coll/plan/plan.h"

#define CHECK(condition) ((condition) ? (void)0 : job_fail(#condition, __LINE__))

enum { SIM_SLOTS = 2 * BEATS_AHEAD };

/* How beats travel. */
enum medium { BOARDS, LENDING, MESSAGES, MEDIA };

struct rank {
    struct coll_call call;
    struct block source, dest; /* the whole of each array, which may be lent */
    struct placements *placements;
    struct plan plan;
    size_t next, pending;
    bool has_more, is_done;
    /* Of the longest chain of messages between hosts that it has waited for, and that has come. */
    unsigned depth, arriving;
    struct list sends, receives, puts; /* to it, unmatched */
    void *bounce;
    uint32_t passed;
    struct sim_slot {
        uint32_t beat;
        int first, end;
        char *bytes;
    } slots[SIM_SLOTS];
};

struct job {
    uint64_t seed, random;
    int size;
    enum medium medium;
    struct rank *ranks;
    uint64_t *hosts;         /* by rank, each less than `size` */
    size_t *sent, *received; /* by host, over the network */
};

extern struct job job;

uint64_t draw(uint64_t bound);
void *allocate(size_t size);
_Noreturn void job_fail(const char *what, int line);

/* Each rank's call must be set. Fails on a deadlock, or if anything is left unmatched. */
void job_run(void);
