#include "transport/poller.h"

#include "base/fd.h"
#include "base/tuning.h"

#include <errno.h>
#include <sys/eventfd.h>

static int open_spare(void)
{
    return fd_open(eventfd(0, EFD_CLOEXEC));
}

int poller_open(struct poller *poller)
{
    poller->batch_size = 0;
    poller->fd = fd_open(epoll_create1(EPOLL_CLOEXEC));
    poller->spare = poller->fd < 0 ? poller->fd : open_spare();
    return poller->spare < 0 ? poller->spare : 0;
}

void poller_close(struct poller *poller)
{
    fd_close(poller->spare);
    fd_close(poller->fd);
}

static int control(struct poller *poller, int operation, struct watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return epoll_ctl(poller->fd, operation, watch->fd, &event) < 0 ? -errno : 0;
}

int poller_add(struct poller *poller, struct watch *watch, uint32_t events)
{
    return control(poller, EPOLL_CTL_ADD, watch, events);
}

void poller_change(struct poller *poller, struct watch *watch, uint32_t events)
{
    control(poller, EPOLL_CTL_MOD, watch, events);
}

void poller_remove(struct poller *poller, struct watch *watch)
{
    control(poller, EPOLL_CTL_DEL, watch, 0);
    for (int i = 0; i < poller->batch_size; i++)
        if (poller->batch[i].data.ptr == watch)
            poller->batch[i].data.ptr = NULL;
}

void poller_close_watch(struct poller *poller, struct watch *watch)
{
    if (watch->fd < 0)
        return;
    poller_remove(poller, watch);
    fd_close(watch->fd);
    watch->fd = -1;
}

static int run_batch(struct poller *poller)
{
    int count = epoll_wait(poller->fd, poller->batch, POLLER_BATCH, 0);
    if (count <= 0)
        return 0;
    poller->batch_size = count;
    for (int i = 0; i < count; i++) {
        struct watch *watch = poller->batch[i].data.ptr;
        if (watch)
            watch->ready(watch, poller->batch[i].events);
    }
    poller->batch_size = 0;
    return count;
}

/* Timers run next, and must not take an event that is merely unread for silence. */
bool poller_run(struct poller *poller)
{
    int count = run_batch(poller);
    int last = count;
    for (size_t batches = 1; last == POLLER_BATCH && batches < tuning.items_per_turn; batches++)
        last = run_batch(poller);
    return count > 0;
}

void poller_lend_spare(struct poller *poller, bool lend)
{
    fd_close(poller->spare);
    poller->spare = lend ? -1 : open_spare();
}
