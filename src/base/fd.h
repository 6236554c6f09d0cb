/* Descriptors that a forked child must not keep: held open there, they would hide the parent's
 * death from its peers. */
#pragma once

#include "base/compiler.h"

/* Takes the result of the call that made a descriptor, with errno intact. Returns the descriptor
 * or a negative errno. */
int fd_track(int fd);

/* The same for non-blocking sockets, with no moment at which a fork could take one untracked. */
int fd_socket(int family, int type);
int fd_accept(int listener);
int fd_duplicate(int fd);

/* Ignores a negative descriptor. */
void fd_close(int fd);

/* Differs in a forked child from its value in the parent. */
unsigned fork_generation(void);
