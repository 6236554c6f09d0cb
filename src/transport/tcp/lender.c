#include "transport/tcp/lender.h"

#include "base/fd.h"
#include "transport/tcp/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More gains nothing, and all of a user's pipes share 64 MiB. */
enum { PIPE_SIZE = 256 * KIB };

void lender_close(struct lender *lender)
{
    if (lender->state == LENDER_OPEN) {
        fd_close(lender->pipe[0]);
        fd_close(lender->pipe[1]);
        fd_close(lender->drain);
    }
    lender->state = LENDER_UNOPENED;
}

static void give_up(struct lender *lender)
{
    lender_close(lender);
    lender->state = LENDER_REFUSED;
}

static bool lender_open(struct lender *lender)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return false;
    *lender = (struct lender){.state = LENDER_OPEN,
                              .pipe = {fd_track(ends[0]), fd_track(ends[1])},
                              .drain = fd_track(open("/dev/null", O_WRONLY | O_CLOEXEC))};
    if (lender->drain == -EMFILE)
        lender_close(lender); /* that may pass */
    else if (lender->pipe[0] < 0 || lender->drain < 0 ||
             fcntl(lender->pipe[1], F_SETPIPE_SZ, PIPE_SIZE) < 0)
        give_up(lender);
    return lender->state == LENDER_OPEN;
}

static ssize_t splice_out(const struct lender *lender, int to, size_t size, unsigned flags)
{
    return result_of(
        syscall(SYS_splice, lender->pipe[0], NULL, to, NULL, size, SPLICE_F_NONBLOCK | flags));
}

/* Sends one pipeful at most, and sets `offered` to the size of that. */
static ssize_t lend_some(struct lender *lender, int socket, struct iovec piece, bool more,
                         size_t *offered)
{
    ssize_t piped = lender->state == LENDER_OPEN
                        ? result_of(syscall(SYS_vmsplice, lender->pipe[1], &piece, 1, 0))
                        : 0;
    if (piped <= 0) {
        if (piped == -EPERM || piped == -ENOSYS) /* a sandbox; otherwise only this memory */
            give_up(lender);
        *offered = piece.iov_len;
        return socket_write(socket, &piece, 1, more);
    }
    *offered = (size_t)piped;
    ssize_t sent =
        splice_out(lender, socket, *offered, more || *offered < piece.iov_len ? SPLICE_F_MORE : 0);
    ssize_t left = sent > 0 ? piped - sent : piped;
    if (left > 0 && splice_out(lender, lender->drain, (size_t)left, 0) != left)
        lender_close(lender);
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
static int send_pieces(struct lender *lender, int socket, const struct iovec *pieces, size_t count,
                       uint64_t lent, size_t *total)
{
    for (size_t first = 0, at = 0; first < count;) {
        size_t end = first + 1;
        size_t offered;
        ssize_t sent;
        if (lent >> first & 1) {
            struct iovec rest = {(char *)pieces[first].iov_base + at, pieces[first].iov_len - at};
            sent = lend_some(lender, socket, rest, end < count, &offered);
            at = offered < rest.iov_len ? at + offered : 0;
        } else {
            while (end < count && !(lent >> end & 1))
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

ssize_t lender_write(struct lender *lender, int socket, const struct iovec *pieces, size_t count,
                     uint64_t lent, bool *was_reset)
{
    if (lender->state == LENDER_REFUSED ||
        (lender->state == LENDER_UNOPENED && !lender_open(lender)))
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
    int status = send_pieces(lender, socket, pieces, count, lent, &total);
    *was_reset |= status == -ECONNRESET;

    if (status < 0 && !was_pending)
        syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &(struct timespec){0}, NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return total > 0 ? (ssize_t)total : status;
}
