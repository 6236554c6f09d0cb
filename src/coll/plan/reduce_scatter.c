/* The source's blocks follow each other. */
#include "coll/plan/steps.h"

static size_t longest_block(const struct plan *plan)
{
    size_t longest = 0;
    for (int rank = 0; rank < plan->placement->size; rank++)
        longest = max_u64(longest, block_of(&plan->call->source, rank).size);
    return longest;
}

struct window {
    size_t offset, size; /* in every block */
};

/* This host's sums for the ranks of `host`, each made by the rank with the same local index, or as
 * near as their numbers allow. */
static void send_sums(struct plan *plan, struct window window, int host, struct block own_sum)
{
    const struct placement *placement = plan->placement;
    int locals = placement->locals, theirs = ranks_on(placement, host);
    bool is_own = host == placement->host;
    struct block sums =
        scratch(plan, SCRATCH_WORK, divide_up(placement->most, locals) * window.size);
    for (int first = 0; first < theirs; first += locals) {
        struct block *parts = host_table(plan);
        if (!parts)
            return;
        int count = (int)min_u64(locals, theirs - first);
        for (int i = 0; i < count; i++)
            parts[i] =
                block_part(block_of(&plan->call->source, rank_at(placement, host, first + i)),
                           window.offset, window.size);
        struct block sum = parts[placement->local];
        if (is_own || locals > 1) {
            sum = is_own ? own_sum
                         : block_part(sums, (size_t)(first / locals) * window.size, sum.size);
            host_reduce_scatter(plan, parts, 0, count, sum);
        }
        if (!is_own && sum.size > 0)
            add_send(plan, rank_at(placement, host, first + placement->local), sum);
    }
}

/* For each window, a round for this host's own blocks and then one for each other host's. */
static bool pairwise_round(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    const struct placement *placement = plan->placement;
    size_t longest = longest_block(plan), hosts = (size_t)placement->hosts;
    size_t unit = call->reduction.unit;
    size_t size = min_u64(ROUND_MAX / (size_t)placement->most, longest) / unit * unit;
    size = size > 0 ? size : unit;
    struct window window = {plan->round / hosts * size, size};
    int distance = (int)(plan->round % hosts);

    /* In place, the result lies over blocks that others have yet to get. */
    struct block dest = call->dest.block;
    struct block result = call->is_in_place ? scratch(plan, SCRATCH_RESULT, dest.size) : dest;
    struct block sum = block_part(result, window.offset, window.size);
    struct block incoming = scratch(plan, SCRATCH_INCOMING, distance > 0 ? sum.size : 0);
    int from = host_ahead(placement, -distance);
    if (incoming.size > 0)
        add_receive(plan, rank_at(placement, from, placement->local % ranks_on(placement, from)),
                    incoming);
    send_sums(plan, window, host_ahead(placement, distance), sum);
    add_wait(plan);
    if (incoming.size > 0)
        add_reduce(plan, sum, sum, incoming);
    bool has_more = plan->round + 1 < divide_up(longest, size) * hosts;
    if (!has_more)
        add_copy(plan, dest, result);
    return has_more;
}

bool plan_reduce_scatter(struct plan *plan)
{
    const struct operand *source = &plan->call->source;
    const struct placement *placement = &plan->placements->by_host;
    struct block whole = block_of(source, 0), last = block_of(source, placement->size - 1);
    whole.size = last.place.at + last.size - whole.place.at;
    size_t limit = placement->hosts == 1 ? SHORT_MAX : (size_t)placement->hosts * LATENCY_BYTES / 2;
    if (whole.size > limit && can_reduce_in_slices(plan))
        return pairwise_round(plan);

    struct block result = scratch(plan, SCRATCH_RESULT, whole.size);
    if (allreduce_round(plan, whole, result))
        return true;
    struct block own = block_of(source, placement->me);
    add_wait(plan);
    add_copy(plan, plan->call->dest.block,
             block_part(result, own.place.at - whole.place.at, own.size));
    return false;
}
