/* What the algorithms are written in. */
#pragma once

#include "coll/plan/plan.h"

/* Each adds the steps of `plan->round`, and returns whether another follows. */
typedef bool algorithm(struct plan *plan);
algorithm plan_barrier, plan_broadcast, plan_reduce, plan_allreduce, plan_reduce_scatter, plan_scan,
    plan_gather_or_scatter, plan_allgather, plan_alltoall;

/* ---- Single steps ---- */

bool plan_grow(struct plan *plan);

static ALWAYS_INLINE void add_step(struct plan *plan, struct step step)
{
    if (likely(plan->count < plan->capacity) || plan_grow(plan))
        plan->steps[plan->count++] = step;
}

static inline void add_send(struct plan *plan, int to, struct block block)
{
    add_step(plan, (struct step){.kind = STEP_SEND, .peer = to, .block = block});
}

static inline void add_receive(struct plan *plan, int from, struct block block)
{
    add_step(plan, (struct step){.kind = STEP_RECEIVE, .peer = from, .block = block});
}

static inline void add_wait(struct plan *plan)
{
    add_step(plan, (struct step){.kind = STEP_WAIT});
}

static inline bool is_same_place(struct location a, struct location b)
{
    return a.at == b.at && a.typemap == b.typemap;
}

static inline void add_copy(struct plan *plan, struct block to, struct block from)
{
    to.size = min_u64(to.size, from.size);
    if (to.size > 0 && !is_same_place(to.place, from.place))
        add_step(plan, (struct step){.kind = STEP_COPY, .block = to, .from = from.place});
}

static inline void add_reduce(struct plan *plan, struct block out, struct block left,
                              struct block right)
{
    if (out.size > 0)
        add_step(plan, (struct step){.kind = STEP_REDUCE,
                                     .block = out,
                                     .left = address_of(left),
                                     .right = address_of(right)});
}

/* Where on a board something lies. */
struct spot {
    uint32_t beat;
    size_t offset, extent;
};

static ALWAYS_INLINE void add_put(struct plan *plan, struct spot spot, struct block block,
                                  int first_reader, int readers)
{
    add_step(plan, (struct step){.kind = STEP_PUT,
                                 .peer = first_reader,
                                 .readers = readers,
                                 .block = block,
                                 .beat = spot.beat,
                                 .offset = (uint32_t)spot.offset,
                                 .extent = (uint32_t)spot.extent});
}

static ALWAYS_INLINE void add_take(struct plan *plan, struct spot spot, struct block block,
                                   int writer, const void *left)
{
    add_step(plan, (struct step){.kind = STEP_TAKE,
                                 .peer = writer,
                                 .block = block,
                                 .left = left,
                                 .beat = spot.beat,
                                 .offset = (uint32_t)spot.offset});
}

/* Every rank of the host ends each run of beats with this, whether it had a part in them or not. */
static inline void end_beats(struct plan *plan, uint32_t count)
{
    plan->beats += count;
    add_step(plan, (struct step){.kind = STEP_PASS, .beat = plan->beats});
}

/* Within a round, ask for each only once, or for the same size. If memory runs out the result may
 * be planned with, as no step will be taken. */
struct block scratch(struct plan *plan, enum scratch which, size_t size);

/* Two blocks for each rank of this host, all empty. Null if memory has run out. */
struct block *host_table(struct plan *plan);

/* ---- Shapes ---- */

/* In a k-nomial tree, the subtree of a position reaches this far, if the tree does. Its children
 * lie 1 ahead, and then each the span of the last further. */
static inline int tree_span(int position, int count, int radix)
{
    int span = 1;
    while (span < count && position % (span * radix) == 0)
        span *= radix;
    return span;
}

static inline int tree_parent(int position, int count, int radix)
{
    return position - position % (tree_span(position, count, radix) * radix);
}

