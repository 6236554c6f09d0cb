/* What all of a simulation shares: the clock, the timers, chance, memory and the verdict. */
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct timer {
    uint64_t due;
    size_t slot; /* in the heap, or 0 while it is not set */
    void (*fire)(struct timer *);
};

struct world {
    uint64_t seed, random, now, steps;
    bool tracing;
    const char *actor; /* names the process that is running */
    bool encrypts;
    bool paths_harmed; /* so a warning of a failed path has a cause */
    bool may_fail;     /* something has closed or been lost, so an error has a cause */
    unsigned warnings;
    uint64_t blocks;   /* of the engine's code, since the running process began to run */
    struct heap *heap; /* that of the running process */
};

extern struct world world;

void world_start(uint64_t seed);

/* Fires the next timer. False if none is due by `limit`. */
bool world_step(uint64_t limit);
void world_run_for(uint64_t duration);

/* Fails unless every timer has run out within `patience`. */
void world_settle(uint64_t patience);

void timer_set(struct timer *timer, uint64_t due); /* NEVER clears it */
void timer_hasten(struct timer *timer, uint64_t due);

uint64_t random_below(uint64_t limit);
void random_fill(void *bytes, size_t size);

/* Each order of magnitude is as likely as the next. */
uint64_t random_scale(uint64_t low, uint64_t high);

static inline bool one_in(uint64_t odds)
{
    return odds > 0 && random_below(odds) == 0;
}

void print_trace(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);

#define trace(...) (unlikely(world.tracing) ? print_trace(__VA_ARGS__) : (void)0)
#define require(condition, ...) (likely(condition) ? (void)0 : fail(__VA_ARGS__))

/* ---- memory.c ---- */

/* What one process's engine has allocated. */
struct heap {
    struct list blocks;
    size_t bytes, peak;
    unsigned fails_in; /* counts down to the allocation that fails */
    bool has_failed;
};

void heap_clear(struct heap *heap);

/* The simulator's own memory, which is not counted and never runs out. */
void *own_alloc(size_t size);
void *own_resize(void *memory, size_t size);
void own_free(void *memory);

/* Zeroed, and kept until the next world starts, so that stale pointers can be examined. */
void *world_alloc(size_t size);
void world_free_all(void);
