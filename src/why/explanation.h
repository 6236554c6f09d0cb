/* Why a job is stuck or slow: conclusions, and then its ranks in groups of those that are alike. */
#pragma once

#include "why/phrase.h"

/* In order of precedence, with the name in JSON and the heading. */
#define FINDING_KINDS(X)                              \
    X(OUTAGE, "network", "Network fault")             \
    X(MISMATCH, "mismatch", "Mismatched collectives") \
    X(NEAR_MISS, "near-miss", "Near miss")            \
    X(DEADLOCK, "deadlock", "Deadlock")               \
    X(LOCK, "lock", "Lock or epoch")                  \
    X(HOLD_UP, "straggler", "Straggler")              \
    X(NO_ANSWER, "no-answer", "No answer")            \
    X(STALL, "stall", "Stall")                        \
    X(FAILED_RAIL, "network", "Network fault")        \
    X(IMBALANCE, "straggler", "Straggler")            \
    X(HEALTHY, "healthy", "Healthy")                  \
    X(POSSIBLE_MISS, "possible-near-miss", "Possible near miss")

#define AS_FINDING(name, ...) FINDING_##name,
enum finding_kind { FINDING_KINDS(AS_FINDING) FINDING_KIND_COUNT };
#undef AS_FINDING

enum { FINDINGS_MAX = 8, GROUPS_MAX = 8, GROUP_LINES_MAX = 3 };

struct finding {
    enum finding_kind kind;
    struct rank_list ranks; /* where to look first; those of a cycle are in its order */
    char text[1024];        /* a sentence, without its heading */
};

struct rank_group {
    struct rank_list ranks;
    struct phrase state; /* "waiting 3 s in MPI_Recv, called from main" */
    struct phrase lines[GROUP_LINES_MAX];
    int line_count;
};

struct explanation {
    const struct picture *picture;
    struct finding findings[FINDINGS_MAX]; /* the first is the conclusion */
    struct rank_group groups[GROUPS_MAX];
    int finding_count, group_count;
    int ungrouped; /* ranks that no group had room for */

    struct marks {
        bool is_awaited; /* and not waiting itself */
        bool is_held_up; /* it is not waiting, or its waits lead to one that is not */
    } * marks;           /* by rank */
    int *scratch;        /* room for one of each rank */
    int *grouped;        /* holds the groups' ranks */
};

/* It borrows the picture. Null if memory has run out. */
struct explanation *explain(const struct picture *picture);
void explanation_free(struct explanation *explanation);

const char *finding_name(enum finding_kind kind);

/* Gives `print` one line at a time, without its end. */
void explanation_print(const struct explanation *explanation, void (*print)(const char *line));

/* One line on one rank, such as "waiting 3 s in MPI_Recv, called from main, for a receive of ...".
 */
struct phrase rank_summary(const struct rank *rank);

/* ---- Inside this layer ---- */

/* Keeps the findings in order of precedence, and a copy of `ranks`. */
void add_finding(struct explanation *explanation, enum finding_kind kind, struct rank_list ranks,
                 const char *format, ...) PRINTF_LIKE(4);

static inline struct rank_list only_rank(int *rank)
{
    return (struct rank_list){rank, 1};
}

/* hold_ups.c. It sets the marks. */
void find_hold_ups(struct explanation *explanation);

/* cycle.c */
void find_cycle(struct explanation *explanation);

/* mistakes.c */
void find_mismatch(struct explanation *explanation);
void find_near_misses(struct explanation *explanation);

/* groups.c. False if memory has run out. */
bool form_groups(struct explanation *explanation);