#define for_each_child(child, position, count, radix)                                           \
    for (int child = (position) + 1,                                                            \
             child##_end = (int)min_u64((position) + tree_span(position, count, radix), count); \
         child < child##_end; child += tree_span(child, count, radix))

/* Sending to several hosts in a step pays while the data takes less time than a step. */
static inline int radix_for(size_t size)
{
    return size <= SHORT_MAX ? 4 : 2;
}

/* Part `index` of `count` that are as even as whole units allow. */
static inline struct block even_part(struct block whole, int index, int count, size_t unit)
{
    size_t each = divide_up(divide_up(whole.size, unit), (size_t)count) * unit;
    return block_part(whole, min_u64((size_t)index * each, whole.size), each);
}

/* For a pipeline: a longer segment takes longer to fill it, and a shorter one more messages. */
size_t segment_size(size_t size, size_t stages, size_t unit);

/* Large data is cut into slices, each driven by another rank of every host. */
struct slices {
    int count;
    int root_host, root_local; /* slice 0 is the root's there, and elsewhere the first rank's */
};

struct slices slices_for(const struct placement *placement, size_t size, int root);

static inline int slice_owner(const struct placement *placement, struct slices slices, int host,
                              int slice)
{
    return ring_ahead(host == slices.root_host ? slices.root_local : 0, slice,
                      ranks_on(placement, host));
}

/* This rank's, which is `count` or more if it has none. */
static inline int own_slice(const struct placement *placement, struct slices slices)
{
    return ring_ahead(placement->local, -slice_owner(placement, slices, placement->host, 0),
                      placement->locals);
}

static inline int slice_rank(const struct placement *placement, struct slices slices, int host,
                             int slice)
{
    return rank_at(placement, host, slice_owner(placement, slices, host, slice));
}

/* ---- host.c: what the ranks of a host do together. Tables are by local index. ---- */

enum { EVERYONE = -1 };

/* Each rank's part goes to `reader`. This rank's comes from `own`, and is copied to its part if it
 * reads. */
void host_share(struct plan *plan, const struct block *parts, struct block own, int reader);

/* The same with one part, for everyone. */
void host_broadcast(struct plan *plan, int writer, struct block dest, struct block own);

/* Each rank gets, in `out`, the reduction of all ranks' parts for it, in an order of its own. Only
 * `count` parts, from `first` round, are not empty. */
void host_reduce_scatter(struct plan *plan, const struct block *parts, int first, int count,
                         struct block out);

/* An all-to-all of blocks of one size. */
void host_alltoall(struct plan *plan, const struct block *sources, const struct block *dests);

/* Reduces at most BEAT_MAX bytes up a tree to `top`, in the order of local indices from there
 * round. Returns where this rank's sum is: `own` or `work`. */
struct block host_fan_in(struct plan *plan, int top, struct block own, struct block work);

/* ---- circulant.c: a reduce-scatter or allgather among any number of hosts ----
 *
 * Each takes a logarithmic number of levels, and moves every block but one, once (Träff, 2024). */

struct circulant {
    struct block whole;
    const size_t *bounds; /* of the hosts' blocks in it, or null for even ones */
    size_t unit;
    struct slices slices;
    int slice;
};

int circulant_levels(int hosts);
struct block circulant_block(const struct plan *plan, const struct circulant *circulant, int host);

/* Levels run upwards, each with a wait between its exchange and its reduction. `sums` and
 * `incoming` are laid out as the whole, and level 0 takes this host's data from `sums`. */
void circulant_scatter(struct plan *plan, const struct circulant *circulant, int level,
                       struct block sums, struct block incoming);
void circulant_reduce(struct plan *plan, const struct circulant *circulant, int level,
                      struct block sums, struct block incoming);

/* Levels run downwards. */
void circulant_gather(struct plan *plan, const struct circulant *circulant, int level);

/* ---- reduce.c ---- */

/* Whether the call's reduction may be cut up and combined in any order. */
bool can_reduce_in_slices(const struct plan *plan);

bool allreduce_round(struct plan *plan, struct block source, struct block dest);

/* ---- reduce_long.c: as an allreduce if `root` is EVERYONE ---- */

bool reduce_long_round(struct plan *plan, struct block source, struct block dest, int root);
