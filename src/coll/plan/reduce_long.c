/* Reductions that move the fewest bytes. Segments go through a pipeline, one stage in each round:
 * a reduce-scatter inside each host, the levels of another among the owners of each slice, and the
 * same way back. */
#include "coll/plan/steps.h"

enum { HOST_SEGMENT = 4 * BEAT_MAX }; /* stays in a core's cache from one stage to the next */

struct pipeline {
    struct block source, dest;
    int root;
    size_t unit, segment_size, segments;
    struct slices slices;
    int slice, levels, stages;
    bool has_dest;
    struct block work, incoming; /* room for this rank's slice of each segment under way */
};

static struct block slice_of(const struct pipeline *pipeline, struct block whole, size_t segment,
                             int slice)
{
    struct block part = block_part(whole, segment * pipeline->segment_size, pipeline->segment_size);
    return even_part(part, (int)min_u64(slice, pipeline->slices.count), pipeline->slices.count,
                     pipeline->unit);
}

static size_t slice_room(const struct pipeline *pipeline)
{
    return slice_of(pipeline, pipeline->source, 0, 0).size;
}

static struct block room_in(const struct pipeline *pipeline, struct block rooms, size_t segment)
{
    return block_part(rooms, segment % (size_t)pipeline->stages * slice_room(pipeline),
                      slice_of(pipeline, pipeline->source, segment, pipeline->slice).size);
}

static struct block sums_of(const struct pipeline *pipeline, size_t segment)
{
    return pipeline->has_dest ? slice_of(pipeline, pipeline->dest, segment, pipeline->slice)
                              : room_in(pipeline, pipeline->work, segment);
}

static struct block *list_slices(struct plan *plan, const struct pipeline *pipeline,
                                 struct block whole, size_t segment)
{
    const struct placement *placement = plan->placement;
    struct block *parts = host_table(plan);
    for (int slice = 0; parts && slice < pipeline->slices.count; slice++)
        parts[slice_owner(placement, pipeline->slices, placement->host, slice)] =
            slice_of(pipeline, whole, segment, slice);
    return parts;
}

/* ---- Stages ---- */

static void reduce_in_host(struct plan *plan, const struct pipeline *pipeline, size_t segment)
{
    const struct placement *placement = plan->placement;
    struct block *parts = list_slices(plan, pipeline, pipeline->source, segment);
    if (parts && (placement->locals > 1 || placement->hosts == 1))
        host_reduce_scatter(plan, parts,
                            slice_owner(placement, pipeline->slices, placement->host, 0),
                            pipeline->slices.count, sums_of(pipeline, segment));
}

static void gather_at_root(struct plan *plan, const struct circulant *circulant)
{
    const struct placement *placement = plan->placement;
    int root_host = circulant->slices.root_host;
    for (int host = 0; host < placement->hosts; host++) {
        struct block block = circulant_block(plan, circulant, host);
        if (block.size == 0 || host == root_host)
            continue;
        if (placement->host == root_host)
            add_receive(plan, slice_rank(placement, circulant->slices, host, circulant->slice),
                        block);
        else if (placement->host == host)
            add_send(plan, slice_rank(placement, circulant->slices, root_host, circulant->slice),
                     block);
    }
}

/* With two hosts the root's link carries no more this way, and there is a third less to copy. */
static void reduce_at_root(struct plan *plan, const struct circulant *circulant, int stage,
                           struct block own, struct block incoming)
{
    const struct placement *placement = plan->placement;
    int other = slice_rank(placement, circulant->slices, 1 - placement->host, circulant->slice);
    bool is_root_host = placement->host == circulant->slices.root_host;
    if (own.size == 0)
        return;
    if (stage == 1 && is_root_host)
        add_receive(plan, other, incoming);
    else if (stage == 1)
        add_send(plan, other, own);
    else if (is_root_host)
        add_reduce(plan, circulant->whole, own, incoming);
}

