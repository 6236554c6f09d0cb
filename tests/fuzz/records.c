/* Whatever is done to a stream of records, what is opened is the start of what was sealed. */
#include "fuzz.h"
#include "proto/record.h"

#include <errno.h>

enum { PLAIN_MAX = 3 * RECORD_PLAIN_MAX, PIECES = 4 };

static char plain[PLAIN_MAX], sealed[5 * RECORD_MAX], opened[SEALED_MAX];

/* Returns the bytes that were sealed. */
static size_t seal_some(struct input *input, struct cipher *cipher, struct iovec *room)
{
    struct iovec pieces[PIECES];
    size_t size = 0;
    for (size_t i = 0; i < PIECES; i++) {
        uint16_t length;
        take(input, &length, sizeof length);
        pieces[i] = (struct iovec){plain + size, min_u64(length, PLAIN_MAX - size)};
        size += pieces[i].iov_len;
    }
    require(records_seal(cipher, pieces, PIECES, room) == (ssize_t)size);
    return size;
}

static size_t open_all(struct cipher *cipher, const char *bytes, size_t size)
{
    size_t total = 0;
    struct iovec out = {opened, 0};
    ssize_t used;
    for (; (used = record_open(cipher, bytes, size, &out)) > 0;
         bytes += used, size -= (size_t)used) {
        require((size_t)used <= size && memcmp(opened, plain + total, out.iov_len) == 0);
        total += out.iov_len;
    }
    require(used == 0 || used == -EBADMSG);
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = plain[1] ? PLAIN_MAX : 0; i < PLAIN_MAX; i++)
        plain[i] = (char)(i % 251);
    struct input input = {data, size};
    struct PACKED {
        uint8_t kind;
        uint32_t at;
    } choice;
    take(&input, &choice, sizeof choice);
    struct cipher sending, receiving;
    enum cipher_kind kind = choice.kind % 2 ? CIPHER_AESGCM : CIPHER_CHACHAPOLY;
    require(cipher_choose() != CIPHER_NONE && cipher_init(&sending, kind, &(struct key){{1}}) &&
            cipher_init(&receiving, kind, &(struct key){{1}}));
    struct iovec room = {sealed, sizeof sealed};
    size_t total = seal_some(&input, &sending, &room);

    /* The rest of the input overwrites the stream somewhere. */
    size_t at = choice.at % room.iov_len, changed = min_u64(input.left, room.iov_len - at);
    bool is_intact = memcmp(sealed + at, input.next, changed) == 0;
    memcpy(sealed + at, input.next, changed);
    size_t delivered = open_all(&receiving, sealed, room.iov_len);
    require(is_intact ? delivered == total : delivered < total || total % RECORD_PLAIN_MAX == 0);
    cipher_wipe(&sending);
    cipher_wipe(&receiving);
    return 0;
}
