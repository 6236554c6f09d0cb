/* Writes a worker's counters as JSON. Stored files must open in every later release: members may be
 * added, and any other change needs a new version. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The length of the well-formed UTF-8 character at `at`, or 0. */
static size_t character_length(const unsigned char *at)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*at < 0x80)
        return 1;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    uint32_t code = *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* Names of hosts and interfaces may hold any bytes. */
static void put_text(FILE *out, const char *lead, const char *text)
{
    fprintf(out, "%s\"", lead);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = character_length(at);
        if (length == 0)
            fputs("\\ufffd", out);
        else if (*at < ' ' || *at == '"' || *at == '\\')
            fprintf(out, "\\u%04x", *at);
        else
            fwrite(at, 1, length, out);
        at += max_u64(length, 1);
    }
    fputc('"', out);
}

static void put_number(FILE *out, const char *lead, uint64_t number)
{
    fprintf(out, "%s%" PRIu64, lead, number);
}

static void start_row(FILE *out, size_t *rows)
{
    fputs((*rows)++ ? ",\n  {" : "\n  {", out);
}

static void put_place_in_job(FILE *out)
{
    struct place_in_job place = launcher_place();
    if (place.job)
        put_text(out, ",\n\"job\": ", place.job);
    if (place.rank != NO_RANK)
        put_number(out, ",\n\"rank\": ", (uint64_t)place.rank);
    if (place.size > 0)
        put_number(out, ",\n\"size\": ", (uint64_t)place.size);
}

/* Process ids repeat from container to container, and two fronts in one process share no variable.
 * They do share the random bytes that the kernel gives a program, which a keyed hash keeps secret.
 */
static uint64_t name_process(void)
{
    pid_t pid = getpid();
    uint64_t name;
    crypto_shorthash((unsigned char *)&name, (const unsigned char *)&pid, sizeof pid,
                     (const unsigned char *)getauxval(AT_RANDOM));
    return name;
}

static void put_worker(FILE *out, const struct stats *stats)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    put_text(out, ",\n\"weft\": ", WEFT_VERSION);
    put_text(out, ",\n\"program\": ", program_invocation_short_name);
    put_text(out, ",\n\"host\": ", host);
    put_number(out, ",\n\"pid\": ", (uint64_t)getpid());
    fprintf(out, ",\n\"process\": \"" ID_FORMAT "\",\n\"ids\": [", name_process());
    for (size_t i = 0; i < stats->id_count; i++)
        fprintf(out, "%s\"" ID_FORMAT "\"", i ? ", " : "", stats->ids[i].words[0]);
    fputc(']', out);
    put_place_in_job(out);
    fprintf(out, ",\n\"encrypted\": %s", stats->is_encrypted ? "true" : "false");
    put_number(out, ",\n\"started_ms\": ", stats->started_ms);
    put_number(out, ",\n\"ended_ms\": ", clock_wall() / MSEC);
}

static void put_counters(FILE *out, const struct stats *stats, const struct rails *rails)
{
    put_number(out, ",\n\"unexpected_messages\": ", stats->unexpected.total);
    put_number(out, ",\n\"unexpected_peak_messages\": ", stats->unexpected.peak);
    put_number(out, ",\n\"unexpected_peak_bytes\": ", stats->unexpected.peak_bytes);
    put_number(out, ",\n\"replays\": ", rails->observer.replays);
    put_number(out, ",\n\"replayed_bytes\": ", rails->observer.replayed_bytes);
    put_number(out, ",\n\"failovers\": ", rails->failovers);
    put_number(out, ",\n\"lost_peers\": ", stats->lost_peers);
}

