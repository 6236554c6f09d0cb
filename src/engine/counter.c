#include "engine/counter.h"

#include "engine/worker.h"

#include <errno.h>
#include <stdlib.h>

static bool precedes(const struct trigger *a, const struct trigger *b)
{
    return a->threshold != b->threshold ? a->threshold < b->threshold : a->order < b->order;
}

static void put(struct trigger_heap *heap, size_t place, struct trigger *trigger)
{
    heap->triggers[place] = trigger;
    trigger->place = place;
}

/* Moves the hole at `place` up or down to where `trigger` belongs. */
static void settle(struct trigger_heap *heap, size_t place, struct trigger *trigger)
{
    for (; place > 0 && precedes(trigger, heap->triggers[(place - 1) / 2]); place = (place - 1) / 2)
        put(heap, place, heap->triggers[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
        if (child + 1 < heap->count && precedes(heap->triggers[child + 1], heap->triggers[child]))
            child++;
        if (!precedes(heap->triggers[child], trigger))
            break;
        put(heap, place, heap->triggers[child]);
    }
    put(heap, place, trigger);
}

static void leave_heap(struct counter *counter, struct trigger *trigger)
{
    struct trigger_heap *heap = &counter->waiting[trigger->counts_failures];
    struct trigger *last = heap->triggers[--heap->count];
    if (last != trigger)
        settle(heap, trigger->place, last);
    trigger->counter = NULL;
}

static struct trigger *first_reached(const struct trigger_heap *heap, uint64_t count)
{
    return heap->count > 0 && heap->triggers[0]->threshold <= count ? heap->triggers[0] : NULL;
}

static NOINLINE void release_reached(struct counter *counter)
{
    for (;;) {
        struct trigger *next = first_reached(&counter->waiting[false], counter->successes);
        struct trigger *other =
            first_reached(&counter->waiting[true], counter->successes + counter->failures);
        if (!next || (other && precedes(other, next)))
            next = other;
        if (!next)
            return;
        leave_heap(counter, next);
        list_append(&counter->worker->ready_triggers, &next->link);
    }
}

void counter_init(struct counter *counter, struct worker *worker)
{
    *counter = (struct counter){.worker = worker};
}

void counter_destroy(struct counter *counter)
{
    free(counter->waiting[false].triggers);
    free(counter->waiting[true].triggers);
}

void counter_set(struct counter *counter, uint64_t successes, uint64_t failures)
{
    worker_assert_locked(counter->worker);
    counter->successes = successes;
    counter->failures = failures;
    if (unlikely(counter->waiting[false].count + counter->waiting[true].count > 0))
        release_reached(counter);
}

void counter_add(struct counter *counter, uint64_t successes, uint64_t failures)
{
    counter_set(counter, counter->successes + successes, counter->failures + failures);
}

int trigger_arm(struct trigger *trigger, struct counter *counter)
{
    worker_assert_locked(counter->worker);
    struct trigger_heap *heap = &counter->waiting[trigger->counts_failures];
    if (heap->count == heap->capacity) {
        size_t capacity = 2 * heap->capacity + 8;
        struct trigger **grown = realloc(heap->triggers, capacity * sizeof(struct trigger *));
        if (!grown)
            return -ENOMEM;
        heap->triggers = grown;
        heap->capacity = capacity;
    }
    trigger->counter = counter;
    trigger->order = counter->armed++;
    settle(heap, heap->count++, trigger);
    release_reached(counter);
    return 0;
}

void trigger_cancel(struct trigger *trigger)
{
    if (trigger->counter)
        leave_heap(trigger->counter, trigger);
    else
        list_remove(&trigger->link);
}

void worker_run_triggers(struct worker *worker)
{
    worker_assert_locked(worker);
    if (worker->is_firing)
        return;
    worker->is_firing = true;
    /* A chain that feeds itself must not keep the lock for ever. */
    for (size_t i = 0; i < tuning.items_per_turn && worker_has_triggers(worker); i++) {
        struct trigger *trigger = list_first(&worker->ready_triggers, struct trigger, link);
        list_remove(&trigger->link);
        trigger->fire(trigger);
    }
    worker->is_firing = false;
}
