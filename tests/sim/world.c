#include "world.h"

#include "base/log.h"
#include "base/map.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TIMERS_MAX = 1 << 17, STEPS_MAX = 20 * 1000 * 1000 };

struct world world;

static struct timer *timers[TIMERS_MAX]; /* a binary heap, from slot 1 */
static size_t timer_count;

void world_start(uint64_t seed)
{
    world_free_all();
    timer_count = 0;
    world = (struct world){
        .seed = seed, .random = hash_u64(seed), .now = 100 * SEC, .tracing = world.tracing};
}

static void place(struct timer *timer, size_t slot)
{
    timers[slot] = timer;
    timer->slot = slot;
}

static void sift(struct timer *timer, size_t slot)
{
    for (; slot > 1 && timers[slot / 2]->due > timer->due; slot /= 2)
        place(timers[slot / 2], slot);
    for (size_t child; (child = 2 * slot) <= timer_count; slot = child) {
        child += child < timer_count && timers[child + 1]->due < timers[child]->due;
        if (timers[child]->due >= timer->due)
            break;
        place(timers[child], slot);
    }
    place(timer, slot);
}

void timer_set(struct timer *timer, uint64_t due)
{
    size_t slot = timer->slot;
    timer->due = max_u64(due, world.now);
    if (due != NEVER) {
        require(timer_count + 1 < TIMERS_MAX, "too many timers");
        sift(timer, slot ? slot : ++timer_count);
    } else if (slot) {
        struct timer *last = timers[timer_count--];
        if (last != timer)
            sift(last, slot);
        timer->slot = 0;
    }
}

void timer_hasten(struct timer *timer, uint64_t due)
{
    if (!timer->slot || due < timer->due)
        timer_set(timer, due);
}

bool world_step(uint64_t limit)
{
    if (timer_count == 0 || timers[1]->due > limit)
        return false;
    struct timer *timer = timers[1];
    require(++world.steps < STEPS_MAX, "something is spinning");
    world.now = max_u64(world.now, timer->due);
    timer_set(timer, NEVER);
    timer->fire(timer);
    return true;
}

void world_run_for(uint64_t duration)
{
    uint64_t limit = world.now + duration;
    while (world_step(limit))
        continue;
    world.now = max_u64(world.now, limit);
}

void world_settle(uint64_t patience)
{
    uint64_t limit = world.now + patience;
    while (world_step(limit))
        continue;
    require(timer_count == 0, "still not quiet after %g s", (double)patience / SEC);
}

uint64_t random_below(uint64_t limit)
{
    return (uint64_t)((unsigned __int128)hash_u64(++world.random) * limit >> 64);
}

void random_fill(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = random_below(UINT64_MAX);
        memcpy((char *)bytes + at, &word, min_u64(sizeof word, size - at));
    }
}

uint64_t random_scale(uint64_t low, uint64_t high)
{
    uint64_t base = low << random_below(64 - __builtin_clzll(high / low));
    return min_u64(base + random_below(base), high);
}

static void print_line(const char *format, va_list arguments)
{
    printf("%11.6f %-4s ", (double)world.now / SEC, world.actor ? world.actor : "");
    vprintf(format, arguments);
    putchar('\n');
}

void print_trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED with seed %" PRIu64 ": ", world.seed);
    print_line(format, arguments);
    va_end(arguments);
    fflush(stdout);
    _exit(1);
}

/* ---- The log ---- */

__typeof__(log_line) __wrap_log_line;

void __wrap_log_line(enum log_level level, const char *format, ...)
{
    if (level > LEVEL_WARN && !world.tracing)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    trace("log: %s", line);
    require(level != LEVEL_ERROR || world.may_fail, "an error without cause: %s", line);
    if (level == LEVEL_WARN) {
        require(world.paths_harmed, "a warning without cause: %s", line);
        world.warnings++;
    }
}
