#include "proto/cipher.h"

#include "base/log.h"
#include "base/tuning.h"

#include <endian.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

/* At most 4 GiB under one key, where TLS 1.3 allows AES-GCM about 360 GiB. */
enum { MESSAGES_PER_KEY = 1 << 16, NONCE_PADDING = 4 };

static EVP_CIPHER *algorithms[CIPHER_KINDS];

/* A library context of weft's own is never freed. So goodbyes can still be sealed after OpenSSL's
 * exit handler has run, and the application's use of OpenSSL is left alone. */
static void fetch_algorithms(void)
{
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    algorithms[CIPHER_AESGCM] = library ? EVP_CIPHER_fetch(library, "AES-256-GCM", NULL) : NULL;
    algorithms[CIPHER_CHACHAPOLY] =
        library ? EVP_CIPHER_fetch(library, "ChaCha20-Poly1305", NULL) : NULL;
}

static bool has_aes_instructions(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
#elif defined(__aarch64__)
    return (getauxval(AT_HWCAP) & (HWCAP_AES | HWCAP_PMULL)) == (HWCAP_AES | HWCAP_PMULL);
#else
    return false;
#endif
}

enum cipher_kind cipher_choose(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithms);
    if (algorithms[CIPHER_AESGCM] && algorithms[CIPHER_CHACHAPOLY])
        return tuning.aes && has_aes_instructions() ? CIPHER_AESGCM : CIPHER_CHACHAPOLY;
    log_error("FI_WEFT_ENCRYPT: this OpenSSL lacks AES-256-GCM or ChaCha20-Poly1305");
    return CIPHER_NONE;
}

const char *cipher_name(enum cipher_kind kind)
{
    return kind == CIPHER_AESGCM ? "AESGCM" : "ChaChaPoly";
}

bool cipher_init(struct cipher *cipher, enum cipher_kind kind, const struct key *key)
{
    *cipher = (struct cipher){.context = EVP_CIPHER_CTX_new(), .kind = kind};
    return cipher->context &&
           EVP_CipherInit_ex2(cipher->context, algorithms[kind], key->bytes, NULL, true, NULL);
}

void cipher_wipe(struct cipher *cipher)
{
    EVP_CIPHER_CTX_free(cipher->context); /* which clears its key */
    cipher->context = NULL;
}

static bool begin(struct cipher *cipher, uint64_t number, bool is_sealing)
{
    uint8_t nonce[NONCE_PADDING + sizeof number] = {0};
    number = cipher->kind == CIPHER_AESGCM ? htobe64(number) : htole64(number);
    memcpy(nonce + NONCE_PADDING, &number, sizeof number);
    return EVP_CipherInit_ex2(cipher->context, NULL, NULL, nonce, is_sealing, NULL);
}

/* With no `out`, it takes associated data. */
static bool update(struct cipher *cipher, void *out, struct iovec in)
{
    return in.iov_len == 0 ||
           EVP_CipherUpdate(cipher->context, out, &(int){0}, in.iov_base, (int)in.iov_len);
}

/* Noise's Rekey(), which both ends call after the same message. */
static COLD bool rekey(struct cipher *cipher)
{
    struct key key = {0};
    bool is_done = begin(cipher, UINT64_MAX, true) &&
                   update(cipher, &key, (struct iovec){&key, sizeof key}) &&
                   EVP_CipherInit_ex2(cipher->context, NULL, key.bytes, NULL, true, NULL);
    OPENSSL_cleanse(&key, sizeof key);
    return is_done;
}

static bool advance(struct cipher *cipher)
{
    return likely(++cipher->nonce % MESSAGES_PER_KEY != 0) || rekey(cipher);
}

bool cipher_seal(struct cipher *cipher, struct iovec associated, const struct iovec *pieces,
                 size_t count, void *sealed)
{
    uint8_t *out = sealed;
    bool is_good = begin(cipher, cipher->nonce, true) && update(cipher, NULL, associated);
    for (size_t i = 0; i < count && is_good; out += pieces[i++].iov_len)
        is_good = update(cipher, out, pieces[i]);
    return is_good && EVP_CipherFinal_ex(cipher->context, out, &(int){0}) &&
           EVP_CIPHER_CTX_ctrl(cipher->context, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, out) > 0 &&
           advance(cipher);
}

bool cipher_open(struct cipher *cipher, struct iovec associated, const void *sealed, size_t size,
                 void *plain)
{
    if (size < TAG_SIZE)
        return false;
    struct iovec text = {(void *)sealed, size - TAG_SIZE};
    uint8_t *tag = (uint8_t *)text.iov_base + text.iov_len, nothing;
    return begin(cipher, cipher->nonce, false) && update(cipher, NULL, associated) &&
           update(cipher, plain, text) &&
           EVP_CIPHER_CTX_ctrl(cipher->context, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) > 0 &&
           EVP_CipherFinal_ex(cipher->context, &nothing, &(int){0}) > 0 && advance(cipher);
}
