/* The one message that each side of a local connection sends: its proof, and with it the files of
 * its segment and of the ring that it writes. */
#pragma once

#include "transport/shm/channel.h"

enum { HELLO_FILES = 2 };

struct shm_hello {
    struct local_hello text;
    struct ring *ring; /* each null unless it came and could be mapped */
    struct shm_segment *segment;
};

/* 0 or a negative errno. */
int shm_hello_send(const struct shm_channel *channel, int fd);

/* Receives a message of any kind, and returns its size, 0 at the end, or a negative errno. With
 * -EMFILE the message stays in the socket. */
ssize_t shm_hello_receive(int fd, struct shm_hello *hello);

/* The same, for a socket whose hello has come: any files are dropped. */
ssize_t shm_receive_plain(int fd, struct shm_hello *message);

enum verdict shm_hello_check(const struct shm *shm, const struct shm_hello *hello);
void shm_hello_discard(struct shm_hello *hello);
