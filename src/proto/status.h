/* What a rank says about itself when it is asked. It goes between ranks, and to the weft command,
 * so any change here needs a new WIRE_VERSION. It holds no payload, token or key. */
#pragma once

#include "proto/address.h"
#include "proto/wire.h"

enum {
    ANY_RANK = -1,
    OTHER_RANK = -2, /* one whose number is not known, or a process of another job */
    RANKS_MAX = 1 << 20,
    STATUS_ITEMS_MAX = 27,
};

enum item_kind {
    /* What a wait can be for. */
    ITEM_RECEIVE,
    ITEM_PROBE,
    ITEM_SEND,
    ITEM_COLLECTIVE, /* one for each rank that it has to hear from next */
    ITEM_LOCK,
    ITEM_POST,     /* the start of a window's exposure epoch */
    ITEM_COMPLETE, /* the end of an access epoch */
    ITEM_ACCESS,   /* remote memory */
    ITEM_VARIABLE,
    ITEM_FOREIGN, /* a request that is not weft's */

    ITEM_UNMATCHED,
    ITEM_HELD_LOCK,
    ITEM_RAIL,
    ITEM_OUTAGE,      /* no path to that peer works */
    ITEM_SILENT_RANK, /* what is known here of one that did not answer the last time */
    ITEM_KIND_COUNT
};

enum item_flag {
    ITEM_IS_AWAITED = 1 << 0,
    ITEM_ANY_RANK_MAY_END = 1 << 1, /* and not only its peer */
    ITEM_MAY_END_ANYWAY = 1 << 2,   /* by a timer, or by what lies outside the job */
    ITEM_HAS_ANY_TAG = 1 << 3,
    ITEM_IS_EXCLUSIVE = 1 << 4,
    ITEM_IS_INTERNAL = 1 << 5, /* a message of the MPI's own, though its tag is not negative */
};

struct status_item {
    uint16_t kind, flags;
    int32_t peer;
    uint64_t peer_id; /* the first word of its public id, or 0 */
    uint64_t scope;   /* the context of a communicator, team or window; a variable's address */
    uint64_t size;    /* in bytes; for a rail, those sent */
    union {
        struct { /* messages */
            int64_t tag;
            uint64_t scope_ignored;
        };
        struct {               /* collectives and locks */
            uint64_t instance; /* the same at every rank, and for no other */
            int32_t root;      /* negative for none; for a lock, the rank whose window it guards */
        };
        struct { /* rails and outages */
            uint64_t received, failed_for;
            uint32_t speed; /* in Mbit/s, or 0 */
        };
        uint64_t value; /* that a variable is compared with */
        uint32_t state; /* of a silent rank: an `enum process_state` */
    };
    char name[48];     /* of the scope, or of rails */
    char detail[24];   /* a collective's kind, a comparison, or the cause of an outage */
    char operation[8]; /* of a reduction */
};

enum status_flag {
    STATUS_IS_WAITING = 1 << 0,
    STATUS_IS_BLOCKED = 1 << 1,   /* in calls that only their awaited items can end */
    STATUS_NEEDS_ALL = 1 << 2,    /* of those, and not just any */
    STATUS_IS_FINISHING = 1 << 3, /* it will start nothing more, and waits for the others to end */
    STATUS_IS_MOVING = 1 << 4,    /* something is in flight, or a timer will start it */
    STATUS_IS_RUNNABLE = 1 << 5,
    STATUS_HAS_THREADS = 1 << 6,   /* further ones, which may communicate */
    STATUS_HAS_OUTSIDERS = 1 << 7, /* processes of other jobs may send to it */
    STATUS_IS_PARTIAL = 1 << 8,    /* through the provider, which does not know what is awaited */
    STATUS_HAS_EXPLAINED = 1 << 9, /* it has printed why the job stands still */
};

struct status {
    uint64_t id;
    int32_t rank, size, pid;
    uint16_t flags, item_count;
    uint32_t unlisted_flags; /* of awaited items that found no room */
    uint32_t waiting_threads;
    uint32_t pending, unmatched; /* operations and messages, listed or not */

    /* In nanoseconds. Times are on its own clock, and the rest add up from its start. */
    uint64_t time, waiting_since;
    uint64_t waited;
    uint64_t cpu_time, waiters_cpu_time; /* of the application's threads, and of those that wait */

    uint64_t operations, bytes; /* that it has sent or fetched */
    uint64_t steps;             /* changes with whatever the rank gets done through weft */

    char noun[8]; /* "rank" or "PE" */
    char host[64], program[32];
    char call[40], caller[96]; /* of its wait, or empty */
    struct status_item items[STATUS_ITEMS_MAX];
};

_Static_assert(sizeof(struct status_item) == 136 && offsetof(struct status, items) == 344,
               "the layout is the same on every host");
_Static_assert(sizeof(struct wire_count) + sizeof(struct status) <= HEADER_MAX + PAYLOAD_ASSURED,
               "it fits one reply");

/* Only so much of it is stored or sent. */
static inline size_t status_size(const struct status *status)
{
    return offsetof(struct status, items) + status->item_count * sizeof(struct status_item);
}

#define status_for_each(item, status)                                                           \
    for (__auto_type item = &(status)->items[0]; item < (status)->items + (status)->item_count; \
         item++)

/* Copies and checks the one that `bytes` start with. False if it is malformed or cut short. */
bool status_parse(const void *bytes, size_t size, struct status *status);

/* Does nothing once the status is full, or has `most` items of that kind. */
void status_add(struct status *status, struct status_item item, size_t most);

/* Adds one that its wait is for. */
void status_await(struct status *status, struct status_item item);

/* A job's statuses from one survey. Zeroed, it is empty. */
struct statuses {
    struct status **by_rank; /* null for a rank that has not answered */
    int size, count;
};

/* Keeps a copy of the first from each rank. False for any other, or if memory has run out. */
bool statuses_add(struct statuses *statuses, const struct status *status);
void statuses_clear(struct statuses *statuses);

/* The weft command reads them from a rank's abstract socket, whose name has the user's id, the job,
 * the rank's noun, number and process id, and a random part. First comes a greeting of one byte,
 * WIRE_VERSION. */
#define INQUIRY_PREFIX "weft-why"
