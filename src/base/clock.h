/* Monotonic time in nanoseconds. */
#pragma once

#include "base/compiler.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define USEC UINT64_C(1000)
#define MSEC UINT64_C(1000000)
#define SEC UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Since 1970: only for what people read, because it may jump. */
static inline uint64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SEC), (long)(nanoseconds % SEC)};
}

/* Time as a worker sees it. A simulator passes in its own. */
struct clock {
    uint64_t (*now)(const struct clock *clock);
    /* Returns at `deadline`. Unless `fd` is negative, also once that is readable, or by chance. */
    void (*sleep)(const struct clock *clock, uint64_t deadline, int fd);
};

/* That of clock_now(). */
extern const struct clock system_clock;

/* The time left, rounded up, as poll() takes it. */
static inline int milliseconds_until(uint64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    uint64_t now = clock_now();
    return deadline <= now ? 0 : (int)min_u64(divide_up(deadline - now, MSEC), INT32_MAX);
}
