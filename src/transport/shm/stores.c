#include "transport/shm/stores.h"

#include "base/barrier.h"
#include "base/clock.h"
#include "base/copy.h"
#include "base/tuning.h"

enum {
    RUN = 8, /* copies of each kind in a trial, of which the later half are timed */
    HALF_TRIALS = 8,
    PERIOD_MIN = 64,
    PERIOD_CACHED = 512,
    PERIOD_STREAMING = 2048, /* longer, as trying the cache costs more */
    GATHERED_MAX = 8 * KIB,
    PREFETCHED_MIN = 256 * KIB, /* a shorter buffer is likely to be in the cache */
    FIXED_COST = 6 * KIB,       /* the bytes that take as long as starting and draining a copy */
};

static bool is_streaming_better(const struct stores *stores)
{
    return stores->least_cost[false] >
           (double)tuning.streaming_handicap / 100 * stores->least_cost[true];
}

/* What streaming costs does not depend on where the receiver runs, so it is seldom timed again. */
static bool can_skip_streaming(struct stores *stores)
{
    return !stores->are_streaming && stores->period == PERIOD_CACHED &&
           !is_streaming_better(stores) && ++stores->half_trials % HALF_TRIALS != 0;
}

static void end_trial(struct stores *stores)
{
    stores->are_streaming = is_streaming_better(stores);
    stores->period = (unsigned)min_u64(max_u64(2 * (uint64_t)stores->period, PERIOD_MIN),
                                       stores->are_streaming ? PERIOD_STREAMING : PERIOD_CACHED);
    stores->until_trial = stores->period;
    stores->trial_step = 0;
}

/* Interruptions only ever slow a copy, so the quickest of a run counts. */
static NOINLINE void copy_on_trial(struct stores *stores, void *to, const void *from, size_t size,
                                   unsigned flags)
{
    unsigned step = stores->trial_step++;
    bool streaming = stores->are_streaming != (step >= RUN);
    uint64_t start = clock_now();
    copy_vector(to, from, size, flags | (streaming ? COPY_STREAMING : 0));
    barrier_full(); /* the stores are slow to drain, not to issue */
    double cost = (double)(clock_now() - start) / (double)(size + FIXED_COST);
    if (step % RUN <= RUN / 2 || cost < stores->least_cost[streaming])
        stores->least_cost[streaming] = cost;
    if (stores->trial_step == 2 * RUN || (stores->trial_step == RUN && can_skip_streaming(stores)))
        end_trial(stores);
}

static void copy_run(struct stores *stores, void *to, const void *from, size_t size, unsigned flags)
{
    if (unlikely(stores->until_trial == 0)) {
        copy_on_trial(stores, to, from, size, flags);
        return;
    }
    stores->until_trial--;
    copy_vector(to, from, size, flags | (stores->are_streaming ? COPY_STREAMING : 0));
}

/* Only one run of bytes can be streamed or timed, so a scattered buffer is first gathered. */
static NOINLINE void copy_gathered(struct stores *stores, char *to, const struct buffer *from,
                                   size_t offset, size_t size)
{
    _Alignas(CACHE_LINE) char gathered[GATHERED_MAX];
    /* In even steps, as a short last one would spoil a trial. */
    size_t step = round_up(divide_up(size, divide_up(size, sizeof gathered)), CACHE_LINE);
    for (size_t at = 0; at < size; at += step) {
        size_t part = min_u64(size - at, step);
        buffer_read(from, offset + at, gathered, part);
        copy_run(stores, to + at, gathered, part, 0);
    }
}

void stores_copy(struct stores *stores, void *to, const struct buffer *from, size_t offset,
                 size_t size)
{
    if (likely(from->count == 1)) {
        copy_run(stores, to, (const char *)from->pieces[0].iov_base + offset, size,
                 from->size >= PREFETCHED_MIN ? COPY_PREFETCHING : 0);
    } else if (stores_go_to_cache(stores)) {
        stores->until_trial--;
        buffer_read(from, offset, to, size);
    } else {
        copy_gathered(stores, to, from, offset, size);
    }
}
