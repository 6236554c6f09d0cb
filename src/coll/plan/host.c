/* What the ranks of a host do together, in beats. */
#include "coll/plan/steps.h"

enum { CHUNK_MIN = SHORTENED_MAX };

struct exchange {
    const struct block *out, *in;
    struct block own;
    int first, count;
    size_t chunk; /* of each part, in one beat */
};

/* Adds the puts or the takes for the chunk at `at`. */
typedef void half_beat(struct plan *plan, const struct exchange *exchange, uint32_t beat,
                       size_t at);

/* Putting several beats ahead saves a crowded host most of its changes of process. */
static ALWAYS_INLINE void in_beats(struct plan *plan, const struct exchange *exchange,
                                   size_t longest, half_beat *put, half_beat *take)
{
    size_t chunk = exchange->chunk;
    for (size_t at = 0; at < longest; at += BEATS_AHEAD * chunk) {
        uint32_t beats = 0;
        for (; beats < BEATS_AHEAD && at + beats * chunk < longest; beats++)
            put(plan, exchange, plan->beats + beats, at + beats * chunk);
        for (uint32_t i = 0; i < beats; i++)
            take(plan, exchange, plan->beats + i, at + i * chunk);
        end_beats(plan, beats);
    }
}

static size_t longest_of(const struct plan *plan, const struct block *parts)
{
    size_t longest = 0;
    for (int local = 0; local < plan->placement->locals; local++)
        longest = max_u64(longest, parts[local].size);
    return longest;
}

/* Each rank starts with the next, so that they do not all read one board at once. */
#define for_each_neighbour(neighbour, placement)                                 \
    for (int neighbour = ring_ahead((placement)->local, 1, (placement)->locals); \
         neighbour != (placement)->local;                                        \
         neighbour = ring_ahead(neighbour, 1, (placement)->locals))

/* ---- One part for many readers ---- */

static bool is_reader(const struct plan *plan, const struct exchange *exchange)
{
    return (unsigned)(plan->placement->local - exchange->first) < (unsigned)exchange->count;
}

static ALWAYS_INLINE void put_own(struct plan *plan, const struct exchange *exchange, uint32_t beat,
                                  size_t at)
{
    struct block chunk = block_part(exchange->own, at, exchange->chunk);
    if (chunk.size > 0 && exchange->count > is_reader(plan, exchange))
        add_put(plan, (struct spot){beat, 0, chunk.size}, chunk, exchange->first, exchange->count);
}

static ALWAYS_INLINE void take_parts(struct plan *plan, const struct exchange *exchange,
                                     uint32_t beat, size_t at)
{
    if (!is_reader(plan, exchange))
        return;
    add_copy(plan, block_part(exchange->in[plan->placement->local], at, exchange->chunk),
             block_part(exchange->own, at, exchange->chunk));
    for_each_neighbour(writer, plan->placement)
    {
        struct block chunk = block_part(exchange->in[writer], at, exchange->chunk);
        if (chunk.size > 0)
            add_take(plan, (struct spot){.beat = beat}, chunk, writer, NULL);
    }
}

void host_share(struct plan *plan, const struct block *parts, struct block own, int reader)
{
    bool is_for_all = reader == EVERYONE;
    struct exchange exchange = {.in = parts,
                                .own = own,
                                .first = is_for_all ? 0 : reader,
                                .count = is_for_all ? plan->placement->locals : 1,
                                .chunk = BEAT_MAX};
    if (plan->placement->locals == 1)
        add_copy(plan, parts[0], own);
    else
        in_beats(plan, &exchange, longest_of(plan, parts), put_own, take_parts);
}

/* Its readers have nothing to do until a chunk comes, so each is a beat by itself, and short. */
void host_broadcast(struct plan *plan, int writer, struct block dest, struct block own)
{
    const struct placement *placement = plan->placement;
    size_t chunk = min_u64(max_u64(dest.size / 8 / CHUNK_MIN, 1) * CHUNK_MIN, BEAT_MAX);
    for (size_t at = 0; at < dest.size && placement->locals > 1; at += chunk) {
        struct block part = block_part(placement->local == writer ? own : dest, at, chunk);
        struct spot spot = {plan->beats, 0, part.size};
        if (placement->local == writer)
            add_put(plan, spot, part, 0, placement->locals);
        else
            add_take(plan, spot, part, writer, NULL);
        end_beats(plan, 1);
    }
    if (placement->local == writer)
        add_copy(plan, dest, own);
}