static void put_peers(FILE *out, const struct stats *stats)
{
    fputs(",\n\"peers\": [", out);
    for (size_t i = 0, rows = 0; i < stats->peers.capacity; i++) {
        const struct peer_stats *peer = stats->peers.slots[i].value;
        if (!peer || !peer->transport || peer->operations == 0)
            continue;
        start_row(out, &rows);
        fprintf(out, "\"id\": \"" ID_FORMAT "\"", peer->id.words[0]);
        put_text(out, ", \"transport\": ", peer->transport);
        put_number(out, ", \"operations\": ", peer->operations);
        put_number(out, ", \"sent\": ", peer->sent);
        put_number(out, ", \"fetched\": ", peer->fetched);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_waits(FILE *out, const struct stats *stats, uint64_t total)
{
    put_number(out, ",\n\"waited_us\": ", total / USEC);
    fputs(",\n\"waits\": [", out);
    for (size_t i = 0, rows = 0; i < stats->peers.capacity; i++) {
        const struct peer_stats *peer = stats->peers.slots[i].value;
        if (!peer || peer->awaited == 0)
            continue;
        start_row(out, &rows);
        fprintf(out, "\"id\": \"" ID_FORMAT "\"", peer->id.words[0]);
        put_number(out, ", \"time_us\": ", peer->awaited / USEC);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_sizes(FILE *out, const struct stats *stats)
{
    fputs(",\n\"sizes\": [", out);
    for (size_t i = 0, rows = 0; i < STATS_SIZE_CLASSES; i++) {
        if (stats->sizes[i].operations == 0)
            continue;
        start_row(out, &rows);
        put_number(out, "\"up_to\": ", UINT64_C(1) << i);
        put_number(out, ", \"operations\": ", stats->sizes[i].operations);
        put_number(out, ", \"bytes\": ", stats->sizes[i].bytes);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_collectives(FILE *out, const struct stats *stats)
{
    fputs(",\n\"collectives\": [", out);
    for (size_t i = 0, rows = 0; i < STATS_COLLECTIVES; i++) {
        const struct collective_stats *kind = &stats->collectives[i];
        if (!kind->name)
            continue;
        start_row(out, &rows);
        put_text(out, "\"kind\": ", kind->name);
        put_number(out, ", \"calls\": ", kind->calls);
        put_number(out, ", \"bytes\": ", kind->bytes);
        put_number(out, ", \"time_us\": ", kind->time / USEC);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_rails(FILE *out, const struct rails *rails)
{
    fputs(",\n\"rails\": [", out);
    for (size_t i = 0, rows = 0; i < rails->count; i++) {
        const struct rail_record *rail = &rails->at[i];
        start_row(out, &rows);
        put_text(out, "\"name\": ", rail->name);
        put_number(out, ", \"mbit_per_s\": ", rail->speed);
        put_number(out, ", \"sent\": ", rail->traffic.sent);
        put_number(out, ", \"received\": ", rail->traffic.received);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_events(FILE *out, const struct stats *stats)
{
    uint64_t kept = min_u64(stats->event_count, STATS_EVENTS_MAX);
    uint64_t dropped = stats->event_count - kept;
    put_number(out, ",\n\"events_dropped\": ", dropped);
    fputs(",\n\"events\": [", out);
    for (size_t i = 0, rows = 0; i < kept; i++) {
        uint64_t number = i < STATS_EVENTS_MAX / 2 ? i : i + dropped;
        const struct stats_event *event = &stats->events[stats_event_slot(number)];
        start_row(out, &rows);
        put_number(out, "\"time_ms\": ", event->time_ms);
        put_text(out, ", \"kind\": ", event->kind);
        put_text(out, ", \"rail\": ", event->rail);
        put_text(out, ", \"peer_host\": ", event->host);
        put_text(out, ", \"why\": ", event->why);
        fputc('}', out);
    }
    fputc(']', out);
}

void stats_render(FILE *out, const struct worker *worker, const char *last, bool has_ended)
{
    const struct stats *stats = worker->stats;
    fputs("{\n\"format\": \"weft-statistics\",\n\"version\": 1", out);
    put_worker(out, stats);
    fprintf(out, ",\n\"complete\": %s", has_ended ? "true" : "false");
    put_text(out, ",\n\"last\": ", last);
    put_counters(out, stats, &worker->rails);
    put_peers(out, stats);
    put_waits(out, stats, worker->waiting.total);
    put_sizes(out, stats);
    put_collectives(out, stats);
    put_rails(out, &worker->rails);
    put_events(out, stats);
    fputs("\n}\n", out);
}
