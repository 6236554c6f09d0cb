/* Every frame that passes between peers. Integers are little-endian, as on all supported hosts.
 * Any change here, or in handshake.h, needs a new WIRE_VERSION. */
#pragma once

#include "base/compiler.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire format is little-endian");

struct PACKED frame {
    uint32_t size; /* of the body that follows */
    uint8_t type;
    uint8_t flags;
    uint16_t lap; /* in a shared-memory ring, what makes the frame visible; 0 elsewhere */
};
_Static_assert(sizeof(struct frame) == 8, "a ring publishes a frame with one store");

enum frame_type {
    /* The engine's frames: each takes effect once, in order. */
    FRAME_MESSAGE = 1,    /* wire_message, whole payload */
    FRAME_FIRST,          /* wire_first, start of the payload */
    FRAME_MORE,           /* the next part of the payload that the last request began */
    FRAME_RTS,            /* wire_message_rts: the payload waits at the sender */
    FRAME_CTS,            /* wire_cts: the sink is ready for that payload */
    FRAME_REVALIDATE,     /* wire_count: zero-copy data came late; is its source still open? */
    FRAME_VALID,          /* wire_count: it is */
    FRAME_FIN,            /* wire_status: the sink has all that it wants of the payload */
    FRAME_WITHDRAWN,      /* wire_status: the source has cancelled the rendezvous */
    FRAME_CONFIRMED,      /* wire_count: so many requests with FLAG_CONFIRM have taken effect */
    FRAME_FAILED,         /* wire_status: the next such request has not */
    FRAME_WRITE,          /* wire_access, whole payload */
    FRAME_WRITE_FIRST,    /* wire_span, start of the payload */
    FRAME_WRITE_RTS,      /* wire_write_rts */
    FRAME_READ,           /* wire_span */
    FRAME_ATOMIC,         /* wire_atomic, operands, values to compare with */
    FRAME_FLUSH,          /* asks only to be confirmed */
    FRAME_LAYOUT,         /* wire_count with its size, start of a typemap */
    FRAME_LOCK,           /* wire_lock */
    FRAME_GRANT,          /* wire_status with the region's key: how a request for its lock ended */
    FRAME_RESULT,         /* the next part of what the oldest unanswered request fetches */
    FRAME_RESULT_RTS,     /* wire_rts for all of that */
    FRAME_CREDIT,         /* wire_count: so many more bytes of messages may be sent */
    FRAME_CREDIT_RECLAIM, /* give back what is left above CREDIT_MIN */
    FRAME_CREDIT_RETURN,  /* wire_count: the answer */
    FRAME_BYE,            /* the sender has no more use for the session, or agrees to end it */
    FRAME_STAY,           /* the answer to a BYE that came too early */
    FRAME_QUESTION,       /* wire_question: what is the receiver doing? */
    FRAME_STATUS,         /* wire_count with that question's survey, and a rank's status */
    FRAME_GONE,           /* the sender's worker is closing; keep this one last */

    /* The transports' own. */
    FRAME_CHUNK = 0x80, /* wire_chunk, part of a transfer */
    FRAME_IN_POOL,      /* shared memory, wire_in_pool: a frame whose body lies in the pool */
    FRAME_ACK,          /* TCP, wire_ack */
    FRAME_RESUME,       /* TCP, wire_count: engine frames go on from this position, on this path */
    FRAME_DROP,         /* TCP, wire_count: close the path with this id */
    FRAME_INTERFACES,   /* TCP, wire_count with the list's version, then the sender's interfaces */
    FRAME_SUSPEND,      /* TCP, wire_ack: the sender needs this idle connection's descriptor */
    FRAME_DAMAGED, /* wire_ack: the last frame on a connection on which a record was not authentic
                    */
};

enum frame_flag {
    /* Requests. */
    FLAG_TAGGED = 1 << 0,
    FLAG_DATA = 1 << 1,
    FLAG_CONFIRM = 1 << 2,
    FLAG_AWAIT_MATCH = 1 << 3, /* do not fetch this payload until a receive takes it */
    FLAG_NO_CREDIT = 1 << 4,   /* this message would have been eager, with more credit */
    FLAG_SCATTERED = 1 << 3,   /* an access follows the last LAYOUT, from the offset in `data` */

