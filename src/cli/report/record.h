/* One worker's statistics file, checked. docs/statistics.md describes the format. */
#pragma once

#include "cli/support.h"

#include <jansson.h>

enum { SIZE_CLASSES = 63 };

/* Counts are doubles from here on, so that no file can make a sum overflow. */
struct traffic {
    double operations, bytes;
};

struct record_peer {
    uint64_t id;
    bool is_tcp;
    double operations, sent, fetched;
};

struct record_wait {
    uint64_t id;
    double time_us;
};

struct counters {
    double unexpected_messages, unexpected_peak_messages, unexpected_peak_bytes;
    double replays, replayed_bytes, failovers, lost_peers, events_dropped;
};

struct rail {
    const char *name;
    double mbit_per_s, sent, received;
};

struct collective {
    const char *kind;
    double calls, bytes, time_us;
};

struct event {
    double time_ms;
    const char *kind, *rail, *peer_host, *why;
    const struct record *record;
};

struct record {
    json_t *json; /* owns the texts */
    const char *program, *host, *job;
    const char *last; /* what it was doing, or null in a file of the first release */
    bool has_launcher, knows_encryption, is_encrypted;
    bool is_cut_short;
    int rank, size; /* the size is 0 if the launcher did not say */
    uint64_t process;
    double started_ms, ended_ms, waited_us;
    struct counters counters;
    struct traffic sizes[SIZE_CLASSES]; /* class k is up to 2^k bytes */

    uint64_t *ids;
    struct record_peer *peers;
    struct record_wait *waits;
    struct rail *rails;
    struct event *events;
    struct collective *collectives;
    size_t id_count, peer_count, wait_count, rail_count, event_count, collective_count;

    /* For sorting into jobs. */
    struct record *leader;           /* of the workers that are known to belong together */
    const struct record *job_leader; /* the same for all of a job */
};

struct problem {
    char text[512];
};

/* Null, with the reason, if the file will not do. */
struct record *record_load(const char *path, struct problem *problem);
void record_free(struct record *record);

/* document.c: a file's JSON, however an editor has saved it. */
json_t *document_load(const char *path, struct problem *problem);

/* Returns false. */
bool complain(struct problem *problem, const char *format, ...) PRINTF_LIKE(2);
