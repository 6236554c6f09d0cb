/* weft's file descriptors. A forked child must not keep them: held open there, they would hide the
 * parent's death from its peers. Nor may they crowd out the application's: the soft limit rises
 * towards the hard one as they near it. */
#pragma once

#include "base/compiler.h"

#include <errno.h>
#include <sys/types.h>

/* Takes the result of the call that made a descriptor, with errno intact. Returns the descriptor
 * or a negative errno. */
int fd_track(int fd);

/* The same for a call that can be repeated, as it is if the soft limit was in its way. */
#define fd_open(call)                                                       \
    __extension__({                                                         \
        int fd_opened;                                                      \
        while ((fd_opened = fd_track(call)) == -EMFILE && fd_raise_limit()) \
            continue;                                                       \
        fd_opened;                                                          \
    })

/* The same for non-blocking sockets, with no moment at which a fork could take one untracked. */
int fd_socket(int family, int type);
int fd_accept(int listener);
int fd_duplicate(int fd);

/* Ignores a negative descriptor. */
void fd_close(int fd);

/* Doubles the soft limit, up to the hard one. False if it cannot rise. */
bool fd_raise_limit(void);

/* Whether the process could open more than about so many. It asks by duplicating `open_fd`. */
bool fd_has_room_beyond(int open_fd, size_t count);

/* Whether the other end of a Unix socket is this user's. If so it sets `pid`, unless that is null.
 */
bool fd_is_same_user(int fd, pid_t *pid);

/* Differs in a forked child from its value in the parent. */
unsigned fork_generation(void);
