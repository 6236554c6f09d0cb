#include "cli/report/summary.h"

#include <math.h>

static void add_traffic(struct traffic *sum, struct traffic more)
{
    sum->operations += more.operations;
    sum->bytes += more.bytes;
}

static void note_missing(struct summary *summary, int first, int last)
{
    char *text = summary->missing;
    size_t at = strlen(text), room = sizeof summary->missing - at;
    if (first > last || strchr(text, '.'))
        return;
    if (room < sizeof ", 2147483647-2147483647, ...")
        snprintf(text + at, room, ", ...");
    else
        snprintf(text + at, room, first == last ? "%s%d" : "%s%d-%d", at ? ", " : "", first, last);
}

static void count_ranks_and_hosts(struct summary *summary)
{
    json_t *hosts = json_object();
    int next = 0;
    for (size_t i = 0; i < summary->record_count; i++) {
        const struct record *record = summary->records[i];
        note_missing(summary, next, record->rank - 1);
        summary->ranks_present += record->rank >= next;
        next = record->rank + 1;
        json_object_set_new(hosts, record->host, json_null());
    }
    summary->ranks = summary->records[0]->size > 0 ? summary->records[0]->size : next;
    note_missing(summary, next, summary->ranks - 1);
    summary->hosts = json_object_size(hosts);
    json_decref(hosts);
}

static void add_counters(struct summary *summary, const struct record *record)
{
    struct counters *sum = &summary->counters;
    const struct counters *more = &record->counters;
    sum->unexpected_messages += more->unexpected_messages;
    sum->replays += more->replays;
    sum->replayed_bytes += more->replayed_bytes;
    sum->failovers += more->failovers;
    sum->lost_peers += more->lost_peers;
    sum->events_dropped += more->events_dropped;
    if (more->unexpected_peak_messages > sum->unexpected_peak_messages) {
        sum->unexpected_peak_messages = more->unexpected_peak_messages;
        summary->peak_messages_rank = record->rank;
    }
    if (more->unexpected_peak_bytes > sum->unexpected_peak_bytes) {
        sum->unexpected_peak_bytes = more->unexpected_peak_bytes;
        summary->peak_bytes_rank = record->rank;
    }
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        add_traffic(&summary->sizes[i], record->sizes[i]);
    summary->started_ms = fmin(summary->started_ms, record->started_ms);
    summary->ended_ms = fmax(summary->ended_ms, record->ended_ms);
}

/* What a worker has fetched went the other way. */
static void add_peer(struct summary *summary, const struct record *record,
                     const struct record_peer *peer, const struct record *other)
{
    struct traffic both_ways = {peer->operations, peer->sent + peer->fetched};
    add_traffic(peer->is_tcp ? &summary->tcp : &summary->shm, both_ways);
    if (!other || other->job_leader != record->job_leader) {
        summary->bytes_to_unknown += both_ways.bytes;
        return;
    }
    if (peer->is_tcp && equal(record->host, other->host))
        summary->tcp_bytes_inside_hosts += both_ways.bytes;
    summary->pairs[summary->pair_count++] =
        (struct pair){record, other, peer->is_tcp, {peer->operations, peer->sent}};
    if (peer->fetched > 0)
        summary->pairs[summary->pair_count++] =
            (struct pair){other, record, peer->is_tcp, {0, peer->fetched}};
}

static int by_ranks(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return a->from->rank != b->from->rank ? COMPARE(a->from->rank, b->from->rank)
                                          : COMPARE(a->to->rank, b->to->rank);
}

static int by_bytes(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int order = COMPARE(b->traffic.bytes, a->traffic.bytes);
    return order != 0 ? order : by_ranks(a, b);
}

static void merge_pairs(struct summary *summary)
{
    struct pair *pairs = summary->pairs;
    struct peak sender = {0};
    size_t kept = 0;
    qsort(pairs, summary->pair_count, sizeof *pairs, by_ranks);
    for (size_t i = 0; i < summary->pair_count; i++) {
        if (pairs[i].from->rank != sender.rank)
            sender = (struct peak){0, pairs[i].from->rank};
        if ((sender.value += pairs[i].traffic.bytes) > summary->busiest_sender.value)
            summary->busiest_sender = sender;
        if (kept > 0 && by_ranks(&pairs[kept - 1], &pairs[i]) == 0)
            add_traffic(&pairs[kept - 1].traffic, pairs[i].traffic);
        else
            pairs[kept++] = pairs[i];
    }
    summary->pair_count = kept;
    qsort(pairs, kept, sizeof *pairs, by_bytes);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct rail *)a)->name, ((const struct rail *)b)->name);
}

