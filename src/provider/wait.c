#include "provider/wait.h"

#include "base/fd.h"
#include "provider/wait_set.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* ---- Opening and closing ---- */

static int open_own_bell(struct wait *wait, enum fi_wait_obj kind)
{
    int error = bell_open(&wait->own_bell, kind);
    if (error)
        return error;
    if (wait->worker && kind != FI_WAIT_YIELD && (wait->fd = event_fd_open()) < 0) {
        bell_close(&wait->own_bell);
        return wait->fd;
    }
    wait->bell = &wait->own_bell;
    return 0;
}

int wait_open(struct wait *wait, const struct wait_config *config)
{
    *wait = (struct wait){.fd = -1, .worker = config->worker, .is_counter = config->is_counter};
    if (config->kind == FI_WAIT_NONE)
        return 0;
    if (config->kind == FI_WAIT_SET)
        return wait_set_join(config->set, config->fabric, wait);
    return open_own_bell(wait, config->kind);
}

void wait_close(struct wait *wait)
{
    if (wait->set)
        wait_set_leave(wait);
    wait_settle(wait);
    if (wait_may_block(wait))
        bell_close(wait->bell);
    fd_close(wait->fd);
}

int wait_close_owner(struct wait *wait, struct domain *domain, struct fid *owner,
                     int (*retire)(struct fid *owner))
{
    if (worker_is_inherited(domain->worker))
        return 0;
    int error = domain_retire_child(domain, owner, retire);
    if (!error) {
        wait_close(wait);
        free(owner);
    }
    return error;
}

/* ---- Waking ---- */

NOINLINE void wait_ring(struct wait *wait)
{
    wait->was_seen = false;
    if (!wait->raised)
        bell_raise(wait->bell);
    wait->raised = true;
    if (wait->sleepers > 0 && !wait->rung) {
        eventfd_write(wait->fd, 1);
        wait->rung = true;
    }
}

NOINLINE void wait_lower(struct wait *wait)
{
    bell_lower(wait->bell);
    wait->raised = false;
}

bool wait_take_change(struct wait *wait)
{
    if (!wait->is_counter || !wait->raised)
        return false;
    wait_lower(wait);
    return !wait->was_seen || !pthread_equal(wait->seen_by, pthread_self());
}

int wait_signal(struct wait *wait)
{
    if (!wait->bell)
        return -FI_EINVAL;
    bell_poke(wait->bell);
    atomic_fetch_add(&wait->signals, 1);
    if (wait->fd >= 0)
        eventfd_write(wait->fd, 1);
    return 0;
}

/* ---- Blocking ---- */

uint64_t wait_deadline(int timeout)
{
    return timeout < 0 ? NEVER : clock_now() + (uint64_t)timeout * MSEC;
}

/* Returns 0 when woken or out of time. */
static int sleep_until(struct wait *wait, uint64_t deadline)
{
    wait->sleepers++;
    worker_unlock_to_sleep(wait->worker);
    int ready = event_fd_await(wait->fd, deadline);
    worker_lock_after_sleep(wait->worker);

    wait->rung |= ready > 0;
    if (--wait->sleepers == 0 && wait->rung) {
        eventfd_t count;
        eventfd_read(wait->fd, &count);
        wait->rung = false;
    }
    return ready < 0 ? ready : 0;
}

/* True if anything happened. One that may not sleep always yields. */
static bool take_turn(struct wait *wait)
{
    bool active = worker_wait(wait->worker, NULL, NULL);
    if (!active && wait->fd < 0)
        sched_yield();
    worker_lock(wait->worker);
    return active;
}

static bool was_signalled(struct wait *wait, unsigned since)
{
    wait->signals_seen = atomic_load(&wait->signals);
    if (wait->signals_seen == since)
        return false;
    (void)bell_hear(wait->bell); /* the signal has been delivered */
    return true;
}

int wait_until(struct wait *wait, bool (*ready)(const void *subject), const void *subject,
               uint64_t deadline)
{
    if (wait->set || (!wait->bell && !wait->is_counter))
        return -FI_EINVAL;
    unsigned signals = wait->signals_seen;
    uint64_t spin_end = wait->fd < 0 ? NEVER : clock_now() + tuning.spin_time;
    worker_end_burst(wait->worker);
    while (!ready(subject)) {
        bool active = take_turn(wait);
        if (ready(subject))
            break;
        if (was_signalled(wait, signals))
            return -FI_EINTR;
        uint64_t now = clock_now();
        if (now >= deadline)
            return -FI_ETIMEDOUT;
        if (active || now < spin_end || wait->rung)
            continue;
        uint64_t poll_by = worker_hand_over(wait->worker);
        int error = ready(subject) ? 0 : sleep_until(wait, min_u64(deadline, poll_by));
        if (error && !ready(subject))
            return error;
    }
    return 0;
}
