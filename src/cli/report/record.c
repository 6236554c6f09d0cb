#include "cli/report/record.h"

#include <math.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1, ID_DIGITS = 16 };

#define COUNT_MAX 0x1p64
#define TIME_MAX 0x1p47 /* milliseconds, some 4,000 years */

/* Reading goes on after a fault, with harmless values. The first fault is the one that is told. */
struct reading {
    struct problem *problem;
    bool failed;
};

static void expect(struct reading *reading, bool is_fine, const char *key, const char *what)
{
    if (is_fine || reading->failed)
        return;
    reading->failed = true;
    complain(reading->problem, "it is damaged: \"%s\" must be %s", key, what);
}

static double number_up_to(struct reading *reading, const json_t *object, const char *key,
                           double most)
{
    const json_t *member = json_object_get(object, key);
    double value = json_number_value(member);
    bool is_fine = json_is_number(member) && value >= 0 && value <= most && value == floor(value);
    expect(reading, is_fine, key, "a whole number within its range");
    return is_fine ? value : 0;
}

static double count_at(struct reading *reading, const json_t *object, const char *key)
{
    return number_up_to(reading, object, key, COUNT_MAX);
}

static const char *text_at(struct reading *reading, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    expect(reading, text, key, "a string");
    return text ? text : "";
}

static uint64_t id_of(struct reading *reading, const json_t *member, const char *key)
{
    const char *text = json_string_value(member);
    bool is_fine = text && strspn(text, "0123456789abcdef") == ID_DIGITS && !text[ID_DIGITS];
    expect(reading, is_fine, key, "16 hexadecimal digits");
    return is_fine ? strtoull(text, NULL, 16) : 0;
}

static const json_t *list_at(struct reading *reading, const json_t *object, const char *key)
{
    const json_t *list = json_object_get(object, key);
    expect(reading, json_is_array(list), key, "a list");
    return list;
}

static void read_worker(struct reading *reading, struct record *record)
{
    const json_t *json = record->json, *ids = list_at(reading, json, "ids");
    record->program = text_at(reading, json, "program");
    record->host = text_at(reading, json, "host");
    record->process = id_of(reading, json_object_get(json, "process"), "process");
    record->started_ms = number_up_to(reading, json, "started_ms", TIME_MAX);
    record->ended_ms = number_up_to(reading, json, "ended_ms", TIME_MAX);
    const json_t *encrypted = json_object_get(json, "encrypted");
    record->knows_encryption = encrypted != NULL;
    record->is_encrypted = json_is_true(encrypted);
    record->id_count = json_array_size(ids);
    expect(reading, record->id_count > 0, "ids", "a list that is not empty");
    record->ids = allocate_or_die(record->id_count, sizeof *record->ids);
    for (size_t i = 0; i < record->id_count; i++)
        record->ids[i] = id_of(reading, json_array_get(ids, i), "ids");
}

static void read_place_in_job(struct reading *reading, struct record *record)
{
    const json_t *json = record->json;
    record->job = json_object_get(json, "job") ? text_at(reading, json, "job") : "";
    record->has_launcher = json_object_get(json, "rank");
    if (!record->has_launcher)
        return;
    if (json_object_get(json, "size"))
        record->size = (int)number_up_to(reading, json, "size", INT_MAX);
    int bound = record->size > 0 ? record->size : INT_MAX;
    record->rank = (int)number_up_to(reading, json, "rank", bound - 1);
}

static struct counters read_counters(struct reading *reading, const json_t *json)
{
    return (struct counters){
        .unexpected_messages = count_at(reading, json, "unexpected_messages"),
        .unexpected_peak_messages = count_at(reading, json, "unexpected_peak_messages"),
        .unexpected_peak_bytes = count_at(reading, json, "unexpected_peak_bytes"),
        .replays = count_at(reading, json, "replays"),
        .replayed_bytes = count_at(reading, json, "replayed_bytes"),
        .failovers = count_at(reading, json, "failovers"),
        .lost_peers = count_at(reading, json, "lost_peers"),
        .events_dropped = count_at(reading, json, "events_dropped")};
}

static void read_peers(struct reading *reading, struct record *record)
{
    const json_t *list = list_at(reading, record->json, "peers");
    record->peers = allocate_or_die(json_array_size(list), sizeof *record->peers);
    while (!reading->failed && record->peer_count < json_array_size(list)) {
        const json_t *row = json_array_get(list, record->peer_count);
        const char *transport = text_at(reading, row, "transport");
        expect(reading, equal(transport, "shm") || equal(transport, "tcp"), "transport",
               "shm or tcp");
        record->peers[record->peer_count++] =
            (struct record_peer){.id = id_of(reading, json_object_get(row, "id"), "id"),
                                 .is_tcp = equal(transport, "tcp"),
                                 .operations = count_at(reading, row, "operations"),
                                 .sent = count_at(reading, row, "sent"),
                                 .fetched = count_at(reading, row, "fetched")};
    }
    json_object_del(record->json, "peers"); /* most of a large job's memory */
}

