#include "provider/bell.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/thread.h"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <sys/eventfd.h>

int event_fd_open(void)
{
    int fd = fd_open(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0)
        log_error("cannot create a wait object: %s", error_text(-fd));
    return fd;
}

int event_fd_await(int fd, uint64_t deadline)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    uint64_t time = deadline - min_u64(deadline, clock_now());
    struct timespec limit = timespec_of(time);
    int ready = ppoll(&watch, 1, deadline == NEVER ? NULL : &limit, NULL);
    return ready < 0 ? -errno : ready;
}

/* ---- The mutex and the condition ---- */

/* A waiter that held the mutex is asleep by now. */
static void unlock_and_broadcast(struct condition *condition)
{
    pthread_mutex_unlock(&condition->mutex);
    pthread_cond_broadcast(&condition->cond);
}

static void *run_courier(void *argument)
{
    struct condition *condition = argument;
    pthread_setname_np(pthread_self(), "weft-courier");
    for (;;) {
        if (sem_wait(&condition->errands) < 0)
            continue;
        if (atomic_load(&condition->stopping))
            return NULL;
        pthread_mutex_lock(&condition->mutex);
        atomic_store(&condition->has_errand, false);
        unlock_and_broadcast(condition);
    }
}

static void condition_signal(struct condition *condition)
{
    if (pthread_mutex_trylock(&condition->mutex) == 0)
        unlock_and_broadcast(condition);
    else if (!atomic_exchange(&condition->has_errand, true))
        sem_post(&condition->errands);
}

static int condition_open(struct condition *condition)
{
    *condition =
        (struct condition){.mutex = PTHREAD_MUTEX_INITIALIZER, .cond = PTHREAD_COND_INITIALIZER};
    sem_init(&condition->errands, 0, 0);
    int error = thread_start(&condition->courier, NULL, run_courier, condition);
    if (error)
        log_error("cannot start the thread that FI_WAIT_MUTEX_COND needs (raise ulimit -u)");
    return -error;
}

static void condition_close(struct condition *condition)
{
    atomic_store(&condition->stopping, true);
    sem_post(&condition->errands);
    pthread_join(condition->courier, NULL);
    sem_destroy(&condition->errands);
    pthread_cond_destroy(&condition->cond);
    pthread_mutex_destroy(&condition->mutex);
}

/* ---- Sounding ---- */

static bool sounds(const struct bell *bell)
{
    return bell->raised > 0 || bell->poked;
}

static bool has_condition(const struct bell *bell)
{
    return bell->exposed && bell->kind == FI_WAIT_MUTEX_COND;
}

static void update_and_unlock(struct bell *bell)
{
    bool is_watched = bell->sleepers > 0 || (bell->exposed && !has_condition(bell));
    bool readable = is_watched && sounds(bell);
    eventfd_t count;
    if (readable && !bell->readable)
        eventfd_write(bell->fd, 1);
    else if (!readable && bell->readable)
        eventfd_read(bell->fd, &count);
    bell->readable = readable;
    pthread_mutex_unlock(&bell->lock);
}

static void announce_and_unlock(struct bell *bell)
{
    if (has_condition(bell))
        condition_signal(&bell->condition);
    update_and_unlock(bell);
}

void bell_raise(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bell->raised++;
    announce_and_unlock(bell);
}

void bell_lower(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bell->raised--;
    update_and_unlock(bell);
}

void bell_poke(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bell->poked = true;
    announce_and_unlock(bell);
}

bool bell_hear(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bool heard = sounds(bell);
    bell->poked = false;
    update_and_unlock(bell);
    return heard;
}

/* ---- Watching ---- */

static int need_descriptor(struct bell *bell)
{
    if (bell->fd < 0)
        bell->fd = event_fd_open();
    return bell->fd < 0 ? bell->fd : 0;
}

int bell_sleep(struct bell *bell, uint64_t deadline)
{
    if (bell->kind == FI_WAIT_YIELD) {
        sched_yield();
        return 0;
    }
    pthread_mutex_lock(&bell->lock);
    int status = need_descriptor(bell);
    if (status == 0) {
        bell->sleepers++;
        update_and_unlock(bell);
        status = event_fd_await(bell->fd, deadline);
        pthread_mutex_lock(&bell->lock);
        bell->sleepers--;
    }
    update_and_unlock(bell);
    return status < 0 ? status : 0;
}

static int list_descriptor(int fd, struct fi_wait_pollfd *list)
{
    bool fits = list->nfds > 0 && list->fd;
    if (fits)
        *list->fd = (struct pollfd){.fd = fd, .events = POLLIN};
    list->nfds = 1;
    list->change_index = 1; /* it never changes again */
    return fits ? 0 : -FI_ETOOSMALL;
}

static int expose(struct bell *bell, void *object)
{
    struct condition *condition = &bell->condition;
    if (bell->kind == FI_WAIT_YIELD)
        return -FI_ENODATA;
    if (!bell->exposed) {
        int error =
            bell->kind == FI_WAIT_MUTEX_COND ? condition_open(condition) : need_descriptor(bell);
        if (error)
            return error;
        bell->exposed = true;
    }
    if (bell->kind == FI_WAIT_POLLFD)
        return list_descriptor(bell->fd, object);
    if (bell->kind == FI_WAIT_MUTEX_COND)
        *(struct fi_mutex_cond *)object =
            (struct fi_mutex_cond){&condition->mutex, &condition->cond};
    else
        *(int *)object = bell->fd;
    return 0;
}

int bell_control(struct bell *bell, int command, void *argument)
{
    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        return -FI_ENOSYS;
    if (!argument)
        return -FI_EINVAL;
    if (command == FI_GETWAITOBJ) {
        *(enum fi_wait_obj *)argument = bell ? bell->kind : FI_WAIT_NONE;
        return 0;
    }
    if (!bell)
        return -FI_ENODATA;
    pthread_mutex_lock(&bell->lock);
    int error = expose(bell, argument);
    update_and_unlock(bell);
    return error;
}

/* ---- Opening and closing ---- */

int bell_open(struct bell *bell, enum fi_wait_obj kind)
{
    if (kind == FI_WAIT_NONE || kind == FI_WAIT_SET || kind > FI_WAIT_POLLFD)
        return -FI_EINVAL;
    *bell = (struct bell){
        .kind = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd = -1,
    };
    return 0;
}

void bell_close(struct bell *bell)
{
    if (has_condition(bell))
        condition_close(&bell->condition);
    fd_close(bell->fd);
    pthread_mutex_destroy(&bell->lock);
}
