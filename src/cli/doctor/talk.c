#include "cli/doctor/talk.h"

#include "base/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

static char filler[MIB]; /* never written: with MSG_TRUNC the kernel drops what it receives */

int talk_await(int fd, short events, uint64_t deadline)
{
    int ready;
    do
        ready = poll(&(struct pollfd){fd, events, 0}, 1, milliseconds_until(deadline));
    while (ready < 0 && errno == EINTR);
    return ready > 0 ? 0 : ETIMEDOUT;
}

static int transfer(int fd, short direction, char *bytes, size_t size, uint64_t deadline)
{
    for (size_t done = 0; done < size;) {
        char *at = bytes ? bytes + done : filler;
        size_t part = min_u64(size - done, sizeof filler);
        ssize_t moved = direction == POLLOUT ? send(fd, at, part, MSG_NOSIGNAL)
                                             : recv(fd, at, part, bytes ? 0 : MSG_TRUNC);
        if (moved == 0)
            return ECONNRESET;
        if (moved > 0)
            done += moved;
        else if (errno != EAGAIN && errno != EINTR)
            return errno;
        else if (talk_await(fd, direction, deadline) != 0)
            return ETIMEDOUT;
    }
    return 0;
}

int talk_send(int fd, const void *bytes, size_t size, uint64_t deadline)
{
    return transfer(fd, POLLOUT, (char *)bytes, size, deadline);
}

int talk_receive(int fd, void *bytes, size_t size, uint64_t deadline)
{
    return transfer(fd, POLLIN, bytes, size, deadline);
}

int talk_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* accepted sockets inherit it */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    return fd;
}
