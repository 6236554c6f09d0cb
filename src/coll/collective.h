/* Groups and running collectives, inside this layer. All under the worker's lock. */
#pragma once

#include "coll/board.h"
#include "coll/coll.h"
#include "engine/task.h"

struct coll {
    struct coll_config config;
    bool keeps_stats;
    struct list spares; /* collectives, with the memory of their plans */
    size_t spare_count;
    uint64_t groups_opened;
    uint64_t calls_to_poll;
    uint64_t held_until; /* 0 until ranks have disagreed */
    struct boards boards;
};

/* Ranks agree on a board by two censuses, at the start of a collective. */
enum attachment { UNATTACHED, MEETING, VOTING, ATTACHED, REFUSED, BROKEN };

/* A group's collectives of one mode. */
struct sequence {
    uint32_t tickets;
    unsigned uses; /* that could have had a board */
    enum attachment attachment;
    int error; /* that broke it */
    struct board *board;
    struct board_card *cards; /* during the censuses */
    struct list queue;        /* collectives that use the board, of which the first may run */
};

struct coll_group {
    struct coll *coll;
    struct coll_member *members;
    struct placements *placements;
    uint64_t context;
    uint64_t serial; /* never 0 */
    struct sequence sequences[COLL_PERSISTENT + 1];
    size_t collectives; /* that exist */
    bool is_closed;
};

/* All that a plan depends on, for a call without tables. */
struct plan_key {
    uint64_t group; /* its serial number, or 0 */
    uint64_t shape;
    size_t unit;
    struct block source, dest;
};

/* What a collective is waiting for. */
enum obstacle { NO_OBSTACLE, MESSAGES, BOARD, TURN, NEXT_POLL, CALLER, HELD };

struct collective {
    struct coll_group *group;
    struct sequence *sequence;
    struct board *board; /* null if its beats go by messages */
    const struct coll_call *call;
    enum coll_mode mode;
    uint64_t tag;
    uint16_t signature;
    _Atomic enum coll_state state;
    enum obstacle obstacle;
    int error;

    size_t next; /* step */
    bool has_more_rounds;
    bool is_out_of_step; /* with a rank whose call differs, so its beats may never come */
    bool has_lent;
    size_t pending;   /* sends and receives */
    size_t shortened; /* the size of a broadcast whose root had less, or SIZE_MAX */
    size_t spins;     /* that a take may still spend */
    size_t effort;    /* bytes copied since the last poll */
    enum { NOT_ASKED, ASKED, ANSWERED } take; /* of one that goes by a message */
    struct step foreign;                      /* the reduction that the caller must make */

    coll_notice *notice;
    void *context;
    uint64_t started_at;
    struct task task;
    struct list link; /* in the queue, or among the spares */
    struct memory bounce;
    struct plan_key planned; /* if the plan's steps are all of some call's */
    struct plan plan;
};

static ALWAYS_INLINE union label label_of(const struct collective *collective)
{
    size_t size = min_u64(collective->plan.agreed_size, collective->shortened);
    return (union label){.size = (uint32_t)size,
                         .signature = collective->signature,
                         .error = (uint8_t)collective->error};
}

static inline int rank_of_local(const struct collective *collective, int local)
{
    const struct placement *placement = &collective->group->placements->by_host;
    return rank_at(placement, placement->host, local);
}

static inline void collective_fail(struct collective *collective, int error)
{
    if (!collective->error)
        collective->error = error;
}

/* ---- collective.c ---- */

void collective_destroy(struct collective *collective);

/* ---- step.c ---- */

/* Takes steps until the round is over, or something is in the way. */
enum obstacle take_steps(struct collective *collective);

/* Takes over the error in a label from `rank`, or fails if it belongs to another call. */
void check_label(struct collective *collective, union label label, int rank);

/* For a wait at the board: whether it is in vain. The collective has then failed. */
bool awaited_is_lost(struct collective *collective);

/* ---- message.c ---- */

void message_send(struct collective *collective, int rank, struct block block);

/* With `is_take`, its end sets `take`. */
void message_receive(struct collective *collective, int rank, struct block block, bool is_take);

/* ---- attach.c ---- */

/* Before each round of a collective that has its turn at the board. True if it has planned a
 * census. Otherwise the collective's own rounds may go on, and it has the board if there is one. */
bool attach_next_round(struct collective *collective);

void sequence_close(struct sequence *sequence);
