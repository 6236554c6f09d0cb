/* One direction of an encrypted connection: the CipherState of the Noise Protocol Framework
 * (revision 34, section 5.1), on OpenSSL's ciphers. */
#pragma once

#include "base/compiler.h"

#include <sys/uio.h>

enum { KEY_SIZE = 32, TAG_SIZE = 16, SEALED_MAX = 65535 };

struct key {
    uint8_t bytes[KEY_SIZE];
};

enum cipher_kind { CIPHER_NONE, CIPHER_AESGCM, CIPHER_CHACHAPOLY, CIPHER_KINDS };

/* A zeroed one may be wiped. */
struct cipher {
    struct evp_cipher_ctx_st *context;
    uint64_t nonce;
    enum cipher_kind kind;
};

/* The faster one on this processor. CIPHER_NONE, with the reason logged, if OpenSSL lacks either.
 * Call it before the others. */
enum cipher_kind cipher_choose(void);

/* As in Noise's protocol names. */
const char *cipher_name(enum cipher_kind kind);

/* These return false if memory has run out, and the last also if the message is not authentic. The
 * cipher must then not be used again. */
bool cipher_init(struct cipher *cipher, enum cipher_kind kind, const struct key *key);

/* Writes the pieces as one message, and then its tag. */
bool cipher_seal(struct cipher *cipher, struct iovec associated, const struct iovec *pieces,
                 size_t count, void *sealed);

/* `size` includes the tag. On failure `plain` holds bytes that must not be used. */
bool cipher_open(struct cipher *cipher, struct iovec associated, const void *sealed, size_t size,
                 void *plain);

void cipher_wipe(struct cipher *cipher);