static void read_sizes(struct reading *reading, struct record *record)
{
    const json_t *list = list_at(reading, record->json, "sizes");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        double up_to = number_up_to(reading, row, "up_to", ldexp(1, SIZE_CLASSES - 1));
        struct traffic *size = &record->sizes[up_to > 1 ? (size_t)ceil(log2(up_to)) : 0];
        size->operations += count_at(reading, row, "operations");
        size->bytes += count_at(reading, row, "bytes");
    }
    json_object_del(record->json, "sizes");
}

static void read_rails(struct reading *reading, struct record *record)
{
    const json_t *list = list_at(reading, record->json, "rails");
    record->rails = allocate_or_die(json_array_size(list), sizeof *record->rails);
    while (!reading->failed && record->rail_count < json_array_size(list)) {
        const json_t *row = json_array_get(list, record->rail_count);
        record->rails[record->rail_count++] =
            (struct rail){.name = text_at(reading, row, "name"),
                          .mbit_per_s = count_at(reading, row, "mbit_per_s"),
                          .sent = count_at(reading, row, "sent"),
                          .received = count_at(reading, row, "received")};
    }
}

/* The first release's files have none. */
static void read_collectives(struct reading *reading, struct record *record)
{
    const json_t *json = record->json;
    const json_t *list =
        json_object_get(json, "collectives") ? list_at(reading, json, "collectives") : NULL;
    record->collectives = allocate_or_die(json_array_size(list), sizeof *record->collectives);
    while (!reading->failed && record->collective_count < json_array_size(list)) {
        const json_t *row = json_array_get(list, record->collective_count);
        record->collectives[record->collective_count++] =
            (struct collective){.kind = text_at(reading, row, "kind"),
                                .calls = count_at(reading, row, "calls"),
                                .bytes = count_at(reading, row, "bytes"),
                                .time_us = count_at(reading, row, "time_us")};
    }
}

/* Nor have they any of this. */
static void read_waits(struct reading *reading, struct record *record)
{
    const json_t *json = record->json;
    if (!json_object_get(json, "last"))
        return;
    record->last = text_at(reading, json, "last");
    record->is_cut_short = json_is_false(json_object_get(json, "complete"));
    record->waited_us = count_at(reading, json, "waited_us");
    const json_t *list = list_at(reading, json, "waits");
    record->waits = allocate_or_die(json_array_size(list), sizeof *record->waits);
    while (!reading->failed && record->wait_count < json_array_size(list)) {
        const json_t *row = json_array_get(list, record->wait_count);
        record->waits[record->wait_count++] =
            (struct record_wait){.id = id_of(reading, json_object_get(row, "id"), "id"),
                                 .time_us = count_at(reading, row, "time_us")};
    }
    json_object_del(record->json, "waits");
}

static void read_events(struct reading *reading, struct record *record)
{
    const json_t *list = list_at(reading, record->json, "events");
    record->events = allocate_or_die(json_array_size(list), sizeof *record->events);
    while (!reading->failed && record->event_count < json_array_size(list)) {
        const json_t *row = json_array_get(list, record->event_count);
        record->events[record->event_count++] =
            (struct event){.time_ms = number_up_to(reading, row, "time_ms", TIME_MAX),
                           .kind = text_at(reading, row, "kind"),
                           .rail = text_at(reading, row, "rail"),
                           .peer_host = text_at(reading, row, "peer_host"),
                           .why = text_at(reading, row, "why"),
                           .record = record};
    }
}

static bool read_record(struct record *record, struct problem *problem)
{
    struct reading reading = {.problem = problem};
    const char *format = json_string_value(json_object_get(record->json, "format"));
    if (!format || !equal(format, "weft-statistics"))
        return complain(problem, "it is not a weft statistics file");
    double version = count_at(&reading, record->json, "version");
    if (version > FORMAT_VERSION)
        return complain(problem, "it has format version %.0f, which needs a newer weft than %s",
                        version, WEFT_VERSION);
    expect(&reading, version > 0, "version", "at least 1");
    read_worker(&reading, record);
    read_place_in_job(&reading, record);
    record->counters = read_counters(&reading, record->json);
    read_peers(&reading, record);
    read_sizes(&reading, record);
    read_rails(&reading, record);
    read_collectives(&reading, record);
    read_waits(&reading, record);
    read_events(&reading, record);
    return !reading.failed;
}

struct record *record_load(const char *path, struct problem *problem)
{
    struct record *record = allocate_or_die(1, sizeof *record);
    record->json = document_load(path, problem);
    if (record->json && read_record(record, problem))
        return record;
    record_free(record);
    return NULL;
}

void record_free(struct record *record)
{
    json_decref(record->json);
    free(record->ids);
    free(record->peers);
    free(record->waits);
    free(record->rails);
    free(record->events);
    free(record->collectives);
    free(record);
}
