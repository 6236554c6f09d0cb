/* What weft why and weft top both give with --json. docs/asking.md describes it. */
#include "base/text.h"
#include "cli/why/running_job.h"
#include "why/explanation.h"

json_t *text_json(const char *untrusted)
{
    return or_die(json_string(printable(untrusted).text));
}

static json_t *rank_json(const struct rank *rank, int number)
{
    const struct status *status = rank->status;
    json_t *json = or_die(json_pack("{si ss sb}", "rank", number, "state",
                                    condition_name(rank->condition), "answered", status != NULL));
    if (!status)
        return json;
    json_object_update_new(
        json,
        or_die(json_pack("{so si sf sf sf sb so}", "host", text_json(status->host), "pid",
                         status->pid, "waiting_share", rank->waiting, "messages_per_s",
                         rank->operation_rate, "bytes_per_s", rank->byte_rate, "deadlocked",
                         rank->is_deadlocked, "summary", text_json(rank_summary(rank).text))));
    if (rank->is_still)
        json_object_update_new(
            json,
            or_die(json_pack("{sf so so}", "waited_s", (double)rank_waited_for(rank) / 1e9, "call",
                             text_json(status->call), "caller", text_json(status->caller))));
    return json;
}

json_t *ranks_json(const struct picture *picture)
{
    json_t *list = or_die(json_array());
    for (int rank = 0; rank < picture->size; rank++)
        json_array_append_new(list, rank_json(&picture->ranks[rank], rank));
    return list;
}

json_t *job_json(const struct picture *picture)
{
    return or_die(json_pack("{so si si}", "program", text_json(picture->any->program), "size",
                            picture->size, "hosts", picture->hosts));
}

void print_json(json_t *json)
{
    json_dumpf(or_die(json), stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(json);
}
