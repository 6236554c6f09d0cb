#include "engine/worker.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/thread.h"
#include "base/tuning.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SHORTEST_SLICE (100 * USEC) /* that the kernel grants */

static void tick_after(struct worker *worker, uint64_t delay)
{
    struct itimerspec timer = {.it_interval = timespec_of(worker->settings.helper_interval_ns),
                               .it_value = timespec_of(delay)};
    timerfd_settime(worker->helper.timer, 0, &timer, NULL);
}

static void wake_at(struct helper *helper, uint64_t deadline)
{
    struct itimerspec timer = {.it_value = timespec_of(deadline == NEVER ? 0 : deadline)};
    timerfd_settime(helper->timer, TFD_TIMER_ABSTIME, &timer, NULL);
}

/* One shot, so that the application's return needs no call to keep packets from waking the helper.
 */
static int watch_sockets(struct worker *worker, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events | EPOLLONESHOT};
    return epoll_ctl(worker->helper.epoll, operation, worker->identity.transport.poller.fd, &event);
}

/* Under the lock. */
static void park(struct worker *worker, uint64_t deadline)
{
    atomic_store(&worker->helper.parked, true);
    wake_at(&worker->helper, deadline);
    watch_sockets(worker, EPOLL_CTL_MOD, EPOLLIN);
}

void helper_step_back(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    if (likely(!atomic_load_explicit(&helper->parked, memory_order_relaxed)))
        return;
    atomic_store(&helper->parked, false);
    helper->has_sleeper = false;
    progress_reset(&worker->progress);
    tick_after(worker, worker->settings.helper_interval_ns);
}

bool helper_stay_alert(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    if (likely(atomic_load_explicit(&helper->is_alert, memory_order_relaxed)))
        return false;
    atomic_store(&helper->is_alert, true); /* before the load: back_off() does these in reverse */
    if (!atomic_load(&helper->is_backing_off))
        return false;
    tick_after(worker, worker->settings.helper_interval_ns);
    return true;
}

uint64_t worker_hand_over(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    uint64_t now = worker_now(worker);
    batch_end_burst(worker, now);
    if (!helper->started && helper_start(worker) < 0)
        return now + worker->settings.helper_interval_ns;
    helper->has_sleeper = true;
    uint64_t deadline;
    while ((deadline = worker_prepare_sleep(worker)) == 0 &&
           worker_now(worker) - now < tuning.spin_time)
        worker_poll_all(worker);
    park(worker, max_u64(deadline, 1));
    lock_give_up_bias(&worker->lock);
    return NEVER;
}

static bool is_stopping(struct helper *helper)
{
    return atomic_load(&helper->stopping);
}

/* Once parked, nobody else will act on what woke the helper, so it insists. The holder has either
 * just parked it and is leaving, or has returned and is about to unpark it. */
static bool take_lock(struct worker *worker)
{
    while (!is_stopping(&worker->helper)) {
        if (lock_try_as_guest(&worker->lock))
            return true;
        if (!atomic_load(&worker->helper.parked))
            return false;
        sched_yield();
    }
    return false;
}

/* One round for each turn at the lock, so that the application never waits long for it. Returns
 * whether there was any work. */
static bool serve(struct worker *worker, unsigned polls)
{
    struct helper *helper = &worker->helper;
    bool worked = false;
    uint64_t linger_until = 0;
    for (bool done = false; !done && take_lock(worker); lock_leave_as_guest(&worker->lock)) {
        if (!atomic_load(&helper->parked) && worker_polls(worker) != polls) {
            done = true;
        } else if (worker_poll_all(worker)) {
            worked = true;
            linger_until = helper->has_sleeper ? 0 : worker_now(worker) + tuning.helper_linger;
        } else if (worker_now(worker) >= linger_until) {
            uint64_t deadline = worker_prepare_sleep(worker);
            done = deadline != 0;
            if (done)
                park(worker, deadline);
        }
    }
    return worked;
}

/* In a virtual machine a tick takes 30 µs from the application's core, and where ranks queue for
 * cores it lengthens the queue. So the helper backs off, the longer the less it has been needed.
 * Returns for how long. */
static uint64_t back_off(struct worker *worker, uint64_t unneeded_for)
{
    struct helper *helper = &worker->helper;
    uint64_t interval = worker->settings.helper_interval_ns;
    uint64_t longest = min_u64(interval * tuning.backoff_divisor, tuning.helper_backoff_max);
    uint64_t delay = max_u64(min_u64(unneeded_for / tuning.backoff_divisor, longest),
                             worker_is_crowded(worker) ? longest / 2 : 0);
    if (delay <= interval)
        return 0;
    atomic_store(&helper->is_backing_off, true);
    tick_after(worker, delay);
    /* That may have replaced a deadline which the application had just set. */
    if (atomic_load(&helper->parked) || atomic_load(&helper->is_alert))
        tick_after(worker, 1);
    return delay;
}

