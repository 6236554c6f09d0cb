#include "provider/wait.h"

#include "base/clock.h"
#include "base/fd.h"

#include <poll.h>
#include <sys/eventfd.h>

#define SPIN_TIME (50 * USEC)
#define UNAIDED_NAP MSEC
#define LONGEST_NAP (3600 * SEC)

int wait_open(struct wait *wait, enum fi_wait_obj kind)
{
    *wait = (struct wait){.fd = -1};
    if (kind == FI_WAIT_NONE)
        return 0;
    if (kind != FI_WAIT_UNSPEC)
        return -FI_ENOSYS;
    int fd = fd_track(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0) {
        log_error("cannot create a wait object: %s", error_text(-fd));
        return fd;
    }
    wait->fd = fd;
    return 0;
}

void wait_close(struct wait *wait)
{
    fd_close(wait->fd);
}

uint64_t wait_deadline(int timeout)
{
    return timeout < 0 ? NEVER : clock_now() + (uint64_t)timeout * MSEC;
}

COLD void wait_ring(struct wait *wait)
{
    if (!wait->rung)
        eventfd_write(wait->fd, 1);
    wait->rung = true;
}

int wait_signal(struct wait *wait)
{
    if (wait->fd < 0)
        return -FI_EINVAL;
    atomic_fetch_add(&wait->signals, 1);
    eventfd_write(wait->fd, 1);
    return 0;
}

/* Returns 0 when woken or out of time. */
static int sleep_for(struct wait *wait, struct worker *worker, uint64_t time)
{
    struct pollfd watch = {.fd = wait->fd, .events = POLLIN};
    struct timespec limit = {(time_t)(time / SEC), (long)(time % SEC)};
    wait->sleepers++;
    worker_unlock(worker);
    int result = ppoll(&watch, 1, &limit, NULL) < 0 ? -errno : 0;
    worker_lock(worker);

    wait->rung |= watch.revents != 0;
    if (--wait->sleepers == 0 && wait->rung) {
        eventfd_t count;
        eventfd_read(wait->fd, &count);
        wait->rung = false;
    }
    return result;
}

static void let_others_in(struct worker *worker, bool idle)
{
    worker_unlock(worker);
    if (idle)
        worker_relax(worker);
    worker_lock(worker);
}

static bool was_signalled(struct wait *wait, unsigned since)
{
    wait->signals_seen = atomic_load(&wait->signals);
    return wait->signals_seen != since;
}

int wait_until(struct wait *wait, struct worker *worker, bool (*ready)(const void *subject),
               const void *subject, uint64_t deadline)
{
    if (wait->fd < 0)
        return -FI_EINVAL;
    unsigned signals = wait->signals_seen;
    uint64_t spin_end = clock_now() + SPIN_TIME;
    while (!ready(subject)) {
        bool worked = worker_progress(worker);
        if (ready(subject))
            break;
        if (was_signalled(wait, signals))
            return -FI_EINTR;
        uint64_t now = clock_now();
        if (now >= deadline)
            return -FI_ETIMEDOUT;
        if (worked || now < spin_end || wait->rung) {
            let_others_in(worker, !worked);
            continue;
        }
        /* With no helper to make progress, this thread must come back and make it. */
        uint64_t nap = worker_hand_over(worker) < 0 ? UNAIDED_NAP : LONGEST_NAP;
        int error = ready(subject) ? 0 : sleep_for(wait, worker, min_u64(deadline - now, nap));
        if (error && !ready(subject))
            return error;
    }
    return 0;
}