/* Stage 1 is the first level. Each stage begins by reducing what the one before has received. */
static void cross_hosts(struct plan *plan, const struct pipeline *pipeline, size_t segment,
                        int stage)
{
    struct circulant circulant = {.whole = sums_of(pipeline, segment),
                                  .unit = pipeline->unit,
                                  .slices = pipeline->slices,
                                  .slice = pipeline->slice};
    struct block incoming = room_in(pipeline, pipeline->incoming, segment);
    struct block first = plan->placement->locals > 1
                             ? circulant.whole
                             : slice_of(pipeline, pipeline->source, segment, pipeline->slice);
    int levels = pipeline->levels;
    if (pipeline->root != EVERYONE && plan->placement->hosts == 2) {
        reduce_at_root(plan, &circulant, stage, first, incoming);
        return;
    }
    if (stage >= 2 && stage <= levels + 1)
        circulant_reduce(plan, &circulant, stage - 2, stage == 2 ? first : circulant.whole,
                         incoming);
    if (stage <= levels)
        circulant_scatter(plan, &circulant, stage - 1, stage == 1 ? first : circulant.whole,
                          incoming);
    else if (pipeline->root == EVERYONE)
        circulant_gather(plan, &circulant, 2 * levels - stage);
    else
        gather_at_root(plan, &circulant);
}

static void share_in_host(struct plan *plan, const struct pipeline *pipeline, size_t segment)
{
    bool is_for_all = pipeline->root == EVERYONE;
    if (!is_for_all && plan->placement->host != pipeline->slices.root_host)
        return;
    struct block *parts = list_slices(
        plan, pipeline, pipeline->has_dest ? pipeline->dest : pipeline->source, segment);
    if (parts)
        host_share(plan, parts, sums_of(pipeline, segment),
                   is_for_all ? EVERYONE : pipeline->slices.root_local);
}

/* ---- Rounds ---- */

static size_t segment_for(const struct placement *placement, size_t size, size_t unit)
{
    if (placement->hosts == 1)
        return HOST_SEGMENT / unit * unit;
    if (placement->most == 1) /* the hosts have no stages to overlap with */
        return ROUND_MAX / unit * unit;
    return segment_size(size * (size_t)placement->fewest, 1, unit);
}

static void shape(struct plan *plan, struct pipeline *pipeline)
{
    const struct placement *placement = plan->placement;
    size_t size = pipeline->source.size, unit = pipeline->unit;
    bool is_for_all = pipeline->root == EVERYONE, is_one_host = placement->hosts == 1;
    pipeline->has_dest = is_for_all || pipeline->root == placement->me;
    pipeline->levels = circulant_levels(placement->hosts);
    pipeline->stages = 2 + pipeline->levels + (is_for_all ? pipeline->levels : !is_one_host);
    pipeline->segment_size = segment_for(placement, size, unit);
    pipeline->segments = divide_up(size, pipeline->segment_size);
    pipeline->slices = slices_for(placement, min_u64(size, pipeline->segment_size),
                                  is_for_all ? 0 : pipeline->root);
    if (!is_for_all && is_one_host && placement->size == 2)
        pipeline->slices.count = 1; /* one copies while the other reduces */
    pipeline->slice = own_slice(placement, pipeline->slices);
    if (pipeline->slice >= pipeline->slices.count)
        return;
    size_t room = slice_room(pipeline) * min_u64(pipeline->segments, pipeline->stages);
    if (!pipeline->has_dest)
        pipeline->work = scratch(plan, SCRATCH_WORK, room);
    if (!is_one_host)
        pipeline->incoming = scratch(plan, SCRATCH_INCOMING, room);
}

/* Messages are started first, so that they travel while the host works. */
bool reduce_long_round(struct plan *plan, struct block source, struct block dest, int root)
{
    struct pipeline pipeline = {
        .source = source, .dest = dest, .root = root, .unit = plan->call->reduction.unit};
    shape(plan, &pipeline);
    size_t round = plan->round, last = (size_t)pipeline.stages - 1;
    for (size_t stage = 1; stage < last && pipeline.slice < pipeline.slices.count; stage++)
        if (round - stage < pipeline.segments)
            cross_hosts(plan, &pipeline, round - stage, (int)stage);
    if (round - last < pipeline.segments)
        share_in_host(plan, &pipeline, round - last);
    if (round < pipeline.segments)
        reduce_in_host(plan, &pipeline, round);
    return round + 1 < pipeline.segments + last;
}
