/* A broadcast reaches each host once. The root's data is its `source`, which may be its `dest`. */
#include "coll/plan/steps.h"

static int tree_radix(size_t size)
{
    return radix_for(size <= SHORTENED_MAX ? 0 : size);
}

static int rank_at_position(const struct plan *plan, struct slices slices, int position, int slice)
{
    int host = ring_ahead(slices.root_host, position, plan->placement->hosts);
    return slice_rank(plan->placement, slices, host, slice);
}

/* The farthest child first, as it has the most to pass it on to. */
static void send_to_children(struct plan *plan, struct slices slices, int position,
                             struct block data)
{
    int hosts = plan->placement->hosts, radix = tree_radix(data.size);
    for (int span = tree_span(position, hosts, radix) / radix; span > 0; span /= radix)
        for (int child = position + (radix - 1) * span; child > position; child -= span)
            if (child < hosts)
                add_send(plan, rank_at_position(plan, slices, child, 0), data);
}

static void broadcast_whole(struct plan *plan, struct block data, struct block dest)
{
    const struct placement *placement = plan->placement;
    struct slices slices = slices_for(placement, 0, plan->call->root);
    int position = host_ahead(placement, -slices.root_host);
    if (own_slice(placement, slices) == 0) {
        if (position > 0) {
            int parent = tree_parent(position, placement->hosts, tree_radix(data.size));
            add_receive(plan, rank_at_position(plan, slices, parent, 0), dest);
            add_wait(plan);
        }
        send_to_children(plan, slices, position, data);
    }
    host_broadcast(plan, slice_owner(placement, slices, placement->host, 0), dest, data);
}

/* ---- In a pipeline ---- */

struct pipeline {
    int degree; /* 1 for a chain, 2 for a binary tree */
    size_t segment_size, cost;
};

static struct pipeline pipeline_of(size_t size, int hosts, int degree)
{
    size_t depth = (size_t)(degree == 1 ? hosts - 1 : circulant_levels(hosts + 1) - 1);
    size_t segment = segment_size(size, depth * (size_t)degree, 1);
    size_t steps = depth - 1 + divide_up(size, segment);
    return (struct pipeline){degree, segment, steps * (LATENCY_BYTES + (size_t)degree * segment)};
}

static void share_slices(struct plan *plan, struct slices slices, struct block segment)
{
    const struct placement *placement = plan->placement;
    struct block *parts = host_table(plan);
    if (!parts)
        return;
    for (int slice = 0; slice < slices.count; slice++)
        parts[slice_owner(placement, slices, placement->host, slice)] =
            even_part(segment, slice, slices.count, CACHE_LINE);
    host_share(plan, parts, parts[placement->local], EVERYONE);
}

/* In each round a rank gets one segment, and passes on its slice of the one before. */
static bool pipeline_round(struct plan *plan, struct block data, struct block dest)
{
    const struct placement *placement = plan->placement;
    struct pipeline chain = pipeline_of(data.size, placement->hosts, 1);
    struct pipeline tree = pipeline_of(data.size, placement->hosts, 2);
    struct pipeline pipeline = chain.cost <= tree.cost ? chain : tree;
    size_t size = pipeline.segment_size, at = plan->round * size;
    struct slices slices = slices_for(placement, min_u64(size, data.size), plan->call->root);
    int slice = own_slice(placement, slices), position = host_ahead(placement, -slices.root_host);
    struct block next = block_part(data, at, size);
    struct block last = block_part(data, at > 0 ? at - size : data.size, size);

    if (slice < slices.count) {
        struct block in = even_part(next, slice, slices.count, CACHE_LINE);
        struct block out = even_part(last, slice, slices.count, CACHE_LINE);
        if (position > 0 && in.size > 0)
            add_receive(
                plan, rank_at_position(plan, slices, (position - 1) / pipeline.degree, slice), in);
        for (int child = position * pipeline.degree + 1;
             child <= (position + 1) * pipeline.degree && child < placement->hosts && out.size > 0;
             child++)
            add_send(plan, rank_at_position(plan, slices, child, slice), out);
    }
    if (position == 0)
        host_broadcast(plan, slices.root_local, block_part(dest, at, size), next);
    else
        share_slices(plan, slices, last);
    return at < data.size;
}

bool plan_broadcast(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    const struct placement *placement = plan->placement;
    struct block dest = call->dest.block;
    struct block data = placement->me == call->root ? call->source.block : dest;
    if (placement->hosts == 1) {
        size_t at = plan->round * ROUND_MAX;
        host_broadcast(plan, call->root, block_part(dest, at, ROUND_MAX),
                       block_part(data, at, ROUND_MAX));
        return at + ROUND_MAX < dest.size;
    }
    if (dest.size > 2 * LATENCY_BYTES && placement->size > 2) /* two ranks have no stages */
        return pipeline_round(plan, data, dest);
    if (dest.size > 0)
        broadcast_whole(plan, data, dest);
    return false;
}
