/* The handshake Noise_NNpsk0_25519_AESGCM_SHA256, or the same with ChaChaPoly, with empty payloads:
 *
 *   -> psk, e
 *   <- e, ee
 *
 * Only holders of the pre-shared key complete it, and learning that key later opens nothing. */
#pragma once

#include "proto/cipher.h"

struct PACKED noise_message {
    uint8_t ephemeral[KEY_SIZE];
    uint8_t tag[TAG_SIZE];
};

/* It holds secrets: wipe it after use. */
struct noise {
    enum cipher_kind kind;
    struct key chaining_key, hash, key;
    struct key ephemeral; /* private */
};

struct ciphers {
    struct cipher sending, receiving;
};

/* `ephemeral` is a fresh random key. */
void noise_init(struct noise *noise, enum cipher_kind kind, struct iovec prologue,
                const struct key *psk, const struct key *ephemeral);

/* The three steps, in order. Each fails if a message is not authentic, or memory has run out.
 * Zeroed `ciphers` must be wiped afterwards in any case. */
bool noise_initiate(struct noise *noise, struct noise_message *first);
bool noise_respond(struct noise *noise, const struct noise_message *first,
                   struct noise_message *second, struct ciphers *ciphers);
bool noise_conclude(struct noise *noise, const struct noise_message *second,
                    struct ciphers *ciphers);
