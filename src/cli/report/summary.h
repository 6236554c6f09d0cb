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

    struct words advice;
};

/* Of the job whose records start at `first` in a sorted collection. */
struct summary summarise(const struct collection *collection, size_t first);
void summary_free(struct summary *summary);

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
