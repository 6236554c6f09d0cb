/* One job's figures, as both the terminal and the page show them. */
#pragma once

#include "cli/report/collection.h"

enum { BUSIEST_PAIRS = 8 };

struct pair {
    const struct record *from, *to; /* a worker of each rank */
    bool is_tcp;
    struct traffic traffic;
};

struct peak {
    double value;
    int rank;
};

/* One rank's part in the waiting. */
struct waiter {
    const struct record *record;     /* its worker that has waited longest */
    double share;                    /* of its time */
    double awaited_us;               /* by the others, together */
    const struct record *mostly_for; /* or null */
};

/* Ranks that were last seen doing the same. */
struct last_seen {
    char ranks[128];
    const char *doing; /* of the first */
};

enum { WAITERS_SHOWN = 8, LAST_SEEN_SHOWN = 8 };

struct summary {
    struct record *const *records; /* by rank */
    size_t record_count;
    int ranks, ranks_present;
    size_t hosts;
    char missing[128]; /* such as "3, 8-15" */
    double started_ms, ended_ms;

    struct traffic shm, tcp;
    bool is_encrypted;       /* by every worker */
    double bytes_to_unknown; /* peers with no file in this job */
    double tcp_bytes_inside_hosts;
    struct peak busiest_sender;
    struct traffic sizes[SIZE_CLASSES];
    struct counters counters; /* sums, but the peaks are the highest of any worker */
    int peak_messages_rank, peak_bytes_rank;

    struct pair *pairs;             /* the busiest first */
    struct rail *rails;             /* interfaces of one name count as one, with the lowest speed */
    struct event *events;           /* by time */
    struct collective *collectives; /* summed over the ranks, the longest first */
    size_t pair_count, rail_count, event_count, collective_count;
    double rail_bytes;

    struct waiter *waiters; /* those that waited least first; none for the first release's files */
    size_t waiter_count;
    bool has_straggler; /* which is then the first */
    double usual_share; /* the median */
    bool is_cut_short;
    struct last_seen last_seen[LAST_SEEN_SHOWN]; /* only if it is */
    size_t last_seen_count;

    struct words advice;
};

/* Of the job whose records start at `first` in a sorted collection. */
struct summary summarise(const struct collection *collection, size_t first);
void summary_free(struct summary *summary);

/* waiting.c */
void summarise_waiting(struct summary *summary, const struct map *by_id);

/* advice.c */
void advise(struct summary *summary);

/* text.c */
void print_summary(const struct summary *summary);

/* page.c. False, with errno, if writing failed. */
bool write_page(FILE *out, const struct summary *jobs, size_t count, const struct words *problems);

static inline double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}
