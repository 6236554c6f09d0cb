/* Counters, and the triggers that wait on them. Under the worker's lock. */
#pragma once

#include "base/list.h"

struct worker;
struct trigger;

/* A heap, by threshold and then by order of arming. */
struct trigger_heap {
    struct trigger **triggers;
    size_t count, capacity;
};

struct counter {
    uint64_t successes, failures;
    struct worker *worker;
    struct trigger_heap waiting[2]; /* by `counts_failures` */
    uint64_t armed;                 /* how many triggers ever were */
};

struct trigger {
    uint64_t threshold;
    bool counts_failures; /* towards the threshold, as well as successes */
    /* Runs once, from progress or worker_run_triggers(), and never inside a change to a counter.
     * It owns the trigger, and may start operations. */
    void (*fire)(struct trigger *trigger);

    /* The engine's own. */
    struct counter *counter; /* null once it is ready to fire */
    size_t place;
    uint64_t order;
    struct list link;
};

void counter_init(struct counter *counter, struct worker *worker);

/* No trigger may be waiting. */
void counter_destroy(struct counter *counter);

/* Either may be called from an operation's callback. */
void counter_add(struct counter *counter, uint64_t successes, uint64_t failures);
void counter_set(struct counter *counter, uint64_t successes, uint64_t failures);

/* Returns 0 or -ENOMEM. One whose threshold has been reached is ready at once. */
int trigger_arm(struct trigger *trigger, struct counter *counter);

/* For one that has been armed and has not fired. */
void trigger_cancel(struct trigger *trigger);

/* Fires what is ready, so that it need not wait for the next poll. Not from a callback. */
void worker_run_triggers(struct worker *worker);
