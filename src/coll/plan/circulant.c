/* Counting from its own, a host is concerned with all blocks before level 0, and after each level
 * with half as many, rounded up. It hands the others to the host whose own is the first of them. */
#include "coll/plan/steps.h"

static int blocks_before(const struct plan *plan, int level)
{
    return ((plan->placement->hosts - 1) >> level) + 1;
}

int circulant_levels(int hosts)
{
    return hosts > 1 ? 32 - __builtin_clz((unsigned)hosts - 1) : 0;
}

static size_t bound(const struct plan *plan, const struct circulant *circulant, int host)
{
    if (circulant->bounds)
        return circulant->bounds[host];
    return even_part(circulant->whole, host, plan->placement->hosts, circulant->unit).place.at -
           circulant->whole.place.at;
}

struct range {
    size_t offset, size;
};

static struct block within(struct block array, struct range range)
{
    return block_part(array, range.offset, range.size);
}

/* Blocks that pass the end of the array go on at its start, and so make two ranges. */
static struct range range_of(const struct plan *plan, const struct circulant *circulant, int ahead,
                             int count, bool is_second)
{
    int hosts = plan->placement->hosts;
    int first = host_ahead(plan->placement, ahead), end = first + count;
    if (is_second)
        return (struct range){0, end > hosts ? bound(plan, circulant, end - hosts) : 0};
    size_t offset = bound(plan, circulant, first);
    return (struct range){offset, bound(plan, circulant, (int)min_u64(end, hosts)) - offset};
}

struct block circulant_block(const struct plan *plan, const struct circulant *circulant, int host)
{
    size_t offset = bound(plan, circulant, host);
    return block_part(circulant->whole, offset, bound(plan, circulant, host + 1) - offset);
}

/* `direction` is 1 to hand blocks on, and -1 to hand them back. */
static void exchange(struct plan *plan, const struct circulant *circulant, int level, int direction,
                     struct block out, struct block in)
{
    const struct placement *placement = plan->placement;
    int kept = blocks_before(plan, level + 1), count = blocks_before(plan, level) - kept;
    int to = slice_rank(placement, circulant->slices, host_ahead(placement, direction * kept),
                        circulant->slice);
    int from = slice_rank(placement, circulant->slices, host_ahead(placement, -direction * kept),
                          circulant->slice);
    for (int is_second = 0; is_second < 2; is_second++) {
        struct range received =
            range_of(plan, circulant, direction > 0 ? 0 : kept, count, is_second);
        struct range sent = range_of(plan, circulant, direction > 0 ? kept : 0, count, is_second);
        if (received.size > 0)
            add_receive(plan, from, within(in, received));
        if (sent.size > 0)
            add_send(plan, to, within(out, sent));
    }
}

void circulant_scatter(struct plan *plan, const struct circulant *circulant, int level,
                       struct block sums, struct block incoming)
{
    exchange(plan, circulant, level, 1, sums, incoming);
}

void circulant_reduce(struct plan *plan, const struct circulant *circulant, int level,
                      struct block sums, struct block incoming)
{
    int kept = blocks_before(plan, level + 1), count = blocks_before(plan, level) - kept;
    for (int is_second = 0; is_second < 2; is_second++) {
        struct range range = range_of(plan, circulant, 0, count, is_second);
        add_reduce(plan, within(circulant->whole, range), within(sums, range),
                   within(incoming, range));
    }
    struct range odd = range_of(plan, circulant, count, kept - count, false);
    add_copy(plan, within(circulant->whole, odd), within(sums, odd));
}

void circulant_gather(struct plan *plan, const struct circulant *circulant, int level)
{
    exchange(plan, circulant, level, -1, circulant->whole, circulant->whole);
}
