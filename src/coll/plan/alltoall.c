#include "coll/plan/steps.h"

enum {
    PEERS_AT_ONCE = 256,
    BOARD_BLOCK_MAX = 32 * KIB, /* a longer one is better sent, which may copy it only once */
    MERGED_BLOCK_MAX = 2 * KIB, /* copying a longer one four times costs more than a message */
    BRUCK_BLOCK_MAX = 256,
};

/* In place, the source is a copy of `dest`, with its blocks in a row. */
static struct operand copy_dest(struct plan *plan)
{
    const struct operand *dest = &plan->call->dest;
    size_t ranks = (size_t)plan->placement->size, total = 0;
    for (size_t rank = 0; rank < ranks; rank++)
        total += block_of(dest, (int)rank).size;
    size_t table_size = ranks * sizeof(struct block);
    struct block memory = scratch(plan, SCRATCH_RESULT, table_size + total);
    struct block *blocks = (struct block *)address_of(memory);
    if (!blocks)
        return *dest;
    for (size_t rank = 0, at = table_size; plan->round == 0 && rank < ranks;
         at += blocks[rank++].size) {
        blocks[rank] = block_part(memory, at, block_of(dest, (int)rank).size);
        add_copy(plan, blocks[rank], block_of(dest, (int)rank));
    }
    return (struct operand){.by_rank = blocks};
}

/* Each rank starts with the next, so that none is stormed. */
static bool direct_round(struct plan *plan, const struct operand *source)
{
    const struct operand *dest = &plan->call->dest;
    int me = plan->placement->me, size = plan->placement->size;
    int first = 1 + (int)plan->round * PEERS_AT_ONCE,
        end = (int)min_u64(first + PEERS_AT_ONCE, size);
    plan->agreed_size = 0;
    for (int distance = first; distance < end; distance++) {
        int from = ring_ahead(me, -distance, size);
        if (block_of(dest, from).size > 0)
            add_receive(plan, from, block_of(dest, from));
    }
    for (int distance = first; distance < end; distance++) {
        int to = ring_ahead(me, distance, size);
        if (block_of(source, to).size > 0)
            add_send(plan, to, block_of(source, to));
    }
    if (plan->round == 0)
        add_copy(plan, block_of(dest, me), block_of(source, me));
    return end < size;
}

static void inside_host(struct plan *plan, const struct operand *source)
{
    const struct placement *placement = plan->placement;
    struct block *sources = host_table(plan);
    if (!sources)
        return;
    struct block *dests = sources + placement->locals;
    for (int local = 0; local < placement->locals; local++) {
        int rank = rank_at(placement, placement->host, local);
        sources[local] = block_of(source, rank);
        dests[local] = block_of(&plan->call->dest, rank);
    }
    host_alltoall(plan, sources, dests);
}

/* ---- Bruck's algorithm: a block moves ahead by each power of two in its distance ---- */

static bool bruck_round(struct plan *plan, const struct operand *source, size_t each)
{
    int me = plan->placement->me, size = plan->placement->size, bit = 1 << plan->round;
    size_t total = (size_t)size * each, packed = 0;
    struct operand held = {.block = block_part(scratch(plan, SCRATCH_WORK, total), 0, each)};
    struct block parcels = scratch(plan, SCRATCH_INCOMING, 2 * total);
    for (int distance = 0; bit == 1 && distance < size; distance++)
        add_copy(plan, block_of(&held, distance), block_of(source, ring_ahead(me, distance, size)));

    for (int distance = bit; distance < size; distance = (distance + 1) | bit, packed += each)
        add_copy(plan, block_part(parcels, packed, each), block_of(&held, distance));
    add_receive(plan, ring_ahead(me, -bit, size), block_part(parcels, total, packed));
    add_send(plan, ring_ahead(me, bit, size), block_part(parcels, 0, packed));
    add_wait(plan);
    packed = total;
    for (int distance = bit; distance < size; distance = (distance + 1) | bit, packed += each)
        add_copy(plan, block_of(&held, distance), block_part(parcels, packed, each));

    for (int distance = 0; 2 * bit >= size && distance < size; distance++)
        add_copy(plan, block_of(&plan->call->dest, ring_ahead(me, -distance, size)),
                 block_of(&held, distance));
    return 2 * bit < size;
}

/* ---- Merged: a parcel holds all of one host's blocks for a band of another's ranks ---- */

struct merger {
    const struct operand *source;
    size_t each, parcel_room;
    int bands;   /* that every host's ranks are divided into */
    int batch;   /* hosts that one round serves */
    int nearest; /* the distance of the first of them */
    int parcels; /* in this round; they are dealt out to the ranks of a host in turn */
};

/* False if a board is too small for it. */
static bool shape_merger(const struct placement *placement, struct merger *merger)
{
    size_t most = (size_t)placement->most, row = most * merger->each;
    size_t bands = min_u64(divide_up(most * row, LATENCY_BYTES / 2), placement->fewest);
    merger->bands = (int)bands;
    merger->parcel_room = divide_up(most, bands) * row;
    merger->batch = (int)min_u64(BEAT_MAX / row, BEAT_MAX / merger->parcel_room *
                                                     (size_t)placement->fewest / bands);
    return merger->batch > 0;
}

struct parcel {
    int from, to;   /* hosts */
    int first, end; /* the band */
    int handler;    /* here */
    size_t offset;  /* among the handler's parcels */
};

