#include "transport/listener.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/tuning.h"
#include "proto/handshake.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { BACKLOG = 65535 /* the kernel caps it */, SPARES_MAX = 8 };

int listener_open(struct listener *listener, struct poller *poller, struct watch watch)
{
    *listener = (struct listener){.watch = watch, .poller = poller, .resume_at = NEVER};
    return listen(watch.fd, BACKLOG) < 0 ? -errno : poller_add(poller, &listener->watch, EPOLLIN);
}

void listener_close(struct listener *listener)
{
    poller_close_watch(listener->poller, &listener->watch);
}

void listener_pause(struct listener *listener)
{
    listener->resume_at = clock_now() + tuning.accept_pause;
    poller_change(listener->poller, &listener->watch, 0);
}

void listener_tick(struct listener *listener, uint64_t now)
{
    if (now < listener->resume_at)
        return;
    listener->resume_at = NEVER;
    poller_change(listener->poller, &listener->watch, EPOLLIN);
}

static int accept_leaving_room(const struct listener *listener, int more)
{
    int held[SPARES_MAX];
    int count = 0;
    int fd = 0;
    while (count < more && (fd = fd_duplicate(listener->watch.fd)) >= 0)
        held[count++] = fd;
    if (fd >= 0)
        fd = fd_accept(listener->watch.fd);
    while (count > 0)
        fd_close(held[--count]);
    return fd;
}

static void turn_caller_away(struct listener *listener)
{
    struct preamble refusal = preamble_make(VERDICT_NO_DESCRIPTORS);
    poller_lend_spare(listener->poller, true);
    int fd = accept_leaving_room(listener, 0);
    if (fd >= 0)
        send(fd, &refusal, sizeof refusal, MSG_NOSIGNAL);
    else
        listener_pause(listener);
    fd_close(fd);
    poller_lend_spare(listener->poller, false);
}

int listener_accept(struct listener *listener, int more)
{
    int fd = accept_leaving_room(listener, more);
    bool is_short = fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -ENOBUFS;
    /* The kernel checks the limit before the queue. */
    if (!is_short || poll(&(struct pollfd){listener->watch.fd, POLLIN, 0}, 1, 0) == 0) {
        listener->short_since = 0;
        return fd < 0 ? -EAGAIN : fd;
    }
    uint64_t now = clock_now();
    if (listener->short_since == 0) {
        listener->short_since = now;
        log_error("cannot accept a connection: %s", error_text(-fd));
    }
    if (now - listener->short_since < tuning.accept_shortage_timeout)
        listener_pause(listener);
    else
        turn_caller_away(listener);
    return -EMFILE;
}
