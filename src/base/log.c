#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static _Atomic enum log_level threshold = LEVEL_WARN;

void log_set_level(enum log_level level)
{
    atomic_store_explicit(&threshold, level, memory_order_relaxed);
}

/* Standard error may be a pipe with no reader. The SIGPIPE that we cause is taken back; one that
 * was already pending belongs to the application. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t sigpipe, mask, pending;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
    sigpending(&pending);

    ssize_t written;
    do
        written = write(STDERR_FILENO, line, length);
    while (written < 0 && errno == EINTR);

    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level > atomic_load_explicit(&threshold, memory_order_relaxed))
        return;
    int saved_errno = errno;

    char line[PIPE_BUF]; /* a pipe keeps this much in one piece */
    struct utsname host;
    uname(&host);
    int start = snprintf(line, sizeof line, "weft: %s:%d: ", host.nodename, getpid());
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);

    size_t length = 0;
    for (; line[length]; length++) {
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    }
    line[length++] = '\n';
    write_without_sigpipe(line, length);
    errno = saved_errno;
}

const char *error_text(int error)
{
    switch (error) {
    case EMFILE:
        return "too many open files in this process (raise ulimit -n)";
    case ENFILE:
        return "too many open files on this host (raise fs.file-max)";
    case ETOOMANYREFS:
        return "too many descriptors in flight (raise ulimit -n)";
    case ENOMEM:
        return "out of memory (check ulimit -v, the job's memory limit and vm.max_map_count)";
    case EFBIG:
        return "file too large (check ulimit -f)";
    case ENOBUFS:
        return "out of socket memory (raise net.ipv4.tcp_mem or net.core.optmem_max)";
    case ENOSPC:
        return "out of space or of epoll watches (check fs.epoll.max_user_watches)";
    case EADDRINUSE:
        return "no free port (widen FI_WEFT_PORTS or net.ipv4.ip_local_port_range)";
    case EADDRNOTAVAIL:
        return "the local address is gone or has no free port (check net.ipv4.ip_local_port_range)";
    default:
        return strerror(error);
    }
}
