/* Allgathers, in which each block reaches each host once. */
#include "coll/plan/steps.h"

/* ---- Short blocks: each host's travel together ---- */

/* Returns the hosts' bounds in an array of all blocks by position, or null. */
static size_t *list_bounds(struct plan *plan)
{
    const struct placement *placement = plan->placement;
    size_t *bounds = (size_t *)address_of(
        scratch(plan, SCRATCH_INCOMING, ((size_t)placement->hosts + 1) * sizeof *bounds));
    for (int host = 0; bounds && host < placement->hosts; host++) {
        bounds[host + 1] = bounds[host] = host > 0 ? bounds[host] : 0;
        for (int local = 0; local < ranks_on(placement, host); local++)
            bounds[host + 1] += block_of(&plan->call->dest, rank_at(placement, host, local)).size;
    }
    return bounds;
}

static void through_leaders(struct plan *plan, struct block own, size_t total)
{
    const struct placement *placement = plan->placement;
    const struct operand *dest = &plan->call->dest;
    struct block *parts = host_table(plan);
    struct circulant circulant = {.bounds = list_bounds(plan)};
    if (!parts || !circulant.bounds)
        return;
    bool is_packed = placement->is_in_order && !plan->call->is_varying;
    struct block packed = circulant.whole =
        is_packed ? (struct block){dest->block.place, total} : scratch(plan, SCRATCH_WORK, total);

    size_t at = circulant.bounds[placement->host];
    for (int local = 0; local < placement->locals; at += parts[local++].size)
        parts[local] =
            block_part(packed, at, block_of(dest, rank_at(placement, placement->host, local)).size);
    host_share(plan, parts, own, 0);
    for (int level = circulant_levels(placement->hosts); placement->local == 0 && level-- > 0;) {
        circulant_gather(plan, &circulant, level);
        add_wait(plan);
    }
    host_broadcast(plan, 0, packed, packed);
    at = 0;
    for (int position = 0; !is_packed && position < placement->size; position++) {
        struct block block = block_of(dest, placement->ranks[position]);
        add_copy(plan, block, block_part(packed, at, block.size));
        at += block.size;
    }
}

/* ---- Long blocks: round a ring of hosts ---- */

struct window {
    size_t offset, size; /* in every block */
    struct block own;
};

static struct block window_of(const struct plan *plan, const struct window *window, int host,
                              int local)
{
    return block_part(block_of(&plan->call->dest, rank_at(plan->placement, host, local)),
                      window->offset, window->size);
}

/* On every host, a block is carried by the rank with its owner's local index, as near as may be. */
static int carrier(const struct placement *placement, int distance, int local)
{
    int host = host_ahead(placement, distance);
    return rank_at(placement, host, local % ranks_on(placement, host));
}

static void pass_on(struct plan *plan, const struct window *window, int distance)
{
    const struct placement *placement = plan->placement;
    int here = host_ahead(placement, -distance), coming = host_ahead(placement, -distance - 1);
    for (int local = placement->local; local < ranks_on(placement, coming);
         local += placement->locals) {
        struct block block = window_of(plan, window, coming, local);
        if (block.size > 0)
            add_receive(plan, carrier(placement, -1, local), block);
    }
    for (int local = placement->local; local < ranks_on(placement, here);
         local += placement->locals) {
        struct block block = distance == 0 ? window->own : window_of(plan, window, here, local);
        if (block.size > 0)
            add_send(plan, carrier(placement, 1, local), block);
    }
}

static ALWAYS_INLINE void share(struct plan *plan, const struct window *window, int distance)
{
    const struct placement *placement = plan->placement;
    int host = host_ahead(placement, -distance), count = ranks_on(placement, host);
    for (int first = 0; first < count; first += placement->locals) {
        struct block *parts = host_table(plan);
        if (!parts)
            return;
        for (int local = 0; local < placement->locals && first + local < count; local++)
            parts[local] = window_of(plan, window, host, first + local);
        host_share(plan, parts, distance == 0 ? window->own : parts[placement->local], EVERYONE);
    }
}

/* Each round passes on, and shares, the blocks of the host one further behind. */
static bool ring_round(struct plan *plan, struct block own, size_t longest)
{
    const struct placement *placement = plan->placement;
    unsigned round = (unsigned)plan->round, hosts = (unsigned)placement->hosts;
    int distance = (int)(round % hosts);
    struct window window = {.size = max_u64(ROUND_MAX / (unsigned)placement->most, BEAT_MAX)};
    window.offset = round / hosts * window.size;
    window.own = block_part(own, window.offset, window.size);
    bool is_last = distance + 1 == placement->hosts;
    if (!is_last)
        pass_on(plan, &window, distance);
    share(plan, &window, distance);
    return !is_last || window.offset + window.size < longest;
}

bool plan_allgather(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    const struct placement *placement = plan->placement;
    size_t longest = call->dest.block.size, total = longest * (size_t)placement->size;
    for (int rank = 0; call->dest.by_rank && rank < placement->size; rank++) {
        longest = max_u64(longest, call->dest.by_rank[rank].size);
        total += call->dest.by_rank[rank].size;
    }
    struct block place = block_of(&call->dest, placement->me), own = call->source.block;
    if (unlikely(own.size != place.size)) {
        if (plan->round == 0)
            add_copy(plan, place, own);
        own = place;
    }
    bool is_short = placement->hosts > 1 ? total <= (size_t)placement->hosts * LATENCY_BYTES
                                         : placement->size > FAN_MAX && longest <= 2 * CACHE_LINE;
    if (!is_short)
        return ring_round(plan, own, longest);
    through_leaders(plan, own, total);
    return false;
}
