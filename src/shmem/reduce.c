/* Reductions and scans. Every PE gets the same bits: a result is either computed once and copied,
 * or computed everywhere from the same operands in the same order. */
#include "shmem/collectives.h"

#include <stdlib.h>

enum { DOUBLING_MAX = 4 * KIB }; /* up to here, fewer steps beat fewer bytes */

/* ---- Reductions ---- */

/* Recursive doubling among a power of two of the PEs, which stand in for the others. */
static void reduce_short(const struct ring *ring, void *values, size_t size, combiner *combine)
{
    _Alignas(max_align_t) char theirs[DOUBLING_MAX];
    struct parcel parcel = whole(values, size);
    int core = subtree_span(0, ring->size + 1) / 2;
    if (ring->me >= core) {
        ring_send(ring, ring->me - core, parcel);
        ring_take(ring, ring->me - core, parcel, values, NULL);
        return;
    }
    bool stands_in = ring->me + core < ring->size;
    if (stands_in)
        ring_take(ring, ring->me + core, parcel, values, combine);
    for (int bit = 1; bit < core; bit *= 2) {
        int partner = ring->me ^ bit;
        ring_offer(ring, partner, parcel);
        ring_take(ring, partner, parcel, theirs, NULL);
        ring_settle(ring, partner, parcel);
        if (ring->me < partner) {
            combine(values, theirs, size);
        } else {
            combine(theirs, values, size);
            memcpy(values, theirs, size);
        }
    }
    if (stands_in)
        ring_send(ring, ring->me + core, parcel);
}

struct shares {
    struct blocks blocks;
    size_t each, spare, width; /* the first `spare` ranks have one element more */
};

static size_t start_of_share(const struct blocks *blocks, int rank)
{
    const struct shares *shares = CONTAINER_OF(blocks, struct shares, blocks);
    return (shares->each * (size_t)rank + min_u64((size_t)rank, shares->spare)) * shares->width;
}

static void reduce_in_dest(const struct ring *ring, struct operands data, combiner *combine)
{
    if (data.count * data.width <= DOUBLING_MAX) {
        reduce_short(ring, data.dest, data.count * data.width, combine);
        return;
    }
    size_t ranks = (size_t)ring->size;
    struct shares shares = {
        {data.dest, start_of_share}, data.count / ranks, data.count % ranks, data.width};
    ring_reduce_scatter(ring, &shares.blocks, combine);
    ring_allgather(ring, &shares.blocks);
}

void group_reduce(const struct group *group, struct operands data, combiner *combine)
{
    size_t size = check_operands(group, data);
    if (size == 0)
        return;
    copy_unless_in_place(data.dest, data.source, size);
    reduce_in_dest(&group->run, data, combine);
    if (is_one_run(group))
        return;
    if (is_leader(group))
        reduce_in_dest(&group->leaders, data, combine);
    ring_broadcast(&group->run, data.dest, data.dest, size, run_leader(group));
}

/* ---- Scans ---- */

/* Puts the values of the PE that far behind in `theirs`, or zeros if there is none. */
static void shift(const struct ring *ring, struct parcel values, int distance, void *theirs)
{
    bool sends = ring->me + distance < ring->size;
    if (sends)
        ring_offer(ring, ring->me + distance, values);
    if (ring->me >= distance)
        ring_take(ring, ring->me - distance, values, theirs, NULL);
    else
        memset(theirs, 0, values.size);
    if (sends)
        ring_settle(ring, ring->me + distance, values);
}

/* Leaves the inclusive sums in `values`, and those of that kind in `result`. */
static void scan_ring(const struct ring *ring, void *values, void *result, size_t size,
                      combiner *add, enum scan_kind kind)
{
    for (int distance = 1; distance < ring->size; distance *= 2) {
        shift(ring, whole(values, size), distance, result);
        if (ring->me >= distance)
            add(values, result, size);
    }
    if (kind == EXCLUSIVE)
        shift(ring, whole(values, size), 1, result);
    else
        memcpy(result, values, size);
}

/* Turns the run's total, which its leader has, into the total of all earlier runs on every PE. */
static void spread_carry(const struct group *group, void *values, size_t size, combiner *add)
{
    if (is_leader(group)) {
        void *carry = collective_memory(group->routine, 1, size);
        scan_ring(&group->leaders, values, carry, size, add, EXCLUSIVE);
        memcpy(values, carry, size);
        free(carry);
    }
    if (group->leaders.me > 0)
        ring_broadcast(&group->run, values, values, size, run_leader(group));
}

void group_scan(const struct group *group, struct operands data, combiner *add, enum scan_kind kind)
{
    size_t size = check_operands(group, data);
    if (size == 0)
        return;
    void *within_run = collective_memory(group->routine, 1, size);
    copy_unless_in_place(data.dest, data.source, size);
    scan_ring(&group->run, data.dest, within_run, size, add, kind);
    if (!is_one_run(group))
        spread_carry(group, data.dest, size, add);
    if (group->leaders.me > 0)
        add(data.dest, within_run, size);
    else
        memcpy(data.dest, within_run, size);
    free(within_run);
}