    /* The high bits of a WRITE count confirmations, as a CONFIRMED before it would. */
    CONFIRMATIONS_SHIFT = 4,

    FLAG_OVERDRAFT = 1 << 0, /* CREDIT: until the next one, send only inject sizes eagerly */
    FLAG_ABRUPT = 1 << 0,    /* GONE: the process is exiting without having closed */
    FLAG_RECEIPT = 1 << 0,   /* CHUNK: acknowledge at once, for the sender is timing its rails */
    FLAG_FAULT = 1 << 0,     /* DROP: the path has failed, and was not merely redundant */
};

enum {
    HEADER_MAX = 128,          /* of any body, before its payload */
    PAYLOAD_INLINE = 2 * KIB,  /* up to here, a ring is the quickest place for it */
    PAYLOAD_ASSURED = 4 * KIB, /* a channel takes this much in one frame, or nothing */
    PAYLOAD_MAX = 64 * KIB,
    EAGER_MAX = 256 * KIB,    /* of a payload in parts; a longer one must go by rendezvous */
    CHUNK_GRANULE = 64 * KIB, /* over TCP, chunks start at multiples of this */
};

/* A message costs credit for its description, and for its payload if that goes eagerly. */
enum { CREDIT_MIN = 16 * KIB, CREDIT_PER_MESSAGE = 256 };

/* Zero-copy data that arrives this soon after its CTS is sure to be intact. */
enum { ZERO_COPY_HOLD_MS = 10 };

struct PACKED wire_message {
    uint32_t to, from; /* endpoints */
    uint64_t tag, data;
};
_Static_assert(sizeof(struct wire_message) == 24, "32 bytes of payload fit the first cache line");

struct PACKED wire_first {
    struct wire_message message;
    uint64_t size;
};

/* What a transport needs to know about the other end of a transfer. */
struct PACKED transfer_hint {
    uint64_t address;
    uint32_t claim;
    uint32_t method; /* over TCP, whether the source is zero-copy */
};

/* A payload that waits at its source. */
struct PACKED wire_rts {
    uint64_t id, size;
    struct transfer_hint hint;
};

struct PACKED wire_message_rts {
    struct wire_message message;
    struct wire_rts rts;
};

/* A place in a region. */
struct PACKED wire_access {
    uint32_t to, from; /* endpoints */
    uint64_t key, address, data;
};

struct PACKED wire_span {
    struct wire_access access;
    uint64_t size;
};

struct PACKED wire_write_rts {
    struct wire_access access;
    struct wire_rts rts;
};

struct PACKED wire_atomic {
    struct wire_access access;
    uint8_t op, type;
    uint16_t fetches;
    uint32_t count;
};
_Static_assert(sizeof(struct wire_atomic) == 40, "a 64-bit compare-and-swap fits one cache line");

struct PACKED wire_lock {
    uint64_t key;
    uint32_t action; /* of `enum lock_action` */
};

struct PACKED wire_cts {
    uint64_t id, size;
    struct transfer_hint hint;
};

struct PACKED wire_status {
    uint64_t id;
    uint32_t error; /* a Linux errno, or 0 */
};

struct PACKED wire_count {
    uint64_t value;
};

enum { SUSPECTS_MAX = 8 };

struct PACKED wire_question {
    uint64_t survey;
    uint64_t job; /* a hash of its name and size */
    uint32_t first,
        end;         /* the ranks to pass it on to; with `end` of UINT32_MAX, all that are known */
    int32_t watcher; /* the rank that is watching for a stall, or negative */
    int32_t suspects[SUSPECTS_MAX]; /* that did not answer the last one, or negative */
};

struct PACKED wire_chunk {
    uint64_t id, offset; /* no transfer has id 0: such a chunk only asks for a receipt */
};

struct PACKED wire_in_pool {
    struct frame frame;
    uint32_t offset;
};

struct PACKED wire_ack {
    uint64_t position; /* bytes of engine frames taken, in the whole session */
    uint64_t chunks;   /* taken from this path */
};
