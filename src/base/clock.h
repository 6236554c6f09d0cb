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

static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

/* Since 1970: only for what people read, because it may jump. */
static inline uint64_t clock_wall(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SEC), (long)(nanoseconds % SEC)};
}

/* Unlike libc's call, it is no cancellation point, so the caller may hold a lock. */
static inline void clock_sleep_until(uint64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    while (clock_now() < deadline)
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* The time left, rounded up, as poll() takes it. */
static inline int milliseconds_until(uint64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    uint64_t now = clock_now();
    return deadline <= now ? 0 : (int)min_u64(divide_up(deadline - now, MSEC), INT32_MAX);
}
