#include "base/fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

/* Free descriptors above weft's newest, for the application and for files that peers pass. */
enum { HEADROOM = 128 };

static pthread_once_t registration = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards `tracked`; held across fork */
static bool *tracked;
static size_t tracked_size;
static unsigned generation;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void close_all_in_child(void)
{
    for (size_t fd = 0; fd < tracked_size; fd++) {
        if (tracked[fd])
            close((int)fd);
        tracked[fd] = false;
    }
    generation++;
    unlock();
}

static void register_fork_handlers(void)
{
    pthread_atfork(lock, unlock, close_all_in_child);
}

static bool make_room_for(size_t fd)
{
    if (fd < tracked_size)
        return true;
    size_t size = 2 * fd + 64;
    bool *grown = realloc(tracked, size);
    if (!grown)
        return false;
    memset(grown + tracked_size, 0, size - tracked_size);
    tracked = grown;
    tracked_size = size;
    return true;
}

static void hold_off_fork(void)
{
    pthread_once(&registration, register_fork_handlers);
    lock();
}

/* Lifts the soft limit above `fd`, to at least twice what it was, as far as the hard one allows.
 * With the mutex, so that no thread lowers what another has raised. False if it has not risen. */
static bool raise_limit_past(rlim_t fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur > fd ||
        limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = min_u64(max_u64(2 * limit.rlim_cur, fd + 1), limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

bool fd_raise_limit(void)
{
    struct rlimit limit;
    hold_off_fork();
    bool has_risen = getrlimit(RLIMIT_NOFILE, &limit) == 0 && raise_limit_past(limit.rlim_cur);
    unlock();
    return has_risen;
}

static int track_and_unlock(int fd)
{
    int result = fd < 0 ? -errno : make_room_for((size_t)fd) ? fd : -ENOMEM;
    if (result >= 0) {
        tracked[fd] = true;
        raise_limit_past((rlim_t)fd + HEADROOM);
    } else if (fd >= 0) {
        close(fd);
    }
    unlock();
    return result;
}

int fd_track(int fd)
{
    if (fd < 0)
        return -errno;
    hold_off_fork();
    return track_and_unlock(fd);
}

/* select() overruns its sets with a descriptor of FD_SETSIZE or more. A large job's sockets would
 * push the application's up there, so they leave it the upper half of the numbers below. */
static int move_past_select(int fd)
{
    if (fd < FD_SETSIZE / 2 || fd >= FD_SETSIZE)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (moved < 0 && raise_limit_past(FD_SETSIZE))
        moved = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

/* The kernel hands out the lowest free number, so most of those above it are free too. */
static size_t room_between(int open_fd, rlim_t low, rlim_t high)
{
    int lowest = low < high ? fcntl(open_fd, F_DUPFD_CLOEXEC, (int)low) : -1;
    if (lowest < 0)
        return 0;
    close(lowest);
    return high - min_u64((rlim_t)lowest, high);
}

/* Asking beyond FD_SETSIZE grows the kernel's table, which takes 10 ms in a process with threads.
 */
bool fd_has_room_beyond(int open_fd, size_t count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur < limit.rlim_max)
        return true;
    size_t below = room_between(open_fd, 0, min_u64(limit.rlim_cur, FD_SETSIZE));
    return below > count || below + room_between(open_fd, FD_SETSIZE, limit.rlim_cur) > count;
}

int fd_socket(int family, int type)
{
    int fd;
    do {
        hold_off_fork();
        fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        fd = track_and_unlock(move_past_select(fd));
    } while (fd == -EMFILE && fd_raise_limit());
    return fd;
}

int fd_accept(int listener)
{
    int fd;
    do {
        hold_off_fork();
        fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        fd = track_and_unlock(move_past_select(fd));
    } while (fd == -EMFILE && fd_raise_limit());
    return fd;
}

int fd_duplicate(int fd)
{
    int copy;
    do {
        hold_off_fork();
        copy = track_and_unlock(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    } while (copy == -EMFILE && fd_raise_limit());
    return copy;
}

void fd_close(int fd)
{
    if (fd < 0)
        return;
    lock();
    if (tracked[fd])
        close(fd);
    tracked[fd] = false;
    unlock();
}

unsigned fork_generation(void)
{
    return generation;
}

bool fd_is_same_user(int fd, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
        return false;
    if (pid)
        *pid = peer.pid;
    return true;
}
