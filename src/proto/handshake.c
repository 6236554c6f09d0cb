#include "proto/handshake.h"

#include <errno.h>
#include <sodium.h>

_Static_assert(KEY_SIZE == crypto_aead_chacha20poly1305_ietf_KEYBYTES, "");
_Static_assert(PROOF_SIZE == crypto_aead_chacha20poly1305_ietf_ABYTES, "");

static const char magic[4] = {'w', 'e', 'f', 't'};

/* A keyed hash of a purpose and two parts, whose sizes the purpose fixes. */
static void digest(void *out, size_t size, const struct key *key, const char *purpose,
                   struct iovec first, struct iovec second)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, key->bytes, KEY_SIZE, size);
    crypto_generichash_update(&state, (const unsigned char *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, first.iov_base, first.iov_len);
    crypto_generichash_update(&state, second.iov_base, second.iov_len);
    crypto_generichash_final(&state, out, size);
}

#define PART(object) ((struct iovec){(void *)&(object), sizeof(object)})

struct key admission_key(const struct address *acceptor, const struct key *job_key)
{
    struct key key;
    digest(&key, sizeof key, job_key, "admission", PART(acceptor->token), PART(acceptor->version));
    return key;
}

struct preamble preamble_make(enum verdict verdict)
{
    struct preamble preamble = {.version = WIRE_VERSION, .verdict = (uint8_t)verdict};
    memcpy(preamble.magic, magic, sizeof magic);
    return preamble;
}

enum verdict preamble_check(const struct preamble *preamble)
{
    if (memcmp(preamble->magic, magic, sizeof magic) != 0)
        return VERDICT_NOT_WEFT;
    if (preamble->version != WIRE_VERSION)
        return VERDICT_OTHER_VERSION;
    return preamble->verdict < VERDICT_NOT_WEFT ? preamble->verdict : VERDICT_NOT_WEFT;
}

struct key handshake_key(const struct address *acceptor, const struct key *job_key,
                         const struct hello *hello, const struct challenge *challenge)
{
    struct key admission = admission_key(acceptor, job_key);
    struct key key;
    digest(&key, sizeof key, &admission, "connection", PART(*hello), PART(challenge->nonce));
    return key;
}

void challenge_sign(struct challenge *challenge, const struct key *key)
{
    digest(challenge->proof, PROOF_SIZE, key, "challenge", PART(challenge->preamble),
           PART(challenge->nonce));
}

bool challenge_verify(const struct challenge *challenge, const struct key *key)
{
    struct challenge expected = *challenge;
    challenge_sign(&expected, key);
    return crypto_verify_16(expected.proof, challenge->proof) == 0;
}

/* A key seals one message from each role, so the role serves as the cipher's nonce. */
void introduction_seal(const struct introduction *plain, enum role speaker, const struct key *key,
                       struct sealed_introduction *sealed)
{
    uint8_t nonce[crypto_aead_chacha20poly1305_ietf_NPUBBYTES] = {(uint8_t)speaker};
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(sealed->text, sealed->proof, NULL,
                                                       (const uint8_t *)plain, sizeof *plain, NULL,
                                                       0, NULL, nonce, key->bytes);
}

bool introduction_is_well_formed(const struct introduction *plain)
{
    if (address_check(&plain->address) < 0 ||
        !interfaces_are_valid(plain->interfaces, plain->interface_count) ||
        plain->verdict > VERDICT_NO_SESSION || plain->host[HOST_NAME_SIZE - 1] != '\0')
        return false;
    return plain->my_session != 0 || plain->verdict != VERDICT_WELCOME;
}

bool introduction_open(const struct sealed_introduction *sealed, enum role speaker,
                       const struct key *key, struct introduction *plain)
{
    uint8_t nonce[crypto_aead_chacha20poly1305_ietf_NPUBBYTES] = {(uint8_t)speaker};
    return crypto_aead_chacha20poly1305_ietf_decrypt_detached((uint8_t *)plain, NULL, sealed->text,
                                                              sizeof sealed->text, sealed->proof,
                                                              NULL, 0, nonce, key->bytes) == 0 &&
           introduction_is_well_formed(plain);
}

struct local_hello local_hello_make(const struct address *from, const struct address *to,
                                    const struct key *job_key)
{
    struct local_hello hello = {.preamble = preamble_make(VERDICT_WELCOME), .address = *from};
    struct key admission = admission_key(to, job_key);
    digest(hello.proof, PROOF_SIZE, &admission, "local", PART(hello.preamble), PART(hello.address));
    return hello;
}

enum verdict local_hello_check(const struct local_hello *hello, const struct address *self,
                               const struct key *job_key)
{
    enum verdict verdict = preamble_check(&hello->preamble);
    if (verdict != VERDICT_WELCOME)
        return verdict;
    if (address_check(&hello->address) < 0 || address_is_named(&hello->address))
        return VERDICT_NOT_WEFT;
    struct local_hello expected = local_hello_make(&hello->address, self, job_key);
    return crypto_verify_16(expected.proof, hello->proof) == 0 ? VERDICT_WELCOME
                                                               : VERDICT_WRONG_KEY;
}

int verdict_error(enum verdict verdict)
{
    switch (verdict) {
    case VERDICT_OTHER_VERSION:
        return EPROTONOSUPPORT;
    case VERDICT_NO_DESCRIPTORS:
        return EMFILE;
    case VERDICT_WRONG_KEY:
    case VERDICT_ENCRYPTS:
    case VERDICT_IN_THE_CLEAR:
        return EACCES;
    default:
        return ECONNREFUSED;
    }
}

const char *verdict_text(enum verdict verdict)
{
    static const char *const texts[] = {
        [VERDICT_WELCOME] = "answered",
        [VERDICT_OTHER_VERSION] = "runs a weft with another wire version",
        [VERDICT_SOMEONE_ELSE] = "answered as another process",
        [VERDICT_NO_DESCRIPTORS] = "has run out of file descriptors (raise ulimit -n there)",
        [VERDICT_NO_SESSION] = "has closed, or has given this process up for lost",
        [VERDICT_NOT_WEFT] = "does not speak weft's protocol",
        [VERDICT_WRONG_KEY] = "holds a different key (compare FI_WEFT_KEY_FILE)",
        [VERDICT_ENCRYPTS] = "has FI_WEFT_ENCRYPT=on, and this process has FI_WEFT_ENCRYPT=off",
        [VERDICT_IN_THE_CLEAR] = "has FI_WEFT_ENCRYPT=off, and this process has FI_WEFT_ENCRYPT=on",
    };
    return texts[verdict];
}
