/* Tells a deadlock, or a standstill that is not proven to be one, by following its waits. */
#include "why/explanation.h"

#include "base/text.h"

#include <string.h>

enum { STEPS_SHOWN = 4 };

static bool is_stuck(const struct picture *picture, int number)
{
    const struct rank *rank = &picture->ranks[number];
    if (picture->deadlocked == 0)
        return rank->is_still;
    return rank->is_deadlocked || (rank->is_blocked && rank->condition == RANK_FINISHING);
}

/* The first stuck rank that it names, or negative. */
static int next_of(const struct picture *picture, int number)
{
    if (picture->ranks[number].condition == RANK_FINISHING)
        return ANY_RANK;
    status_for_each (item, picture->ranks[number].status)
        if (item->flags & ITEM_IS_AWAITED && item->peer >= 0 && is_stuck(picture, item->peer))
            return item->peer;
    return ANY_RANK;
}

/* The cycle that the waits from `start` lead into, or else the chain up to where they end. */
static struct rank_list follow(const struct explanation *explanation, int start, bool *is_cycle)
{
    const struct picture *picture = explanation->picture;
    int at = start;
    for (int steps = 0; steps < picture->size && at >= 0; steps++)
        at = next_of(picture, at);
    *is_cycle = at >= 0;
    int first = *is_cycle ? at : start;
    for (int each = at; *is_cycle && (each = next_of(picture, each)) != at;)
        first = each < first ? each : first;

    struct rank_list chain = {explanation->scratch, 0};
    at = first;
    do
        chain.at[chain.count++] = at;
    while ((at = next_of(picture, at)) >= 0 && at != first);
    return chain;
}

static struct phrase phrase_where(const struct status *status)
{
    const struct status_item *item = first_awaited(status);
    struct phrase where = {""};
    if (*status->call)
        where = phrase_format(" in %s", printable(status->call).text);
    else if (item && item->kind == ITEM_COLLECTIVE)
        where = phrase_format(" in %s", printable(item->detail).text);
    if (item && item->kind == ITEM_COLLECTIVE)
        where = phrase_format("%s%s", where.text, phrase_scope(item).text);
    return where;
}

static struct phrase phrase_chain(const struct picture *picture, struct rank_list chain,
                                  bool is_cycle)
{
    const struct status *any = picture->any;
    struct phrase text = phrase_rank(any, *chain.at);
    for (int i = 0; i < chain.count; i++) {
        const struct rank *rank = &picture->ranks[chain.at[i]];
        const struct status_item *item = first_awaited(rank->status);
        const char *lead = i > 0 ? ", which" : "";
        bool is_last = i + 1 == chain.count;
        if (i == STEPS_SHOWN)
            return phrase_format("%s, and so on through %d %ss %sto %s", text.text, chain.count,
                                 printable(any->noun).text, is_cycle ? "back " : "",
                                 phrase_rank(any, chain.at[is_cycle ? 0 : chain.count - 1]).text);
        if (rank->condition == RANK_FINISHING)
            return phrase_format("%s%s is already finishing%s", text.text, lead,
                                 phrase_where(rank->status).text);
        struct phrase awaited = !is_last || is_cycle
                                    ? phrase_rank(any, chain.at[(i + 1) % chain.count])
                                : item ? phrase_item(rank->status, item, NULL, NULL)
                                       : phrase_format("something that weft cannot see");
        text = phrase_format("%s%s waits%s for %s", text.text, lead,
                             phrase_where(rank->status).text, awaited.text);
    }
    return text;
}

static const char *doubt_of(const struct picture *picture)
{
    unsigned any = 0;
    bool polls = false;
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        any |= rank->status->flags;
        polls |= !(rank->status->flags & (STATUS_IS_BLOCKED | STATUS_IS_FINISHING));
    }
    if (any & STATUS_IS_PARTIAL)
        return "That may be a deadlock, which cannot be proven through the provider";
    if (any & STATUS_IS_MOVING)
        return "Data is still in flight, so this is no deadlock yet";
    if (polls)
        return "That is a deadlock, unless one that polls gives up";
    if (any & STATUS_HAS_THREADS)
        return "That is a deadlock, unless another thread ends it";
    return "Something that weft cannot see may yet end that";
}

void find_cycle(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    int start = -1;
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < picture->size; i++) {
        const struct rank *rank = &picture->ranks[i];
        if (picture->deadlocked == 0 && !rank->is_still)
            return;
        if (!is_stuck(picture, i) || rank->condition == RANK_FINISHING)
            continue;
        shortest = min_u64(shortest, rank_waited_for(rank));
        start = start < 0 || (next_of(picture, start) < 0 && next_of(picture, i) >= 0) ? i : start;
    }
    if (start < 0)
        return;
    bool is_cycle;
    struct rank_list chain = follow(explanation, start, &is_cycle);
    struct phrase text = phrase_chain(picture, chain, is_cycle);
    if (picture->deadlocked > 0)
        add_finding(explanation, FINDING_DEADLOCK, chain, "%s.%s", text.text,
                    is_cycle ? "" : " Nobody is left to end that wait.");
    else
        add_finding(explanation, FINDING_STALL, chain,
                    "every %s has waited for %s or more: %s. %s.",
                    printable(picture->any->noun).text, human_time((double)shortest).text,
                    text.text, doubt_of(picture));
}
