/* The messages that open a connection, and their cryptography.
 *
 *   dialler                                acceptor
 *   hello: both ids, a nonce          ->
 *                                     <-   challenge: a nonce, and proof of token and key
 *   introduction, sealed              ->
 *                                     <-   introduction, sealed, with the verdict
 *
 * The sealing key hangs on the acceptor's token, the key file, both ids and both nonces, so a
 * recorded handshake opens nothing.
 *
 * With encryption, the first two messages carry a Noise handshake in place of the proof. The
 * introductions are its first transport messages, and records follow.
 *
 * A look-up of a named service is the same exchange with a token of zeros. Its hello has zeros for
 * both ids, the dialler tells nothing of itself, and the connection ends after the answer. */
#pragma once

#include "proto/channel.h"
#include "proto/interface.h"
#include "proto/noise.h"

enum { NONCE_SIZE = 16, PROOF_SIZE = TAG_SIZE };

enum verdict {
    VERDICT_WELCOME,
    VERDICT_OTHER_VERSION,
    VERDICT_SOMEONE_ELSE,
    VERDICT_NO_DESCRIPTORS,
    VERDICT_NO_SESSION, /* it has ended this session, or will not start one */
    VERDICT_WRONG_KEY,
    VERDICT_ENCRYPTS,
    VERDICT_IN_THE_CLEAR,
    VERDICT_NOT_WEFT,
};

/* Starts the first message each way, and keeps this form in every wire version. */
struct PACKED preamble {
    char magic[4];
    uint8_t version;
    uint8_t verdict; /* nothing follows unless it is a welcome */
    uint8_t cipher;  /* of a hello: the dialler's choice, as an `enum cipher_kind` */
    uint8_t reserved;
};

struct PACKED hello {
    struct preamble preamble;
    struct public_id dialler, acceptor;
    uint8_t nonce[NONCE_SIZE];
};

struct PACKED challenge {
    struct preamble preamble;
    uint8_t nonce[NONCE_SIZE];
    uint8_t proof[PROOF_SIZE];
};

struct PACKED encrypted_hello {
    struct hello hello; /* the prologue */
    struct noise_message noise;
};

struct PACKED encrypted_challenge {
    struct preamble preamble;
    struct noise_message noise;
};

struct PACKED introduction {
    struct address address;
    uint64_t my_session;         /* each worker numbers its sessions upwards from 1 */
    uint64_t your_session;       /* 0 if not known yet */
    uint32_t link;               /* of the speaker's end of this connection */
    uint32_t interfaces_version; /* rises whenever the speaker's list changes */
    int32_t rank;                /* the speaker's number in its job, or negative */
    uint8_t verdict;
    uint8_t is_lane; /* the connection will carry only the dialler's chunks */
    uint8_t interface_count;
    char host[HOST_NAME_SIZE];
    struct interface interfaces[INTERFACES_MAX];
};

struct PACKED sealed_introduction {
    uint8_t text[sizeof(struct introduction)];
    uint8_t proof[PROOF_SIZE];
};

enum role { ROLE_DIALLER, ROLE_ACCEPTOR };

/* Inside a host the kernel vouches for the connection, and this one message does. */
struct PACKED local_hello {
    struct preamble preamble;
    struct address address;
    uint8_t proof[PROOF_SIZE];
};

struct preamble preamble_make(enum verdict verdict);
enum verdict preamble_check(const struct preamble *preamble);

/* What whoever may talk to that worker knows. `job_key` is the hash of the key file, or all zeros.
 */
struct key admission_key(const struct address *acceptor, const struct key *job_key);

struct key handshake_key(const struct address *acceptor, const struct key *job_key,
                         const struct hello *hello, const struct challenge *challenge);

void challenge_sign(struct challenge *challenge, const struct key *key);
bool challenge_verify(const struct challenge *challenge, const struct key *key);

void introduction_seal(const struct introduction *plain, enum role speaker, const struct key *key,
                       struct sealed_introduction *sealed);

bool introduction_is_well_formed(const struct introduction *plain);

/* False unless it is authentic and well-formed. */
bool introduction_open(const struct sealed_introduction *sealed, enum role speaker,
                       const struct key *key, struct introduction *plain);

struct local_hello local_hello_make(const struct address *from, const struct address *to,
                                    const struct key *job_key);
enum verdict local_hello_check(const struct local_hello *hello, const struct address *self,
                               const struct key *job_key);

int verdict_error(enum verdict verdict);

/* Completes "the peer ...". */
const char *verdict_text(enum verdict verdict);
