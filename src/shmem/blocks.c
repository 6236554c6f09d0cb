/* Bruck's all-gather, and its reverse. For any number of PEs, each takes a logarithmic number of
 * steps in which a PE receives every block but one, once. */
#include "shmem/collectives.h"

/* The blocks that move in the step over `distance`, starting that far ahead of this PE's own. */
static struct parcel blocks_from(const struct ring *ring, const struct blocks *blocks, int ahead,
                                 int distance)
{
    int first = ring_ahead(ring, ahead);
    int end = first + (distance < ring->size - distance ? distance : ring->size - distance);
    size_t base = blocks->start(blocks, 0);
    size_t total = blocks->start(blocks, ring->size) - base;
    size_t offset = blocks->start(blocks, first) - base;
    size_t limit = end <= ring->size ? blocks->start(blocks, end) - base
                                     : total + blocks->start(blocks, end - ring->size) - base;
    return (struct parcel){blocks->array + base, total, offset, limit - offset};
}

static void pass_on(const struct ring *ring, int direction, struct parcel out, struct parcel in,
                    combiner *combine)
{
    ring_offer(ring, ring_ahead(ring, direction), out);
    ring_take(ring, ring_ahead(ring, -direction), in, (void *)in.array, combine);
    ring_settle(ring, ring_ahead(ring, direction), out);
}

void ring_allgather(const struct ring *ring, const struct blocks *blocks)
{
    for (int distance = 1; distance < ring->size; distance *= 2)
        pass_on(ring, -distance, blocks_from(ring, blocks, 0, distance),
                blocks_from(ring, blocks, distance, distance), NULL);
}

void ring_reduce_scatter(const struct ring *ring, const struct blocks *blocks, combiner *combine)
{
    for (int distance = subtree_span(0, ring->size) / 2; distance > 0; distance /= 2)
        pass_on(ring, distance, blocks_from(ring, blocks, distance, distance),
                blocks_from(ring, blocks, 0, distance), combine);
}
