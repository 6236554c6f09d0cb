/* What a probe and a responder say to each other, on non-blocking sockets.
 *
 * The probe sends the card's question and gets its answer. Then it sends any number of requests,
 * each followed by `up` bytes and answered with `down` bytes. */
#pragma once

#include "base/compiler.h"

struct request {
    uint32_t up, down;
};

/* These return 0, or a positive errno: ETIMEDOUT at the deadline. Null `bytes` are filler. */
int talk_send(int fd, const void *bytes, size_t size, uint64_t deadline);
int talk_receive(int fd, void *bytes, size_t size, uint64_t deadline);
int talk_await(int fd, short events, uint64_t deadline);

/* Returns a descriptor or a negative errno. */
int talk_socket(int family);
