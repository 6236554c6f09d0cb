/* Records: how an encrypted connection carries its bytes. Each is a header and one of Noise's
 * transport messages. */
#pragma once

#include "proto/cipher.h"

#include <sys/types.h>

/* Of the message, big-endian. The tag protects it too, but a damaged size should not keep the
 * reader waiting for bytes that never come. */
struct PACKED record_header {
    uint16_t size, complement;
};

enum {
    RECORD_MAX = sizeof(struct record_header) + SEALED_MAX,
    RECORD_PLAIN_MAX = (SEALED_MAX - TAG_SIZE) / CACHE_LINE * CACHE_LINE,
};

/* Seals as much of the pieces as fits `room`, and shortens that to what it has written. Returns the
 * bytes that it took, or -ENOMEM. It uses up `pieces`. */
ssize_t records_seal(struct cipher *cipher, struct iovec *pieces, size_t count, struct iovec *room);

/* Opens the first record into `plain`, which has room for SEALED_MAX, and sets that one's length.
 * Returns the record's size, 0 if it is incomplete, or -EBADMSG. */
ssize_t record_open(struct cipher *cipher, const char *bytes, size_t size, struct iovec *plain);
