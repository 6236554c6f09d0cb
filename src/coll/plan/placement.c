#include "coll/plan/placement.h"

#include "base/map.h"

#include <stdlib.h>

/* Leaves each host's count of ranks in `counts`, and returns the number of hosts or -1. */
static int number_hosts(const uint64_t *keys, int size, int *counts, int *hosts, int *locals)
{
    struct map known = {0};
    int host_count = 0;
    for (int rank = 0; rank < size; rank++) {
        int *count = map_get(&known, keys[rank]);
        if (!count && map_put(&known, keys[rank], count = &counts[host_count++]) < 0) {
            host_count = -1;
            break;
        }
        hosts[rank] = (int)(count - counts);
        locals[rank] = (*count)++;
    }
    map_clear(&known);
    return host_count;
}

static bool arrange(struct placement *placement, const uint64_t *keys, int *numbers)
{
    int size = placement->size;
    int *ranks = numbers, *hosts = ranks + size, *locals = hosts + size, *starts = locals + size;
    if ((placement->hosts = number_hosts(keys, size, starts + 1, hosts, locals)) < 0)
        return false;
    placement->fewest = size;
    for (int host = 0; host < placement->hosts; host++) {
        placement->fewest = (int)min_u64(placement->fewest, starts[host + 1]);
        placement->most = (int)max_u64(placement->most, starts[host + 1]);
        starts[host + 1] += starts[host];
    }
    placement->is_in_order = true;
    for (int rank = 0; rank < size; rank++) {
        int position = starts[hosts[rank]] + locals[rank];
        ranks[position] = rank;
        placement->is_in_order &= position == rank;
    }
    placement->starts = starts;
    placement->ranks = ranks;
    placement->hosts_by_rank = hosts;
    placement->locals_by_rank = locals;
    placement->host = hosts[placement->me];
    placement->local = locals[placement->me];
    placement->locals = ranks_on(placement, placement->host);
    return true;
}

struct placements *placements_new(const uint64_t *host_keys, int size, int me)
{
    size_t length = (size_t)size + 1;
    struct placements *both = calloc(1, sizeof *both + 6 * length * sizeof(int));
    if (!both)
        return NULL;
    int *zeros = both->numbers, *identity = zeros + length;
    for (int rank = 0; rank <= size; rank++)
        identity[rank] = rank;
    both->flat = (struct placement){.size = size,
                                    .me = me,
                                    .hosts = size,
                                    .host = me,
                                    .locals = 1,
                                    .fewest = 1,
                                    .most = 1,
                                    .is_in_order = true,
                                    .starts = identity,
                                    .ranks = identity,
                                    .hosts_by_rank = identity,
                                    .locals_by_rank = zeros};
    both->by_host = (struct placement){.size = size, .me = me};
    if (arrange(&both->by_host, host_keys, identity + length))
        return both;
    free(both);
    return NULL;
}