static void merge_rails(struct summary *summary)
{
    struct rail *rails = summary->rails;
    size_t kept = 0;
    qsort(rails, summary->rail_count, sizeof *rails, by_name);
    for (size_t i = 0; i < summary->rail_count; i++) {
        summary->rail_bytes += rails[i].sent;
        if (kept == 0 || !equal(rails[kept - 1].name, rails[i].name)) {
            rails[kept++] = rails[i];
            continue;
        }
        struct rail *sum = &rails[kept - 1];
        sum->sent += rails[i].sent;
        sum->received += rails[i].received;
        sum->mbit_per_s = fmin(sum->mbit_per_s, rails[i].mbit_per_s);
    }
    summary->rail_count = kept;
}

static int by_kind(const void *a, const void *b)
{
    return strcmp(((const struct collective *)a)->kind, ((const struct collective *)b)->kind);
}

static int by_duration(const void *left, const void *right)
{
    const struct collective *a = left, *b = right;
    return COMPARE(b->time_us, a->time_us);
}

static void merge_collectives(struct summary *summary)
{
    struct collective *all = summary->collectives;
    size_t kept = 0;
    qsort(all, summary->collective_count, sizeof *all, by_kind);
    for (size_t i = 0; i < summary->collective_count; i++) {
        if (kept == 0 || !equal(all[kept - 1].kind, all[i].kind)) {
            all[kept++] = all[i];
            continue;
        }
        all[kept - 1].calls += all[i].calls;
        all[kept - 1].bytes += all[i].bytes;
        all[kept - 1].time_us += all[i].time_us;
    }
    summary->collective_count = kept;
    qsort(all, kept, sizeof *all, by_duration);
}

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->time_ms != b->time_ms ? COMPARE(a->time_ms, b->time_ms)
                                    : COMPARE(a->record->rank, b->record->rank);
}

static void make_room(struct summary *summary)
{
    size_t peers = 0, rails = 0, events = 0, collectives = 0;
    for (size_t i = 0; i < summary->record_count; i++) {
        peers += summary->records[i]->peer_count;
        rails += summary->records[i]->rail_count;
        events += summary->records[i]->event_count;
        collectives += summary->records[i]->collective_count;
    }
    summary->collectives = allocate_or_die(collectives, sizeof *summary->collectives);
    summary->pairs = allocate_or_die(2 * peers, sizeof *summary->pairs);
    summary->rails = allocate_or_die(rails, sizeof *summary->rails);
    summary->events = allocate_or_die(events, sizeof *summary->events);
}

static void add_record(struct summary *summary, const struct record *record,
                       const struct map *by_id)
{
    add_counters(summary, record);
    summary->is_encrypted &= record->is_encrypted;
    for (size_t i = 0; i < record->peer_count; i++)
        add_peer(summary, record, &record->peers[i], map_get(by_id, record->peers[i].id));
    for (size_t i = 0; i < record->rail_count; i++)
        summary->rails[summary->rail_count++] = record->rails[i];
    for (size_t i = 0; i < record->event_count; i++)
        summary->events[summary->event_count++] = record->events[i];
    for (size_t i = 0; i < record->collective_count; i++)
        summary->collectives[summary->collective_count++] = record->collectives[i];
}

struct summary summarise(const struct collection *collection, size_t first)
{
    struct record *const *records = collection->records + first;
    struct summary summary = {
        .records = records, .record_count = 1, .started_ms = INFINITY, .is_encrypted = true};
    while (first + summary.record_count < collection->count &&
           records[summary.record_count]->job_leader == records[0]->job_leader)
        summary.record_count++;
    count_ranks_and_hosts(&summary);
    make_room(&summary);
    for (size_t i = 0; i < summary.record_count; i++)
        add_record(&summary, records[i], &collection->by_id);
    summary.ended_ms = fmax(summary.ended_ms, summary.started_ms);
    merge_pairs(&summary);
    merge_rails(&summary);
    merge_collectives(&summary);
    qsort(summary.events, summary.event_count, sizeof *summary.events, by_time);
    summarise_waiting(&summary, &collection->by_id);
    advise(&summary);
    return summary;
}

void summary_free(struct summary *summary)
{
    free(summary->waiters);
    free(summary->pairs);
    free(summary->rails);
    free(summary->events);
    free(summary->collectives);
    words_free(&summary->advice);
}
