/* Barriers, and the reductions that take the fewest steps and keep rank order. Every rank gets the
 * same bits: a result is either computed once, or everywhere from the same operands in the same
 * order. */
#include "coll/plan/steps.h"

bool can_reduce_in_slices(const struct plan *plan)
{
    const struct reduction *reduction = &plan->call->reduction;
    return reduction->is_commutative &&
           reduction->unit * (size_t)plan->placements->by_host.most <= BEAT_MAX;
}

static bool is_long(const struct plan *plan, size_t size)
{
    int hosts = plan->placement->hosts;
    /* Between two hosts, exchanging the whole moves no more than exchanging its halves twice. */
    size_t limit = hosts == 1 ? SHORT_MAX : LATENCY_BYTES / (hosts == 2 ? 1 : 4);
    return size > limit && can_reduce_in_slices(plan);
}

/* Sets the placement, and returns the part of `whole` that this round takes. */
static struct block ordered_segment(struct plan *plan, struct block whole, bool *has_more)
{
    const struct reduction *reduction = &plan->call->reduction;
    if (reduction->unit > BEAT_MAX || (!reduction->is_commutative && !plan->placement->is_in_order))
        plan->placement = &plan->placements->flat;
    *has_more = false;
    if (likely(whole.size <= BEAT_MAX))
        return block_at(NULL, whole.size);
    size_t segment = max_u64(BEAT_MAX / reduction->unit, 1) * reduction->unit;
    *has_more = (plan->round + 1) * segment < whole.size;
    return block_part(block_at(NULL, whole.size), plan->round * segment, segment);
}

static struct block same_part(struct block whole, struct block segment)
{
    return block_part(whole, segment.place.at, segment.size);
}

/* ---- Allreduce ---- */

/* One beat, in which each rank runs once. */
static ALWAYS_INLINE void all_read_all(struct plan *plan, struct block source, struct block dest)
{
    int locals = plan->placement->locals, me = plan->placement->local;
    struct spot spot = {plan->beats, 0, dest.size};
    add_put(plan, spot, source, 0, locals);
    if (me > 0 && is_same_place(source.place, dest.place) && dest.size > 0) {
        source = scratch(plan, SCRATCH_WORK, dest.size);
        add_copy(plan, source, dest);
    }
    for (int local = 0; local < locals; local++) {
        struct block sum = me == 0 && local == 1 ? source : dest;
        if (local != me)
            add_take(plan, spot, dest, local, local > 0 ? address_of(sum) : NULL);
        else if (me > 0)
            add_reduce(plan, dest, dest, source);
    }
    end_beats(plan, 1);
}

/* The hosts of the exchange. Each of the first `extra` stands for the host before it too. */
struct core {
    int count, extra;
};

static struct core core_for(int hosts, int radix)
{
    int power = 1;
    while (power * radix <= hosts)
        power *= radix;
    return (struct core){hosts / power * power, hosts % power};
}

static int leader_of(const struct plan *plan, struct core core, int index)
{
    return rank_at(plan->placement, index < core.extra ? 2 * index + 1 : index + core.extra, 0);
}

/* Among `count` hosts that lie `stride` apart in the core. */
static void exchange_sums(struct plan *plan, struct core core, int index, int stride, int count,
                          struct block sum, struct block dest, struct block incoming)
{
    int mine = index / stride % count;
    for (int ahead = 1; ahead < count; ahead++) {
        int other = ring_ahead(mine, ahead, count);
        add_send(plan, leader_of(plan, core, index + (other - mine) * stride), sum);
    }
    for (int other = 0; other < count; other++)
        if (other != mine)
            add_receive(plan, leader_of(plan, core, index + (other - mine) * stride),
                        block_part(incoming, (size_t)other * dest.size, dest.size));
    add_wait(plan);
    struct block total = mine == 0 ? sum : block_part(incoming, 0, dest.size);
    for (int other = 1; other < count; other++) {
        struct block out = other < mine ? total : dest; /* `dest` may still hold the own sum */
        add_reduce(plan, out, total,
                   other == mine ? sum
                                 : block_part(incoming, (size_t)other * dest.size, dest.size));
        total = out;
    }
}