/* `direction` is 1 for one that leaves this host, and -1 for one that arrives. */
static struct parcel parcel_at(const struct plan *plan, const struct merger *merger, int index,
                               int direction)
{
    const struct placement *placement = plan->placement;
    int other = host_ahead(placement, direction * (merger->nearest + index / merger->bands));
    int to = direction > 0 ? other : placement->host, band = index % merger->bands;
    return (struct parcel){.from = direction > 0 ? placement->host : other,
                           .to = to,
                           .first = band * ranks_on(placement, to) / merger->bands,
                           .end = (band + 1) * ranks_on(placement, to) / merger->bands,
                           .handler = index % placement->locals,
                           .offset = (size_t)(index / placement->locals) * merger->parcel_room};
}

static size_t offset_in(const struct plan *plan, const struct merger *merger, struct parcel parcel,
                        int reader, int writer)
{
    int index = (reader - parcel.first) * ranks_on(plan->placement, parcel.from) + writer;
    return parcel.offset + (size_t)index * merger->each;
}

/* Adds the puts of this rank's blocks, or else what it does as a handler. */
static void collect(struct plan *plan, const struct merger *merger, struct block parcels, bool puts)
{
    const struct placement *placement = plan->placement;
    size_t hosts = (size_t)(merger->parcels / merger->bands);
    struct spot spot = {plan->beats, 0, hosts * (size_t)placement->most * merger->each};
    for (int index = 0; index < merger->parcels; index++) {
        struct parcel parcel = parcel_at(plan, merger, index, 1);
        bool is_own = parcel.handler == placement->local;
        for (int reader = parcel.first; reader < parcel.end;
             reader++, spot.offset += merger->each) {
            struct block own = block_of(merger->source, rank_at(placement, parcel.to, reader));
            if (puts && !is_own)
                add_put(plan, spot, own, parcel.handler, 1);
            for (int writer = 0; !puts && is_own && writer < placement->locals; writer++) {
                struct block to = block_part(
                    parcels, offset_in(plan, merger, parcel, reader, writer), merger->each);
                if (writer == placement->local)
                    add_copy(plan, to, own);
                else
                    add_take(plan, spot, to, writer, NULL);
            }
        }
    }
}

/* Adds the puts of a handler, or else what this rank does to get its blocks. */
static void deliver(struct plan *plan, const struct merger *merger, struct block parcels, bool puts)
{
    const struct placement *placement = plan->placement;
    for (int index = 0; index < merger->parcels; index++) {
        struct parcel parcel = parcel_at(plan, merger, index, -1);
        bool is_own = parcel.handler == placement->local;
        for (int reader = parcel.first; reader < parcel.end; reader++) {
            if (puts ? !is_own || reader == placement->local : reader != placement->local)
                continue;
            for (int writer = 0; writer < ranks_on(placement, parcel.from); writer++) {
                struct spot spot = {plan->beats, offset_in(plan, merger, parcel, reader, writer),
                                    parcels.size};
                struct block block = block_part(parcels, spot.offset, merger->each);
                struct block to =
                    block_of(&plan->call->dest, rank_at(placement, parcel.from, writer));
                if (puts)
                    add_put(plan, spot, block, reader, 1);
                else if (is_own)
                    add_copy(plan, to, block);
                else
                    add_take(plan, spot, to, parcel.handler, NULL);
            }
        }
    }
}

static void transfer(struct plan *plan, const struct merger *merger, struct block parcels,
                     int direction)
{
    const struct placement *placement = plan->placement;
    for (int index = placement->local; index < merger->parcels; index += placement->locals) {
        struct parcel parcel = parcel_at(plan, merger, index, direction);
        int other = direction > 0 ? parcel.to : parcel.from;
        size_t size = offset_in(plan, merger, parcel, parcel.end, 0) - parcel.offset;
        (direction > 0 ? add_send : add_receive)(
            plan, rank_at(placement, other, index % ranks_on(placement, other)),
            block_part(parcels, parcel.offset, size));
    }
}

static bool merged_round(struct plan *plan, struct merger *merger)
{
    const struct placement *placement = plan->placement;
    merger->nearest = 1 + (int)plan->round * merger->batch;
    int hosts = (int)min_u64(merger->batch, placement->hosts - merger->nearest);
    merger->parcels = hosts * merger->bands;
    size_t room = divide_up(merger->parcels, placement->locals) * merger->parcel_room;
    struct block out = scratch(plan, SCRATCH_WORK, room),
                 in = scratch(plan, SCRATCH_INCOMING, room);

    transfer(plan, merger, in, -1);
    collect(plan, merger, out, true);
    collect(plan, merger, out, false);
    end_beats(plan, 1);
    transfer(plan, merger, out, 1);
    if (plan->round == 0)
        inside_host(plan, merger->source);
    add_wait(plan);
    deliver(plan, merger, in, true);
    deliver(plan, merger, in, false);
    end_beats(plan, 1);
    return merger->nearest + hosts < placement->hosts;
}

bool plan_alltoall(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    const struct placement *placement = plan->placement;
    struct operand source = unlikely(call->is_in_place) ? copy_dest(plan) : call->source;
    size_t each = call->dest.block.size;
    if (call->is_varying || each == 0 || call->source.block.size != each)
        return direct_round(plan, &source);
    if (placement->hosts == 1 && each <= BOARD_BLOCK_MAX) {
        inside_host(plan, &source);
        return false;
    }
    /* One of Bruck's steps takes about as long as starting four messages. */
    if (each <= BRUCK_BLOCK_MAX &&
        placement->hosts > 4 * circulant_levels(placement->size) * placement->fewest)
        return bruck_round(plan, &source, each);
    struct merger merger = {.source = &source, .each = each};
    if (placement->most > 1 && each <= MERGED_BLOCK_MAX && shape_merger(placement, &merger))
        return merged_round(plan, &merger);
    return direct_round(plan, &source);
}
