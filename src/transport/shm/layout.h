/* What processes on one host share. Each worker has one segment, and a ring for each peer that it
 * sends to. Any change here needs a new WIRE_VERSION. */
#pragma once

#include "proto/wire.h"

enum {
    LINE_PAIR = 2 * CACHE_LINE, /* processors fetch lines in pairs */
    RING_SIZE = 32 * KIB,
    RING_EXTENT_MIN = 4 * KIB, /* one page */
    RING_BODY_MAX = HEADER_MAX + PAYLOAD_ASSURED,
    CMA_SLOTS = 256,
    DOORBELL_WORDS = 64,
    DOORBELL_BITS = DOORBELL_WORDS * 64,
    CELL_PAYLOAD = 32 * KIB,
    /* Between the bodies in a cell, so that reading one does not prefetch the next as it is
       written. */
    CELL_GAP = KIB,
    CELL_SIZE = HEADER_MAX + CELL_PAYLOAD + 4 * CELL_GAP,
    CELLS = 128,
};

/* Only in a ring, and with no body: the next frame is at the start of the next lap. */
enum { FRAME_REWIND = UINT8_MAX };

struct shm_segment {
    /* The doorbell has a bit for each ring that was written to while it was not polled. The summary
     * has one for each of its words, and shares a line with the first few. */
    _Alignas(LINE_PAIR) _Atomic uint64_t summary;
    _Atomic uint64_t doorbell[DOORBELL_WORDS];
    _Alignas(LINE_PAIR) atomic_bool asleep; /* so the doorbell needs a byte on a socket too */
    /* The pool: bodies too long for a ring, for all of this worker's peers. */
    _Alignas(4 * KIB) char cells[CELLS * CELL_SIZE];
};

/* One writer and one reader. Frames start on cache lines; the lap in a frame's first word says that
 * it is new, so the reader never writes to `frames`. */
struct ring {
    _Alignas(LINE_PAIR) _Atomic uint64_t head;   /* the receiver's position, published in batches */
    _Alignas(LINE_PAIR) atomic_bool wants_space; /* the sender sleeps until `head` moves */

    /* From the receiver: how it learns of a frame. See doorbell.c. */
    _Alignas(LINE_PAIR) atomic_bool is_polled;
    atomic_bool wants_byte;   /* the sender clears it, and sends one */
    atomic_uint doorbell_bit; /* 1 + the ring's number in the receiver's doorbell, or 0 for none */

    /* From the sender, before it passes the ring on. */
    bool allows_cma;
    int32_t rank;               /* as launcher_rank() */
    uint64_t mapped_at, cookie; /* finding the one at the other proves a process id */

    /* A frame that starts near the end runs on past it, and the lines it covers are skipped. */
    _Alignas(LINE_PAIR) char frames[RING_SIZE + RING_BODY_MAX];

    _Alignas(LINE_PAIR) _Atomic uint64_t cma_slots[CMA_SLOTS]; /* see cma.c */
};

static inline uint16_t ring_lap(uint64_t position)
{
    return (uint16_t)(position / RING_SIZE + 1);
}

static inline uint64_t ring_lap_start(uint64_t position)
{
    return position - position % RING_SIZE;
}

static inline size_t ring_span(size_t body_size)
{
    return round_up(sizeof(struct frame) + body_size, CACHE_LINE);
}

static inline _Atomic uint64_t *ring_word(struct ring *ring, uint64_t position)
{
    return (_Atomic uint64_t *)(ring->frames + position % RING_SIZE);
}

union frame_word {
    struct frame frame;
    uint64_t word;
};
