#include "transport/shm/tuner.h"

#include "base/clock.h"

enum {
    FIRST_TRIALS = 3 * METHODS, /* the very first also pay for page faults */
    PROBE_CLOSE_RIVAL = 24,
    PROBE_FAR_RIVAL = 192,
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
    if (trial < FIRST_TRIALS)
        return may_attach ? trial % METHODS : trial % METHOD_ATTACH;
    if (trial < size_class->next_probe)
        return best;

    enum method rival = (best + 1 + size_class->probes++ % (METHODS - 1)) % METHODS;
    bool is_close = size_class->rate[rival] > 0.7 * size_class->rate[best];
    size_class->next_probe = trial + (is_close ? PROBE_CLOSE_RIVAL : PROBE_FAR_RIVAL);
    return rival == METHOD_ATTACH && !may_attach ? best : rival;
}

enum method tuner_choose(struct tuner *tuner, struct trial *trial, size_t size, bool may_attach)
{
    if (!trial->size_class) {
        struct size_class *size_class =
            &tuner->classes[(size >= 2 * (size_t)MIB) + (size >= 16 * (size_t)MIB)];
        *trial = (struct trial){size_class, pick(size_class, may_attach), clock_now(), 0};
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
