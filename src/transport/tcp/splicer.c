#include "transport/tcp/splicer.h"

#include "base/fd.h"
#include "transport/tcp/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More gains nothing, and all of a user's pipes share 64 MiB. */
enum { PIPE_SIZE = 256 * KIB };

void splicer_close(struct splicer *splicer)
{
    if (splicer->state == SPLICER_OPEN) {
        fd_close(splicer->pipe[0]);
        fd_close(splicer->pipe[1]);
        fd_close(splicer->drain);
    }
    splicer->state = SPLICER_UNOPENED;
}

static void give_up(struct splicer *splicer)
{
    splicer_close(splicer);
    splicer->state = SPLICER_REFUSED;
}

static bool splicer_open(struct splicer *splicer)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return false;
    *splicer = (struct splicer){.state = SPLICER_OPEN,
                                .pipe = {fd_track(ends[0]), fd_track(ends[1])},
                                .drain = fd_track(open("/dev/null", O_WRONLY | O_CLOEXEC))};
    if (splicer->drain == -EMFILE)
        splicer_close(splicer); /* that may pass */
    else if (splicer->pipe[0] < 0 || splicer->drain < 0 ||
             fcntl(splicer->pipe[1], F_SETPIPE_SZ, PIPE_SIZE) < 0)
        give_up(splicer);
    return splicer->state == SPLICER_OPEN;
}

static ssize_t splice_out(const struct splicer *splicer, int to, size_t size, unsigned flags)
{
    return result_of(
        syscall(SYS_splice, splicer->pipe[0], NULL, to, NULL, size, SPLICE_F_NONBLOCK | flags));
}

/* Sends one pipeful at most, and sets `offered` to the size of that. */
static ssize_t splice_some(struct splicer *splicer, int socket, struct iovec piece, bool more,
                           size_t *offered)
{
    ssize_t piped = splicer->state == SPLICER_OPEN
                        ? result_of(syscall(SYS_vmsplice, splicer->pipe[1], &piece, 1, 0))
                        : 0;
    if (piped <= 0) {
        if (piped == -EPERM || piped == -ENOSYS) /* a sandbox; otherwise only this memory */
            give_up(splicer);
        *offered = piece.iov_len;
        return socket_write(socket, &piece, 1, more);
    }
    *offered = (size_t)piped;
    ssize_t sent =
        splice_out(splicer, socket, *offered, more || *offered < piece.iov_len ? SPLICE_F_MORE : 0);
    ssize_t left = sent > 0 ? piped - sent : piped;
    if (left > 0 && splice_out(splicer, splicer->drain, (size_t)left, 0) != left)
        splicer_close(splicer);
    return sent;
}

static size_t size_of(const struct iovec *pieces, size_t count)
{
    size_t size = 0;
    while (count > 0)
        size += pieces[--count].iov_len;
    return size;
}

/* Adds what it sends to `total`. Returns 0 if that was everything, or a negative errno. */
static int send_pieces(struct splicer *splicer, int socket, const struct iovec *pieces,
                       size_t count, uint64_t zero_copy, size_t *total)
{
    for (size_t first = 0, at = 0; first < count;) {
        size_t end = first + 1;
        size_t offered;
        ssize_t sent;
        if (zero_copy >> first & 1) {
            struct iovec rest = {(char *)pieces[first].iov_base + at, pieces[first].iov_len - at};
            sent = splice_some(splicer, socket, rest, end < count, &offered);
            at = offered < rest.iov_len ? at + offered : 0;
        } else {
            while (end < count && !(zero_copy >> end & 1))
                end++;
            offered = size_of(pieces + first, end - first);
            sent = socket_write(socket, pieces + first, end - first, end < count);
        }
        *total += sent > 0 ? (size_t)sent : 0;
        if (sent != (ssize_t)offered)
            return sent < 0 ? (int)sent : -EAGAIN;
        if (at == 0)
            first = end;
    }
    return 0;
}

ssize_t splicer_write(struct splicer *splicer, int socket, const struct iovec *pieces, size_t count,
                      uint64_t zero_copy, bool *was_reset)
{
    if (splicer->state == SPLICER_REFUSED ||
        (splicer->state == SPLICER_UNOPENED && !splicer_open(splicer)))
        return socket_write(socket, pieces, count, false);

    /* splice() has no MSG_NOSIGNAL: hold SIGPIPE back, and take it if it was this that raised it.
     */
    sigset_t sigpipe;
    sigset_t previous;
    sigset_t pending;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &previous);
    bool was_pending = sigismember(&previous, SIGPIPE) && sigpending(&pending) == 0 &&
                       sigismember(&pending, SIGPIPE);

    size_t total = 0;
    int status = send_pieces(splicer, socket, pieces, count, zero_copy, &total);
    *was_reset |= status == -ECONNRESET;

    if (status < 0 && !was_pending)
        syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &(struct timespec){0}, NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return total > 0 ? (ssize_t)total : status;
}
