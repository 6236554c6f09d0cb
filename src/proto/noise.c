/* The names of these functions are those of the specification's sections 4.3 and 5.2. */
#include "proto/noise.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

_Static_assert(KEY_SIZE == crypto_hash_sha256_BYTES, "a hash serves as a key");
_Static_assert(KEY_SIZE == crypto_scalarmult_BYTES, "and so does a shared secret");

static void mix_hash(struct noise *noise, const void *bytes, size_t size)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, noise->hash.bytes, KEY_SIZE);
    crypto_hash_sha256_update(&state, bytes, size);
    crypto_hash_sha256_final(&state, noise->hash.bytes);
}

/* The first output may be the chaining key itself. */
static void hkdf(struct noise *noise, const uint8_t *material, size_t size,
                 struct key *const *outputs, size_t count)
{
    struct key secret;
    uint8_t input[KEY_SIZE + 1] = {0};
    crypto_auth_hmacsha256(secret.bytes, material, size, noise->chaining_key.bytes);
    for (size_t i = 0; i < count; i++) {
        size_t skipped = i == 0 ? KEY_SIZE : 0;
        input[KEY_SIZE] = (uint8_t)(i + 1);
        crypto_auth_hmacsha256(outputs[i]->bytes, input + skipped, sizeof input - skipped,
                               secret.bytes);
        memcpy(input, outputs[i], KEY_SIZE);
    }
    sodium_memzero(&secret, sizeof secret);
    sodium_memzero(input, sizeof input);
}

static void mix_key(struct noise *noise, const uint8_t material[KEY_SIZE])
{
    hkdf(noise, material, KEY_SIZE, (struct key *[]){&noise->chaining_key, &noise->key}, 2);
}

static void mix_key_and_hash(struct noise *noise, const struct key *psk)
{
    struct key hashed;
    hkdf(noise, psk->bytes, KEY_SIZE, (struct key *[]){&noise->chaining_key, &hashed, &noise->key},
         3);
    mix_hash(noise, &hashed, sizeof hashed);
    sodium_memzero(&hashed, sizeof hashed);
}

void noise_init(struct noise *noise, enum cipher_kind kind, struct iovec prologue,
                const struct key *psk, const struct key *ephemeral)
{
    char name[64] = "";
    size_t length =
        (size_t)snprintf(name, sizeof name, "Noise_NNpsk0_25519_%s_SHA256", cipher_name(kind));
    *noise = (struct noise){.kind = kind, .ephemeral = *ephemeral};
    if (length <= KEY_SIZE)
        memcpy(&noise->hash, name, KEY_SIZE);
    else
        crypto_hash_sha256(noise->hash.bytes, (const uint8_t *)name, length);
    noise->chaining_key = noise->hash;
    mix_hash(noise, prologue.iov_base, prologue.iov_len);
    mix_key_and_hash(noise, psk);
}

/* ---- Tokens and payloads ---- */

static void mix_ephemeral(struct noise *noise, const struct noise_message *message)
{
    mix_hash(noise, message->ephemeral, KEY_SIZE);
    mix_key(noise, message->ephemeral);
}

static void write_ephemeral(struct noise *noise, struct noise_message *message)
{
    crypto_scalarmult_base(message->ephemeral, noise->ephemeral.bytes);
    mix_ephemeral(noise, message);
}

static bool mix_shared_secret(struct noise *noise, const struct noise_message *theirs)
{
    struct key shared = {0};
    bool is_valid = crypto_scalarmult(shared.bytes, noise->ephemeral.bytes, theirs->ephemeral) == 0;
    mix_key(noise, shared.bytes);
    sodium_memzero(&shared, sizeof shared);
    return is_valid;
}

/* An empty payload is only a tag, so checking one is making it again. */
static bool encrypt_and_hash(struct noise *noise, uint8_t tag[TAG_SIZE])
{
    struct cipher cipher;
    bool is_done = cipher_init(&cipher, noise->kind, &noise->key) &&
                   cipher_seal(&cipher, (struct iovec){&noise->hash, KEY_SIZE}, NULL, 0, tag);
    cipher_wipe(&cipher);
    if (is_done)
        mix_hash(noise, tag, TAG_SIZE);
    return is_done;
}

static bool decrypt_and_hash(struct noise *noise, const uint8_t tag[TAG_SIZE])
{
    uint8_t expected[TAG_SIZE];
    return encrypt_and_hash(noise, expected) && crypto_verify_16(expected, tag) == 0;
}

static bool split(struct noise *noise, struct cipher *of_initiator, struct cipher *of_responder)
{
    struct key keys[2];
    hkdf(noise, (const uint8_t *)"", 0, (struct key *[]){&keys[0], &keys[1]}, 2);
    bool is_done = cipher_init(of_initiator, noise->kind, &keys[0]) &&
                   cipher_init(of_responder, noise->kind, &keys[1]);
    sodium_memzero(keys, sizeof keys);
    return is_done;
}

/* ---- Messages ---- */

bool noise_initiate(struct noise *noise, struct noise_message *first)
{
    write_ephemeral(noise, first);
    return encrypt_and_hash(noise, first->tag);
}

bool noise_respond(struct noise *noise, const struct noise_message *first,
                   struct noise_message *second, struct ciphers *ciphers)
{
    mix_ephemeral(noise, first);
    if (!decrypt_and_hash(noise, first->tag))
        return false;
    write_ephemeral(noise, second);
    return mix_shared_secret(noise, first) && encrypt_and_hash(noise, second->tag) &&
           split(noise, &ciphers->receiving, &ciphers->sending);
}

bool noise_conclude(struct noise *noise, const struct noise_message *second,
                    struct ciphers *ciphers)
{
    mix_ephemeral(noise, second);
    return mix_shared_secret(noise, second) && decrypt_and_hash(noise, second->tag) &&
           split(noise, &ciphers->sending, &ciphers->receiving);
}