/* With a short slice, recent kernels let a waking helper run at once on a core that is computing.
 * One that is not needed should not push in: when killed it would even get ahead of Hydra, which
 * then loses the job's exit status. */
static void set_urgency(struct helper *helper, bool is_urgent)
{
    if (helper->is_urgent == is_urgent || !helper->has_usual_policy)
        return;
    helper->is_urgent = is_urgent;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0)
        return;
    attributes.policy = is_urgent ? SCHED_OTHER : SCHED_BATCH;
    attributes.runtime = is_urgent ? SHORTEST_SLICE : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* False if the wake-up was spurious. */
static bool await_tick_or_traffic(struct helper *helper)
{
    struct epoll_event event;
    uint64_t expirations;
    return epoll_wait(helper->epoll, &event, 1, -1) > 0 &&
           (!event.data.u32 || read(helper->timer, &expirations, sizeof expirations) > 0);
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    struct helper *helper = &worker->helper;
    unsigned seen = worker_polls(worker);
    uint64_t unneeded_for = 0; /* how long the application has been present since there was work */
    uint64_t backed_off = 0;
    pthread_setname_np(pthread_self(), "weft-helper");
    lock_allow_bias(&worker->lock);
    helper->has_usual_policy = sched_getscheduler(0) == SCHED_OTHER;
    set_urgency(helper, true);
    while (!is_stopping(helper)) {
        if (!await_tick_or_traffic(helper))
            continue;
        unsigned polls = worker_polls(worker);
        bool is_present = polls != seen || atomic_load(&helper->returning);
        bool was_alert = atomic_exchange(&helper->is_alert, false);
        atomic_store(&helper->is_backing_off, false);
        seen = polls;
        if (!is_present || atomic_load(&helper->parked) || batch_is_overdue(worker)) {
            unneeded_for = serve(worker, polls) ? 0 : unneeded_for;
            backed_off = 0;
            set_urgency(helper, true);
            continue;
        }
        unneeded_for += max_u64(backed_off, worker->settings.helper_interval_ns);
        /* A plain interval follows each long one, so that short absences are still found. */
        backed_off = backed_off || was_alert ? 0 : back_off(worker, unneeded_for);
        if (backed_off || was_alert)
            set_urgency(helper, was_alert);
    }
    return NULL;
}

static int create_thread(struct worker *worker)
{
    const cpu_set_t *cpus = &worker->settings.helper_cpus;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (CPU_COUNT(cpus) > 0)
        pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus);
    int error = thread_start(&worker->helper.thread, &attributes, run, worker);
    pthread_attr_destroy(&attributes);
    return -error;
}

static int open_descriptors(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    helper->timer = -1;
    if ((helper->epoll = fd_track(epoll_create1(EPOLL_CLOEXEC))) < 0)
        return helper->epoll;
    if ((helper->timer = fd_track(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC))) < 0)
        return helper->timer;
    struct epoll_event timer = {.events = EPOLLIN, .data.u32 = 1};
    if (epoll_ctl(helper->epoll, EPOLL_CTL_ADD, helper->timer, &timer) < 0 ||
        watch_sockets(worker, EPOLL_CTL_ADD, 0) < 0)
        return -errno;
    return 0;
}

int helper_start(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    if (is_stopping(helper))
        return -ESHUTDOWN;
    int status = open_descriptors(worker);
    if (status == 0) {
        tick_after(worker, worker->settings.helper_interval_ns);
        status = create_thread(worker);
    }
    helper->started = status == 0;
    if (status == 0)
        return 0;
    if (status == -EINVAL)
        log_error("FI_WEFT_HELPER_CPUS names no CPU that this process may use");
    else
        log_error("cannot start the helper thread: %s",
                  status == -EAGAIN ? "too many threads (raise ulimit -u)" : error_text(-status));
    atomic_store(&helper->stopping, true);
    fd_close(helper->timer);
    fd_close(helper->epoll);
    return status;
}

void helper_stop(struct worker *worker)
{
    struct helper *helper = &worker->helper;
    atomic_store(&helper->stopping, true);
    if (!helper->started)
        return;
    /* The helper tests `stopping` after each change of its own to the timer. */
    wake_at(helper, 1);
    pthread_join(helper->thread, NULL);
    helper->started = false;
    atomic_store(&helper->parked, false);
    fd_close(helper->timer);
    fd_close(helper->epoll);
}
