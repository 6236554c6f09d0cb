/* The report as one page: page.html, with the style, the figures and the script in its gaps. */
#include "cli/report/summary.h"

#include "cli/report/page_files.h"

static void append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) != 0)
        die(EXIT_FAILURE, "out of memory");
}

static json_t *words_json(const struct words *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++)
        append(list, json_string(words->at[i]));
    return list;
}

/* Flat, since an all-to-all job of 1,024 ranks has a million. */
static json_t *pairs_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->pair_count; i++) {
        const struct pair *pair = &summary->pairs[i];
        append(list, json_integer(pair->from->rank));
        append(list, json_integer(pair->to->rank));
        append(list, json_real(pair->traffic.operations));
        append(list, json_real(pair->traffic.bytes));
    }
    return list;
}

static json_t *hosts_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->record_count; i++)
        append(list, json_pack("[is]", summary->records[i]->rank, summary->records[i]->host));
    return list;
}

static json_t *rails_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->rail_count; i++) {
        const struct rail *rail = &summary->rails[i];
        append(list, json_pack("{ss sf sf sf}", "name", rail->name, "speed", rail->mbit_per_s,
                               "sent", rail->sent, "received", rail->received));
    }
    return list;
}

static json_t *collectives_json(const struct summary *summary)
{
    json_t *list = json_array();
    double ranks = summary->ranks_present;
    for (size_t i = 0; i < summary->collective_count; i++) {
        const struct collective *each = &summary->collectives[i];
        append(list, json_pack("{ss sf sf sf}", "kind", each->kind, "calls", each->calls / ranks,
                               "bytes", each->bytes / ranks, "time", each->time_us / ranks / 1000));
    }
    return list;
}

static json_t *waiters_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < min_u64(summary->waiter_count, WAITERS_SHOWN); i++) {
        const struct waiter *each = &summary->waiters[i];
        append(list, json_pack("{si sf sf si}", "rank", each->record->rank, "share", each->share,
                               "awaited", each->awaited_us / 1000, "mostlyFor",
                               each->mostly_for ? each->mostly_for->rank : -1));
    }
    return list;
}

static json_t *last_seen_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->last_seen_count; i++)
        append(list, json_pack("[ss]", summary->last_seen[i].ranks, summary->last_seen[i].doing));
    return list;
}

static json_t *traffic_json(struct traffic traffic)
{
    return json_pack("{sf sf}", "operations", traffic.operations, "bytes", traffic.bytes);
}

static json_t *sizes_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        append(list, traffic_json(summary->sizes[i]));
    return list;
}

static json_t *events_json(const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->event_count; i++) {
        const struct event *event = &summary->events[i];
        append(list, json_pack("{sf si ss ss ss ss}", "time", event->time_ms - summary->started_ms,
                               "rank", event->record->rank, "kind", event->kind, "rail",
                               event->rail, "peerHost", event->peer_host, "why", event->why));
    }
    return list;
}

static json_t *job_json(const struct summary *summary)
{
    const struct counters *counters = &summary->counters;
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"program", json_string(summary->records[0]->program)},
        {"name", json_string(summary->records[0]->job)},
        {"ranks", json_integer(summary->ranks)},
        {"hostCount", json_integer((json_int_t)summary->hosts)},
        {"started", json_real(summary->started_ms)},
        {"duration", json_real(summary->ended_ms - summary->started_ms)},
        {"shm", traffic_json(summary->shm)},
        {"tcp", traffic_json(summary->tcp)},
        {"isEncrypted", json_boolean(summary->is_encrypted)},
        {"peakMessages", json_real(counters->unexpected_peak_messages)},
        {"peakBytes", json_real(counters->unexpected_peak_bytes)},
        {"peakRank", json_integer(summary->peak_bytes_rank)},
        {"failovers", json_real(counters->failovers)},
        {"replayedBytes", json_real(counters->replayed_bytes)},
        {"lostPeers", json_real(counters->lost_peers)},
        {"eventsDropped", json_real(counters->events_dropped)},
        {"advice", words_json(&summary->advice)},
        {"waiters", waiters_json(summary)},
        {"lastSeen", last_seen_json(summary)},
        {"hosts", hosts_json(summary)},
        {"rails", rails_json(summary)},
        {"sizes", sizes_json(summary)},
        {"collectives", collectives_json(summary)},
        {"events", events_json(summary)},
        {"pairs", pairs_json(summary)},
    };
    json_t *job = or_die(json_object());
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(job, members[i].name, or_die(members[i].value));
    return job;
}

/* In JSON, "<" can only be inside a string. Escaped, no name can end the script element. */
static int write_inside_script(const char *bytes, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(bytes[i], out);
    }
    return 0;
}

/* Returns what follows the gap. */
static const char *write_until(FILE *out, const char *page, const char *gap)
{
    const char *at = strstr(page, gap);
    fwrite(page, 1, (size_t)(at - page), out);
    return at + strlen(gap);
}

bool write_page(FILE *out, const struct summary *jobs, size_t count, const struct words *problems)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(list, job_json(&jobs[i]));
    json_t *report = or_die(json_pack("{so so}", "problems", words_json(problems), "jobs", list));

    const char *rest = write_until(out, (const char *)page_html, "/* page.css */");
    fputs((const char *)page_css, out);
    rest = write_until(out, rest, "/* figures */");
    int status = json_dump_callback(report, write_inside_script, out, JSON_COMPACT);
    rest = write_until(out, rest, "/* page.js */");
    fputs((const char *)page_js, out);
    fputs(rest, out);
    json_decref(report);
    return status == 0 && !ferror(out);
}
