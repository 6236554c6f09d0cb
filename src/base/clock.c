#include "base/clock.h"

#include <poll.h>

static uint64_t system_now(const struct clock *clock)
{
    (void)clock;
    return clock_now();
}

/* Not libc's call, which is a cancellation point: the caller may hold a lock. */
static void system_sleep(const struct clock *clock, uint64_t deadline, int fd)
{
    (void)clock;
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    for (uint64_t now; (now = clock_now()) < deadline;) {
        struct timespec left = timespec_of(min_u64(deadline - now, INT32_MAX * SEC));
        syscall(SYS_ppoll, &watched, 1, &left, NULL, 0);
        if (fd >= 0)
            return;
    }
}

const struct clock system_clock = {system_now, system_sleep};
