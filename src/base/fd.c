#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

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

static int track_and_unlock(int fd)
{
    int result = fd < 0 ? -errno : make_room_for((size_t)fd) ? fd : -ENOMEM;
    if (result >= 0)
        tracked[fd] = true;
    else if (fd >= 0)
        close(fd);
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

int fd_socket(int family, int type)
{
    hold_off_fork();
    return track_and_unlock(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int fd_accept(int listener)
{
    hold_off_fork();
    return track_and_unlock(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int fd_duplicate(int fd)
{
    hold_off_fork();
    return track_and_unlock(fcntl(fd, F_DUPFD_CLOEXEC, 0));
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
