#include "coll/plan/steps.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_AT_FIRST = 32, SLICE_MIN = 512 };

ALWAYS_INLINE size_t call_size(const struct coll_call *call, const struct placement *placement)
{
    if (call->kind == COLL_REDUCE_SCATTER)
        return call->source.by_rank ? 0 : call->source.block.size;
    if (call->is_varying)
        return 0;
    bool is_root = placement->me == call->root;
    bool is_source = call->kind == COLL_REDUCE || call->kind == COLL_EXSCAN ||
                     (call->kind == COLL_GATHER && !is_root) ||
                     (call->kind == COLL_SCATTER && is_root);
    return is_source ? call->source.block.size : call->dest.block.size;
}

ALWAYS_INLINE bool call_has_beats(const struct coll_call *call)
{
    return call->kind != COLL_GATHER && call->kind != COLL_SCATTER &&
           !(call->kind == COLL_ALLTOALL && call->is_varying);
}

ALWAYS_INLINE void plan_begin(struct plan *plan, const struct coll_call *call,
                              const struct placements *placements)
{
    plan->call = call;
    plan->placements = placements;
    plan->placement = &placements->by_host;
    plan->round = plan->count = plan->beats = 0;
    plan->agreed_size = call_size(call, plan->placement);
    plan->is_out_of_memory = false;
}

bool plan_next_round(struct plan *plan)
{
    static algorithm *const algorithms[] = {
        [COLL_BARRIER] = plan_barrier,
        [COLL_BROADCAST] = plan_broadcast,
        [COLL_REDUCE] = plan_reduce,
        [COLL_ALLREDUCE] = plan_allreduce,
        [COLL_REDUCE_SCATTER] = plan_reduce_scatter,
        [COLL_SCAN] = plan_scan,
        [COLL_EXSCAN] = plan_scan,
        [COLL_GATHER] = plan_gather_or_scatter,
        [COLL_SCATTER] = plan_gather_or_scatter,
        [COLL_ALLGATHER] = plan_allgather,
        [COLL_ALLTOALL] = plan_alltoall,
    };
    plan->count = 0;
    bool has_more = algorithms[plan->call->kind](plan);
    plan->round++;
    return has_more;
}

/* Through the first rank, so that the others need no session with each other. */
void plan_census(struct plan *plan, void *table, size_t entry_size)
{
    const struct placement *placement = plan->placement;
    struct block whole = block_at(table, entry_size * (size_t)placement->locals);
    struct block *parts = host_table(plan);
    plan->count = 0;
    if (!parts)
        return;
    for (int local = 0; local < placement->locals; local++)
        parts[local] = even_part(whole, local, placement->locals, entry_size);
    host_share(plan, parts, parts[placement->local], 0);
    add_wait(plan);
    host_broadcast(plan, 0, whole, whole);
}

/* ---- Memory ---- */

bool memory_reserve(struct memory *memory, size_t size)
{
    if (likely(size <= memory->size && memory->bytes))
        return true;
    free(memory->bytes);
    memory->bytes = aligned_alloc(CACHE_LINE, round_up(max_u64(size, 1), CACHE_LINE));
    memory->size = memory->bytes ? size : 0;
    return memory->bytes != NULL;
}

struct block scratch(struct plan *plan, enum scratch which, size_t size)
{
    if (!memory_reserve(&plan->scratch[which], size))
        plan->is_out_of_memory = true;
    plan->largest = max_u64(plan->largest, size);
    return block_at(plan->scratch[which].bytes, size);
}

struct block *host_table(struct plan *plan)
{
    size_t size = 2 * (size_t)plan->placement->locals * sizeof(struct block);
    void *table = address_of(scratch(plan, SCRATCH_TABLE, size));
    return table ? memset(table, 0, size) : NULL;
}

COLD bool plan_grow(struct plan *plan)
{
    size_t capacity = max_u64(2 * plan->capacity, STEPS_AT_FIRST);
    struct step *steps = reallocarray(plan->steps, capacity, sizeof *steps);
    if (!steps) {
        plan->is_out_of_memory = true;
        return false;
    }
    plan->steps = steps;
    plan->capacity = capacity;
    plan->largest = max_u64(plan->largest, capacity * sizeof *steps);
    return true;
}

void plan_trim(struct plan *plan, size_t kept)
{
    plan->largest = 0;
    for (struct memory *memory = plan->scratch; memory < plan->scratch + SCRATCH_COUNT; memory++) {
        if (unlikely(memory->size >= kept)) {
            free(memory->bytes);
            *memory = (struct memory){0};
        }
    }
    if (unlikely(plan->capacity * sizeof *plan->steps >= kept)) {
        free(plan->steps);
        plan->steps = NULL;
        plan->capacity = 0;
    }
}

/* ---- Shapes ---- */

/* The time is least where segment^2 = size * LATENCY_BYTES / stages. */
size_t segment_size(size_t size, size_t stages, size_t unit)
{
    size_t segment = LATENCY_BYTES;
    while (segment < ROUND_MAX && segment / LATENCY_BYTES * segment * stages < size)
        segment *= 2;
    return max_u64(segment / unit, 1) * unit;
}

struct slices slices_for(const struct placement *placement, size_t size, int root)
{
    size_t worthwhile = size / (placement->hosts > 1 ? LATENCY_BYTES : SLICE_MIN);
    return (struct slices){(int)min_u64(max_u64(worthwhile, 1), placement->fewest),
                           placement->hosts_by_rank[root], placement->locals_by_rank[root]};
}
