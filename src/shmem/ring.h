/* Signals and messages between the PEs of a collective.
 *
 * Every algorithm talks only to PEs that are a power of two ahead or behind on a ring. So a PE
 * needs a few dozen links however large the job, and each link has a single sender. A team's links
 * are in scratch memory, with mailboxes for short messages. An active set's are the words of its
 * pSync.
 *
 * Whatever does not go by mail is fetched by its receiver, so nothing is ever written to the user's
 * memory on a PE that has not yet entered the collective. */
#pragma once

#include "shmem/memory.h"

enum {
    LINK_COUNT = 60,
    SPARE_WORDS = 2, /* after the links, for values that have to be symmetric */
    MAILBOXES = 8,
    MAIL_MAX = KIB - 16,
};

/* The part of a link that other PEs write. Counts only rise. */
struct port {
    _Alignas(CACHE_LINE) uint64_t signals;
    _Alignas(CACHE_LINE) uint64_t emptied; /* of the letters that went out on this link */
    _Alignas(CACHE_LINE) struct mailbox {
        uint64_t stamp; /* the letter's number and size */
        _Alignas(max_align_t) char bytes[MAIL_MAX];
    } mailboxes[MAILBOXES];
};

struct team_scratch {
    uint64_t spare[SPARE_WORDS];
    struct port ports[LINK_COUNT];
};

struct link {
    uint64_t signals_out, signals_in, letters_out, letters_in;
};

struct ring {
    const char *routine;
    const int *pes; /* in the world team, by rank */
    int size, me;
    struct link *links; /* with `ports`, or null */
    struct port *ports;
    uint64_t *words; /* of pSync */
};

/* A range of a symmetric array, which continues from the array's start if it passes the end. */
struct parcel {
    const void *array;
    size_t array_size, offset, size;
};

/* into[i] = into[i] OP from[i], over that many bytes. */
typedef void combiner(void *restrict into, const void *restrict from, size_t size);

static inline struct parcel whole(const void *array, size_t size)
{
    return (struct parcel){array, size, 0, size};
}

/* `distance` is at most the ring's size, either way. */
static inline int ring_ahead(const struct ring *ring, int distance)
{
    int rank = ring->me + distance;
    if (rank < 0)
        return rank + ring->size;
    return rank < ring->size ? rank : rank - ring->size;
}

void ring_signal(const struct ring *ring, int to);
void ring_await(const struct ring *ring, int from);

/* A parcel must stay unchanged from its offer until it is settled. */
void ring_offer(const struct ring *ring, int to, struct parcel parcel);
void ring_settle(const struct ring *ring, int to, struct parcel parcel);

/* Copies the parcel to the same offsets of `into`, or combines it with what is there. */
void ring_take(const struct ring *ring, int from, struct parcel parcel, void *into,
               combiner *combine);

void ring_send(const struct ring *ring, int to, struct parcel parcel);

/* Leaves a team's scratch memory zeroed, with nothing on its way there. */
void links_retire(const struct link *links, struct team_scratch *scratch);

/* Zeroed private memory. A collective cannot fail on one PE alone, so a shortage ends the job. */
void *collective_memory(const char *routine, size_t count, size_t size);
