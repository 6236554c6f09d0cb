#include "transport/shm/tuner.h"

#include "base/clock.h"

enum {
    FIRST_TRIALS = 3 * METHODS, /* the very first also pay for page faults */
    PROBE_GAP_MIN = 16,
    PROBE_GAP_MAX = 512,
    PROBE_COST_PARTS = 100, /* trying a slower way may cost one part in so many */
    TRIAL_BYTES_MAX = 64 * MIB,
};

/* Streaming leaves the receiver to fetch its data from memory, which no transfer's time shows. */
static double merit(const struct size_class *size_class, enum method method, bool may_attach)
{
    if (method == METHOD_ATTACH && !may_attach)
        return -1;
    return size_class->rate[method] * (method == METHOD_STREAMING ? 0.9 : 1);
}

static enum method pick(struct size_class *size_class, bool may_attach)
{
    unsigned trial = size_class->trials++;
    enum method best = METHOD_PIPELINE;
    for (enum method method = 0; method < METHODS; method++)
        if (merit(size_class, method, may_attach) > merit(size_class, best, may_attach))
            best = method;
    enum method methods = may_attach ? METHODS : METHOD_ATTACH;
    if (trial < FIRST_TRIALS)
        return trial % methods;
    for (enum method rival = 0; rival < methods; rival++) {
        double gap = trial - size_class->last_tried[rival];
        double loss = size_class->rate[best] - size_class->rate[rival];
        if (rival != best && gap >= PROBE_GAP_MIN &&
            (gap * size_class->rate[rival] >= PROBE_COST_PARTS * loss || gap >= PROBE_GAP_MAX))
            return rival;
    }
    return best;
}

enum method tuner_choose(struct tuner *tuner, struct trial *trial, size_t size, bool may_attach)
{
    if (!trial->size_class) {
        struct size_class *size_class =
            &tuner->classes[(size >= 256 * (size_t)KIB) + (size >= 2 * (size_t)MIB) +
                            (size >= 16 * (size_t)MIB)];
        *trial = (struct trial){size_class, pick(size_class, may_attach), clock_now(), 0};
        size_class->last_tried[trial->method] = size_class->trials;
    }
    return trial->method == METHOD_ATTACH && !may_attach ? METHOD_PIPELINE : trial->method;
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
    trial->size_class = NULL;
}
