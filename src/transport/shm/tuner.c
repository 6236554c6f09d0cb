#include "transport/shm/tuner.h"

#include "base/clock.h"
#include "base/tuning.h"

enum {
    PROBE_GAP_MIN = 24,
    PROBE_GAP_MAX = 512,
    PROBE_LENGTH = 3, /* trials in a row, since the first finds its memory cold */
    FIRST_TRIALS = PROBE_LENGTH * METHODS,
    TRIAL_BYTES_MAX = 64 * MIB,
};

void tuner_init(struct tuner *tuner, double cma_worth)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        tuner->classes[i] = (struct size_class){.cma_worth = cma_worth};
}

static bool is_allowed(enum method method, bool may_stream, bool may_use_cma)
{
    if (method == METHOD_STREAMING)
        return may_stream;
    return method != METHOD_CMA || may_use_cma;
}

/* What no transfer's time shows: streaming leaves the receiver to fetch its data from memory, and
 * CMA leaves each buffer in the other core's cache, for its owner to take back. */
static double merit(const struct size_class *size_class, enum method method)
{
    const double worth[METHODS] = {
        [METHOD_PIPELINE] = 1, [METHOD_STREAMING] = 0.95, [METHOD_CMA] = size_class->cma_worth};
    return size_class->rate[method] * worth[method];
}

/* The longest gap grows with experience, since the first trials met page faults. */
static bool is_due_a_trial(const struct size_class *size_class, enum method rival, enum method best)
{
    uint64_t last = size_class->last_tried[rival];
    uint64_t gap = size_class->trials - last;
    double loss = merit(size_class, best) - merit(size_class, rival);
    return gap >= PROBE_GAP_MIN && (gap >= min_u64(last, PROBE_GAP_MAX) ||
                                    (double)gap * merit(size_class, rival) >=
                                        (double)tuning.probe_cost_divisor * PROBE_LENGTH * loss);
}

static enum method pick(struct size_class *size_class, bool may_stream, bool may_use_cma)
{
    uint64_t trial = size_class->trials++;
    if (trial < FIRST_TRIALS && is_allowed(trial / PROBE_LENGTH, may_stream, may_use_cma))
        return trial / PROBE_LENGTH;
    if (trial < size_class->probe_end && is_allowed(size_class->probed, may_stream, may_use_cma))
        return size_class->probed;
    enum method best = METHOD_PIPELINE;
    for (enum method method = 0; method < METHODS; method++)
        if (is_allowed(method, may_stream, may_use_cma) &&
            merit(size_class, method) > merit(size_class, best))
            best = method;
    for (enum method rival = 0; rival < METHODS; rival++) {
        if (rival != best && is_allowed(rival, may_stream, may_use_cma) &&
            is_due_a_trial(size_class, rival, best)) {
            size_class->probed = rival;
            size_class->probe_end = trial + PROBE_LENGTH;
            return rival;
        }
    }
    return best;
}

enum method tuner_choose(struct tuner *tuner, struct trial *trial, size_t size, bool may_use_cma)
{
    if (!trial->size_class) {
        struct size_class *size_class =
            &tuner->classes[(size >= 256 * (size_t)KIB) + (size >= 2 * (size_t)MIB) +
                            (size >= 16 * (size_t)MIB)];
        /* More transfers are likely to join this one if they have kept doing so. */
        bool may_stream = size >= tuning.streaming_min || size_class->long_trials > 1;
        *trial =
            (struct trial){size_class, pick(size_class, may_stream, may_use_cma), clock_now(), 0};
        size_class->last_tried[trial->method] = size_class->trials;
    }
    return trial->method == METHOD_CMA && !may_use_cma ? METHOD_PIPELINE : trial->method;
}

void tuner_record(struct trial *trial, size_t size, enum method method, bool was_last)
{
    if (!trial->size_class)
        return;
    trial->bytes += method == trial->method ? size : 0;
    if (!was_last && trial->bytes < TRIAL_BYTES_MAX)
        return;
    /* Interruptions only ever slow a transfer, so a fast one is believed at once. */
    double *rate = &trial->size_class->rate[trial->method];
    double sample = (double)trial->bytes / (double)(clock_now() - trial->started + 1);
    if (trial->bytes > 0)
        *rate = sample > *rate ? sample : (3 * *rate + sample) / 4;
    uint64_t *long_trials = &trial->size_class->long_trials;
    *long_trials = trial->bytes >= tuning.streaming_min ? *long_trials + 1 : 0;
    trial->size_class = NULL;
}
