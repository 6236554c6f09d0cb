#include "why/explanation.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_WIDTH_MAX = 24 };

static const struct {
    const char *name, *heading;
} kinds[] = {
#define AS_NAMES(kind, name, heading) {name, heading},
    FINDING_KINDS(AS_NAMES)
#undef AS_NAMES
};

const char *finding_name(enum finding_kind kind)
{
    return kinds[kind].name;
}

void add_finding(struct explanation *explanation, enum finding_kind kind, struct rank_list ranks,
                 const char *format, ...)
{
    struct finding *findings = explanation->findings;
    int at = explanation->finding_count;
    while (at > 0 && findings[at - 1].kind > kind)
        at--;
    if (at == FINDINGS_MAX)
        return;
    if (explanation->finding_count == FINDINGS_MAX)
        free(findings[--explanation->finding_count].ranks.at);
    memmove(&findings[at + 1], &findings[at],
            (size_t)(explanation->finding_count++ - at) * sizeof *findings);

    size_t size = (size_t)ranks.count * sizeof *ranks.at;
    int *copy = size > 0 ? malloc(size) : NULL;
    findings[at].kind = kind;
    findings[at].ranks = copy ? (struct rank_list){memcpy(copy, ranks.at, size), ranks.count}
                              : (struct rank_list){0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(findings[at].text, sizeof findings[at].text, format, arguments);
    va_end(arguments);
}

/* ---- The network ---- */

/* Lists the ranks that have such an item, and returns the first one's. */
static const struct status_item *find_trouble(struct explanation *explanation, enum item_kind kind,
                                              struct rank_list *ranks)
{
    const struct picture *picture = explanation->picture;
    const struct status_item *first = NULL;
    *ranks = (struct rank_list){explanation->scratch, 0};
    for (int rank = 0; rank < picture->size; rank++) {
        if (!picture->ranks[rank].status)
            continue;
        status_for_each (item, picture->ranks[rank].status) {
            if (item->kind == kind && item->failed_for > 0) {
                first = first ? first : item;
                ranks->at[ranks->count++] = rank;
                break;
            }
        }
    }
    return first;
}

static struct phrase others_alike(const struct status *status, struct rank_list ranks)
{
    if (ranks.count == 1)
        return (struct phrase){""};
    return phrase_format(
        " Faults also show at %s.",
        phrase_ranks(status, (struct rank_list){ranks.at + 1, ranks.count - 1}).text);
}

static void find_network_faults(struct explanation *explanation)
{
    struct rank_list ranks;
    const struct status_item *item = find_trouble(explanation, ITEM_OUTAGE, &ranks);
    if (item) {
        const struct status *status = explanation->picture->ranks[*ranks.at].status;
        add_finding(explanation, FINDING_OUTAGE, ranks,
                    "%s on %s has had no path to %s for %s, from %s: %s.%s",
                    phrase_rank(status, status->rank).text, printable(status->host).text,
                    phrase_rank(status, item->peer).text, human_time((double)item->failed_for).text,
                    printable(item->name).text, printable(item->detail).text,
                    others_alike(status, ranks).text);
    } else if ((item = find_trouble(explanation, ITEM_RAIL, &ranks))) {
        const struct status *status = explanation->picture->ranks[*ranks.at].status;
        add_finding(explanation, FINDING_FAILED_RAIL, ranks,
                    "a path from %s on %s failed %s ago, and %s has carried on over other rails.%s",
                    printable(item->name).text, printable(status->host).text,
                    human_time((double)item->failed_for).text,
                    phrase_rank(status, status->rank).text, others_alike(status, ranks).text);
    }
}

/* ---- A job that moves ---- */

static void judge_balance(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    int straggler = picture->straggler, known = 0;
    double waiting = 0, operations = 0, bytes = 0;
    for (int i = 0; i < picture->size; i++) {
        const struct rank *rank = &picture->ranks[i];
        known += rank->status && i != straggler;
        waiting += i != straggler ? rank->waiting : 0;
        operations += rank->operation_rate;
        bytes += rank->byte_rate;
    }
    if (straggler >= 0) {
        const struct rank *rank = &picture->ranks[straggler];
        add_finding(explanation, FINDING_IMBALANCE, only_rank(&straggler),
                    "%s on %s is %s, and waits %.0f%% of the time where the others wait %.0f%%.",
                    phrase_rank(rank->status, straggler).text, printable(rank->status->host).text,
                    condition_name(rank->condition), 100 * rank->waiting, 100 * waiting / known);
    } else {
        add_finding(explanation, FINDING_HEALTHY, (struct rank_list){0},
                    "nothing holds the job up. Its %ss wait %.0f%% of the time, and send %s "
                    "messages and %s a second.",
                    printable(picture->any->noun).text, 100 * waiting / known,
                    human_count(operations).text, human_size(bytes).text);
    }
}

/* ---- The whole ---- */

struct explanation *explain(const struct picture *picture)
{
    size_t size = (size_t)picture->size;
    struct explanation *explanation = calloc(1, sizeof *explanation);
    if (!explanation)
        return NULL;
    explanation->picture = picture;
    explanation->scratch = calloc(size, sizeof(int));
    explanation->grouped = calloc(size, sizeof(int));
    explanation->marks = calloc(size, sizeof *explanation->marks);
    if (!explanation->scratch || !explanation->grouped || !explanation->marks ||
        !form_groups(explanation)) {
        explanation_free(explanation);
        return NULL;
    }
    find_network_faults(explanation);
    find_mismatch(explanation);
    find_hold_ups(explanation);
    find_near_misses(explanation);
    if (picture->deadlocked > 0 || explanation->finding_count == 0 ||
        explanation->findings->kind > FINDING_MISMATCH)
        find_cycle(explanation);
    if (explanation->finding_count == 0 || explanation->findings->kind > FINDING_STALL)
        judge_balance(explanation);
    return explanation;
}

void explanation_free(struct explanation *explanation)
{
    for (int i = 0; i < explanation->finding_count; i++)
        free(explanation->findings[i].ranks.at);
    free(explanation->marks);
    free(explanation->scratch);
    free(explanation->grouped);
    free(explanation);
}

static void print_groups(const struct explanation *explanation, void (*print)(const char *line))
{
    const struct status *any = explanation->picture->any;
    const struct rank_group *end = explanation->groups + explanation->group_count;
    char line[2 * sizeof(struct phrase)];
    int width = 0;
    for (const struct rank_group *group = explanation->groups; group < end; group++) {
        int length = (int)strlen(phrase_ranks(any, group->ranks).text);
        width = length > width && length <= LABEL_WIDTH_MAX ? length : width;
    }
    for (const struct rank_group *group = explanation->groups; group < end; group++) {
        snprintf(line, sizeof line, "  %-*s  %s", width, phrase_ranks(any, group->ranks).text,
                 group->state.text);
        print(line);
        for (int i = 0; i < group->line_count; i++)
            print(phrase_format("  %-*s    %s", width, "", group->lines[i].text).text);
    }
    if (explanation->ungrouped > 0)
        print(phrase_format("  and %d more, in other states", explanation->ungrouped).text);
}

void explanation_print(const struct explanation *explanation, void (*print)(const char *line))
{
    const struct picture *picture = explanation->picture;
    for (int i = 0; i < explanation->finding_count; i++) {
        const struct finding *finding = &explanation->findings[i];
        char line[2 * sizeof finding->text];
        snprintf(line, sizeof line, "%s: %s", kinds[finding->kind].heading, finding->text);
        print(line);
    }
    print("");
    print(phrase_job(picture).text);
    print_groups(explanation, print);
    if (picture->any->flags & STATUS_IS_PARTIAL)
        print("Through the provider, weft sees neither which operations are awaited nor the MPI's "
              "own shared memory.");
}
