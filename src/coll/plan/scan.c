/* Scans, in rank order. An exclusive one leaves rank 0's `dest` alone. */
#include "coll/plan/steps.h"

/* The sum of a run of ranks, which may be none. */
struct sum {
    struct block block;
    bool exists;
};

static void prepend(struct plan *plan, struct sum *sum, struct block earlier)
{
    if (sum->exists)
        add_reduce(plan, sum->block, earlier, sum->block);
    else
        add_copy(plan, sum->block, earlier);
    sum->exists = true;
}

static void sum_earlier_locals(struct plan *plan, struct block source, struct sum *sum)
{
    int locals = plan->placement->locals, me = plan->placement->local;
    if (locals == 1)
        return;
    struct spot spot = {plan->beats, 0, source.size};
    if (me + 1 < locals)
        add_put(plan, spot, source, me + 1, locals - me - 1);
    for (int local = 0; local < me; local++, sum->exists = true)
        add_take(plan, spot, sum->block, local, sum->exists ? address_of(sum->block) : NULL);
    end_beats(plan, 1);
}

static int last_rank_of(const struct placement *placement, int host)
{
    return rank_at(placement, host, ranks_on(placement, host) - 1);
}

/* By each host's last rank, whose `total` starts as its host's. */
static void sum_earlier_hosts(struct plan *plan, struct sum total, struct sum carry)
{
    const struct placement *placement = plan->placement;
    struct block incoming = scratch(plan, SCRATCH_INCOMING, total.block.size);
    for (int distance = 1; distance < placement->hosts; distance *= 2) {
        if (placement->host + distance < placement->hosts)
            add_send(plan, last_rank_of(placement, placement->host + distance), total.block);
        if (placement->host < distance)
            continue;
        add_receive(plan, last_rank_of(placement, placement->host - distance), incoming);
        add_wait(plan);
        prepend(plan, &total, incoming);
        prepend(plan, &carry, incoming);
    }
}

static void scan_short(struct plan *plan, struct block source, struct block dest)
{
    if (!plan->placement->is_in_order)
        plan->placement = &plan->placements->flat;
    const struct placement *placement = plan->placement;
    size_t size = source.size;
    struct block work = scratch(plan, SCRATCH_WORK, 3 * size);
    struct sum earlier = {.block = block_part(work, 0, size)};
    struct sum total = {.block = block_part(work, size, size)};
    struct sum carry = {.block = block_part(work, 2 * size, size)};

    sum_earlier_locals(plan, source, &earlier);
    if (placement->hosts > 1 && placement->local == placement->locals - 1) {
        prepend(plan, &total, source);
        if (earlier.exists)
            prepend(plan, &total, earlier.block);
        sum_earlier_hosts(plan, total, carry);
    }
    if (placement->host > 0) {
        host_broadcast(plan, placement->locals - 1, carry.block, carry.block);
        prepend(plan, &earlier, carry.block);
    }
    if (plan->call->kind == COLL_SCAN && earlier.exists)
        add_reduce(plan, dest, earlier.block, source);
    else if (plan->call->kind == COLL_SCAN)
        add_copy(plan, dest, source);
    else if (earlier.exists)
        add_copy(plan, dest, earlier.block);
}

/* Segments pass along the ranks. Each round receives one, and passes the one before it on. */
static bool chain_round(struct plan *plan, struct block source, struct block dest)
{
    int me = plan->placement->me, ranks = plan->placement->size;
    size_t size = segment_size(source.size, (size_t)ranks, plan->call->reduction.unit);
    size_t round = plan->round, segments = divide_up(source.size, size);
    struct block rooms = scratch(plan, SCRATCH_INCOMING, 2 * size);
    if (me > 0 && round < segments)
        add_receive(
            plan, me - 1,
            block_part(rooms, round % 2 * size, block_part(source, round * size, size).size));
    if (round == 0)
        return true;

    source = block_part(source, (round - 1) * size, size);
    dest = block_part(dest, (round - 1) * size, size);
    struct block earlier = block_part(rooms, (round - 1) % 2 * size, source.size), sum = source;
    bool is_inclusive = plan->call->kind == COLL_SCAN;
    if (me > 0 && (is_inclusive || me + 1 < ranks)) {
        sum = is_inclusive ? dest : scratch(plan, SCRATCH_WORK, source.size);
        add_reduce(plan, sum, earlier, source);
    }
    if (me + 1 < ranks)
        add_send(plan, me + 1, sum);
    if (is_inclusive || me > 0)
        add_copy(plan, dest, is_inclusive ? sum : earlier);
    return round < segments;
}

bool plan_scan(struct plan *plan)
{
    struct block source = plan->call->source.block, dest = plan->call->dest.block;
    if (source.size > SHORT_MAX)
        return chain_round(plan, source, dest);
    if (source.size > 0)
        scan_short(plan, source, dest);
    return false;
}
