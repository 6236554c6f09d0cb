/* The counters of FI_WEFT_STATS. Without that setting every pointer to them is null, and a hook is
 * one branch. docs/statistics.md describes the file. */
#pragma once

#include "base/map.h"
#include "base/settings.h"
#include "transport/transport.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define ID_FORMAT "%016" PRIx64

enum {
    STATS_IDS_MAX = 16,
    STATS_SIZE_CLASSES = 63,
    STATS_EVENTS_MAX = 256,
    STATS_WHY_SIZE = 256,
    STATS_COLLECTIVES = 16
};

/* Outlives its peer, which may be removed and added again. */
struct peer_stats {
    struct stats *stats;
    uint64_t operations, sent, fetched;
    uint64_t awaited;      /* for how long, in nanoseconds */
    const char *transport; /* null until it has had a channel */
    struct public_id id;
};

struct stats_event {
    uint64_t time_ms;
    const char *kind;
    char rail[INTERFACE_NAME_SIZE], host[HOST_NAME_SIZE], why[STATS_WHY_SIZE];
};

struct collective_stats {
    const char *name; /* null until it has been called */
    uint64_t calls, bytes, time;
};

struct stats {
    struct {
        uint64_t operations, bytes;
    } sizes[STATS_SIZE_CLASSES]; /* class k holds what is longer than class k - 1, up to 2^k */
    struct {
        uint64_t total, waiting, peak, peak_bytes;
    } unexpected;
    struct collective_stats collectives[STATS_COLLECTIVES];
    struct map peers; /* by the first word of the peer's id */

    uint64_t lost_peers;
    struct stats_event events[STATS_EVENTS_MAX];
    uint64_t event_count; /* with those that were overwritten */

    struct public_id ids[STATS_IDS_MAX]; /* the worker's, then its services' */
    size_t id_count;
    uint64_t started_ms;
    bool is_encrypted;
    char directory[PATH_MAX];

    /* A thread of its own saves them now and then, so that no rank waits for a file system. */
    pthread_t saver;
    pthread_mutex_t mutex; /* held while the file is written; taken after the worker's lock */
    pthread_cond_t ended;
    bool has_ended;
};

struct worker;

/* Leaves `*opened` null if the setting is off. Logs why a directory will not do. */
int stats_open(const struct settings *settings, struct stats **opened);

/* These accept null for the statistics. */
void stats_free(struct stats *stats);
void stats_add_identity(struct stats *stats, struct public_id id);
struct peer_stats *stats_for_peer(struct stats *stats, struct public_id id);
void stats_note_channel(struct peer_stats *peer, const char *transport);
void stats_note_loss(struct stats *stats, const char *why);
void stats_note_path(struct stats *stats, const char *kind, struct path_news path, const char *why);

/* stats_saver.c. The second needs the worker's lock, and the others must not have it. */
int stats_start_saving(struct worker *worker);
void stats_save_last(struct worker *worker, const char *last);
void stats_join_saver(struct stats *stats);

/* stats_file.c, with the lock. `last` is what the rank was doing. */
void stats_render(FILE *out, const struct worker *worker, const char *last, bool has_ended);

/* The first half of the events stay, and the other half of the room holds the latest. */
static inline size_t stats_event_slot(uint64_t number)
{
    const size_t half = STATS_EVENTS_MAX / 2;
    return number < half ? number : half + number % half;
}

static ALWAYS_INLINE void stats_count_operation(struct peer_stats *peer, size_t size)
{
    size_t size_class = size > 1 ? 64 - (size_t)__builtin_clzll(size - 1) : 0;
    size_class = min_u64(size_class, STATS_SIZE_CLASSES - 1);
    peer->operations++;
    peer->stats->sizes[size_class].operations++;
    peer->stats->sizes[size_class].bytes += size;
}

static ALWAYS_INLINE void stats_count_sent(struct peer_stats *peer, size_t size)
{
    if (unlikely(peer)) {
        peer->sent += size;
        stats_count_operation(peer, size);
    }
}

static inline void stats_count_fetched(struct peer_stats *peer, size_t size)
{
    if (unlikely(peer)) {
        peer->fetched += size;
        stats_count_operation(peer, size);
    }
}

static inline void stats_add_unexpected(struct stats *stats)
{
    if (unlikely(stats)) {
        stats->unexpected.total++;
        stats->unexpected.peak = max_u64(stats->unexpected.peak, ++stats->unexpected.waiting);
    }
}

static inline void stats_remove_unexpected(struct stats *stats)
{
    if (unlikely(stats))
        stats->unexpected.waiting--;
}

static inline void stats_note_unexpected_bytes(struct stats *stats, size_t held)
{
    if (unlikely(stats))
        stats->unexpected.peak_bytes = max_u64(stats->unexpected.peak_bytes, held);
}