/* ---- A part for each reader ---- */

/* A writer leaves no room for its own part, so that short ones may share a cache line. */
static ALWAYS_INLINE struct spot spot_for(const struct plan *plan, const struct exchange *exchange,
                                          uint32_t beat, int writer, int reader)
{
    int locals = plan->placement->locals;
    int index = ring_ahead(reader, -exchange->first, locals);
    int skipped = ring_ahead(writer, -exchange->first, locals);
    return (struct spot){beat, (size_t)(index - (index > skipped)) * exchange->chunk,
                         (size_t)(exchange->count - (exchange->count > skipped)) * exchange->chunk};
}

static ALWAYS_INLINE void put_parts(struct plan *plan, const struct exchange *exchange,
                                    uint32_t beat, size_t at)
{
    for_each_neighbour(reader, plan->placement)
    {
        struct block chunk = block_part(exchange->out[reader], at, exchange->chunk);
        if (chunk.size > 0)
            add_put(plan, spot_for(plan, exchange, beat, plan->placement->local, reader), chunk,
                    reader, 1);
    }
}

static void take_and_reduce(struct plan *plan, const struct exchange *exchange, uint32_t beat,
                            size_t at)
{
    int local = plan->placement->local;
    struct block sum = block_part(exchange->out[local], at, exchange->chunk);
    struct block out = block_part(exchange->own, at, sum.size);
    if (sum.size == 0)
        return;
    for_each_neighbour(writer, plan->placement)
    {
        add_take(plan, spot_for(plan, exchange, beat, writer, local), out, writer, address_of(sum));
        sum = out;
    }
}

static ALWAYS_INLINE void take_blocks(struct plan *plan, const struct exchange *exchange,
                                      uint32_t beat, size_t at)
{
    int local = plan->placement->local;
    add_copy(plan, block_part(exchange->in[local], at, exchange->chunk),
             block_part(exchange->out[local], at, exchange->chunk));
    for_each_neighbour(writer, plan->placement)
        add_take(plan, spot_for(plan, exchange, beat, writer, local),
                 block_part(exchange->in[writer], at, exchange->chunk), writer, NULL);
}

/* Whole units, and whole cache lines where there is room. */
static size_t chunk_for(size_t longest, int parts, size_t unit)
{
    if (longest * (size_t)parts <= BEAT_MAX)
        return longest;
    size_t room = BEAT_MAX / (size_t)parts;
    size_t grain = room >= CACHE_LINE * unit ? CACHE_LINE * unit : unit;
    return room / grain * grain;
}

void host_reduce_scatter(struct plan *plan, const struct block *parts, int first, int count,
                         struct block out)
{
    size_t longest = longest_of(plan, parts);
    struct exchange exchange = {.out = parts,
                                .own = out,
                                .first = first,
                                .count = count,
                                .chunk = chunk_for(longest, count, plan->call->reduction.unit)};
    if (plan->placement->locals == 1)
        add_copy(plan, out, parts[0]);
    else
        in_beats(plan, &exchange, longest, put_parts, take_and_reduce);
}

void host_alltoall(struct plan *plan, const struct block *sources, const struct block *dests)
{
    int locals = plan->placement->locals;
    size_t size = dests[0].size;
    struct exchange exchange = {
        .out = sources, .in = dests, .count = locals, .chunk = chunk_for(size, locals - 1, 1)};
    if (locals == 1)
        add_copy(plan, dests[0], sources[0]);
    else
        in_beats(plan, &exchange, size, put_parts, take_blocks);
}

/* ---- Trees ---- */

struct block host_fan_in(struct plan *plan, int top, struct block own, struct block work)
{
    int locals = plan->placement->locals;
    if (locals == 1)
        return own;
    int position = ring_ahead(plan->placement->local, -top, locals);
    struct spot spot = {plan->beats, 0, own.size};
    for_each_child(child, position, locals, FAN_MAX)
    {
        add_take(plan, spot, work, ring_ahead(top, child, locals), address_of(own));
        own = work;
    }
    if (position > 0)
        add_put(plan, spot, own, ring_ahead(top, tree_parent(position, locals, FAN_MAX), locals),
                1);
    end_beats(plan, 1);
    return own;
}