/* Recursive doubling with any radix, by each host's first rank. Returns where the result is. */
static struct block allreduce_hosts(struct plan *plan, struct block sum, struct block dest)
{
    const struct placement *placement = plan->placement;
    int radix = radix_for(dest.size), host = placement->host;
    struct core core = core_for(placement->hosts, radix);
    struct block incoming = scratch(plan, SCRATCH_INCOMING, (size_t)radix * dest.size);
    bool is_paired = host < 2 * core.extra;
    int partner = is_paired ? rank_at(placement, host ^ 1, 0) : 0;
    if (is_paired && host % 2 == 0) {
        add_send(plan, partner, sum);
        add_wait(plan);
        add_receive(plan, partner, dest);
        add_wait(plan);
        return dest;
    }
    if (is_paired) {
        add_receive(plan, partner, block_part(incoming, 0, dest.size));
        add_wait(plan);
        add_reduce(plan, dest, incoming, sum);
        sum = dest;
    }
    for (int stride = 1; stride < core.count; stride *= radix, sum = dest)
        exchange_sums(plan, core, is_paired ? host / 2 : host - core.extra, stride,
                      (int)min_u64(radix, core.count / stride), sum, dest, incoming);
    if (is_paired)
        add_send(plan, partner, dest);
    return sum;
}

static bool is_few(const struct placement *placement, size_t size)
{
    return placement->hosts == 1 && placement->locals > 1 && placement->locals <= FAN_MAX &&
           size <= SHORT_MAX && size * (size_t)placement->locals <= 4 * SHORT_MAX;
}

static struct block allreduce_to_leaders(struct plan *plan, struct block source, struct block dest)
{
    struct block sum = host_fan_in(plan, 0, source, dest);
    return plan->placement->local == 0 ? allreduce_hosts(plan, sum, dest) : dest;
}

bool allreduce_round(struct plan *plan, struct block source, struct block dest)
{
    if (dest.size == 0)
        return false;
    if (likely(is_few(plan->placement, dest.size))) {
        all_read_all(plan, source, dest);
        return false;
    }
    if (is_long(plan, dest.size))
        return reduce_long_round(plan, source, dest, EVERYONE);
    bool has_more;
    struct block segment = ordered_segment(plan, dest, &has_more);
    dest = same_part(dest, segment);
    host_broadcast(plan, 0, dest, allreduce_to_leaders(plan, same_part(source, segment), dest));
    return has_more;
}

bool plan_allreduce(struct plan *plan)
{
    return allreduce_round(plan, plan->call->source.block, plan->call->dest.block);
}

bool plan_barrier(struct plan *plan)
{
    const struct placement *placement = plan->placement;
    struct block nothing = {0};
    if (likely(is_few(placement, 0))) {
        all_read_all(plan, nothing, nothing);
        return false;
    }
    allreduce_to_leaders(plan, nothing, nothing);
    if (placement->locals == 1)
        return false;
    struct spot release = {.beat = plan->beats};
    if (placement->local == 0)
        add_put(plan, release, nothing, 0, placement->locals);
    else
        add_take(plan, release, nothing, 0, NULL);
    end_beats(plan, 1);
    return false;
}

/* ---- Reduce ---- */

/* Up a tree of hosts, in their order from the top's round. Returns where the top has the result. */
static struct block reduce_hosts(struct plan *plan, struct slices top, struct block sum,
                                 struct block work)
{
    const struct placement *placement = plan->placement;
    int hosts = placement->hosts, radix = radix_for(sum.size);
    int position = host_ahead(placement, -top.root_host);
    struct block incoming = scratch(plan, SCRATCH_INCOMING, sum.size);
    for_each_child(child, position, hosts, radix)
    {
        add_receive(plan, slice_rank(placement, top, ring_ahead(top.root_host, child, hosts), 0),
                    incoming);
        add_wait(plan);
        add_reduce(plan, work, sum, incoming);
        sum = work;
    }
    if (position > 0) {
        int parent = ring_ahead(top.root_host, tree_parent(position, hosts, radix), hosts);
        add_send(plan, slice_rank(placement, top, parent, 0), sum);
    }
    return sum;
}

bool plan_reduce(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    if (call->source.block.size == 0)
        return false;
    if (is_long(plan, call->source.block.size))
        return reduce_long_round(plan, call->source.block, call->dest.block, call->root);
    bool has_more;
    struct block segment = ordered_segment(plan, call->source.block, &has_more);
    struct block dest = same_part(call->dest.block, segment);
    const struct placement *placement = plan->placement;
    int top = call->reduction.is_commutative ? call->root : 0, me = placement->me;
    struct slices tops = slices_for(placement, 0, top);
    struct block work = me == call->root ? dest : scratch(plan, SCRATCH_WORK, segment.size);

    struct block sum = host_fan_in(plan, slice_owner(placement, tops, placement->host, 0),
                                   same_part(call->source.block, segment), work);
    if (own_slice(placement, tops) == 0)
        sum = reduce_hosts(plan, tops, sum, work);
    if (me == top && me == call->root) {
        add_copy(plan, dest, sum);
    } else if (me == top) {
        add_send(plan, call->root, sum);
    } else if (me == call->root) {
        add_wait(plan);
        add_receive(plan, top, dest);
    }
    return has_more;
}
