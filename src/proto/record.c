#include "proto/record.h"

#include <endian.h>
#include <errno.h>

enum { OVERHEAD = sizeof(struct record_header) + TAG_SIZE };

ssize_t records_seal(struct cipher *cipher, struct iovec *pieces, size_t count, struct iovec *room)
{
    char *out = room->iov_base;
    size_t taken = 0, written = 0;
    while (count > 0 && room->iov_len - written >= RECORD_PLAIN_MAX + OVERHEAD) {
        size_t used = 0, size = 0;
        while (used < count && size < RECORD_PLAIN_MAX)
            size += pieces[used++].iov_len;
        struct iovec *last = &pieces[used - 1];
        size_t rest = size - min_u64(size, RECORD_PLAIN_MAX);
        last->iov_len -= rest;
        size -= rest;

        uint16_t sealed = htobe16((uint16_t)(size + TAG_SIZE));
        struct record_header *header = (struct record_header *)(out + written);
        *header = (struct record_header){sealed, (uint16_t)~sealed};
        if (!cipher_seal(cipher, (struct iovec){0}, pieces, used, header + 1))
            return -ENOMEM;
        written += size + OVERHEAD;
        taken += size;
        *last = (struct iovec){(char *)last->iov_base + last->iov_len, rest};
        used -= rest > 0;
        pieces += used;
        count -= used;
    }
    room->iov_len = written;
    return (ssize_t)taken;
}

ssize_t record_open(struct cipher *cipher, const char *bytes, size_t size, struct iovec *plain)
{
    const struct record_header *header = (const struct record_header *)bytes;
    if (size < sizeof *header)
        return 0;
    size_t sealed = be16toh(header->size);
    if ((header->size ^ header->complement) != UINT16_MAX)
        return -EBADMSG;
    if (size - sizeof *header < sealed)
        return 0;
    if (!cipher_open(cipher, (struct iovec){0}, header + 1, sealed, plain->iov_base))
        return -EBADMSG;
    plain->iov_len = sealed - TAG_SIZE;
    return (ssize_t)(sizeof *header + sealed);
}
