/* Which ranks of a group share a host. Hosts are numbered by their lowest rank, and a host's ranks
 * have local indices in rank order. A rank's position counts through the hosts in turn. */
#pragma once

#include "base/compiler.h"

struct placement {
    int size, me;
    int hosts, host;
    int locals, local; /* on this rank's host */
    int fewest, most;  /* ranks on any host */
    bool is_in_order;  /* every position is its rank */
    const int *starts; /* by host: its first position; and then `size` */
    const int *ranks;  /* by position */
    const int *hosts_by_rank, *locals_by_rank;
};

/* The true placement, and one with a host for each rank. Algorithms that must combine in rank order
 * use the second where the first is not in order. */
struct placements {
    struct placement by_host, flat;
    int numbers[];
};

/* Ranks with equal keys share a host. The caller frees the result. Null if memory has run out. */
struct placements *placements_new(const uint64_t *host_keys, int size, int me);

static inline int ranks_on(const struct placement *placement, int host)
{
    return placement->starts[host + 1] - placement->starts[host];
}

static inline int rank_at(const struct placement *placement, int host, int local)
{
    return placement->ranks[placement->starts[host] + local];
}

/* `distance` is at most `count`, either way. */
static inline int ring_ahead(int index, int distance, int count)
{
    index += distance;
    if (index < 0)
        return index + count;
    return index < count ? index : index - count;
}

static inline int host_ahead(const struct placement *placement, int distance)
{
    return ring_ahead(placement->host, distance, placement->hosts);
}
