/* Ranks that others wait for, and that are not themselves waiting. */
#include "why/explanation.h"

#include "base/text.h"

static bool is_absent(const struct rank *rank)
{
    return !rank->status && rank->condition > RANK_ASLEEP;
}

static bool is_elsewhere(const struct rank *rank)
{
    return rank->condition >= RANK_COMPUTING;
}

/* It waits, and cannot say for whom. */
static bool waits_for_anyone(const struct rank *rank)
{
    status_for_each (item, rank->status)
        if (item->flags & ITEM_IS_AWAITED && item->peer >= 0)
            return false;
    return true;
}

static bool waits_for_marked(const struct rank *rank, const struct marks *marks)
{
    status_for_each (item, rank->status)
        if (item->flags & ITEM_IS_AWAITED && item->peer >= 0 && marks[item->peer].is_held_up)
            return true;
    return false;
}

/* Ranks that wait for anyone are held up only by a minority: a master may well idle while all its
 * workers compute. */
static bool is_minority_elsewhere(const struct picture *picture)
{
    int still = 0, elsewhere = 0;
    for (int i = 0; i < picture->size; i++) {
        still += picture->ranks[i].is_still;
        elsewhere += is_elsewhere(&picture->ranks[i]);
    }
    return elsewhere > 0 && elsewhere <= still;
}

static void mark_held_up(const struct picture *picture, struct marks *marks, bool blames_all)
{
    for (int i = 0; i < picture->size; i++)
        marks[i].is_held_up = is_elsewhere(&picture->ranks[i]);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = 0; i < picture->size; i++) {
            const struct rank *rank = &picture->ranks[i];
            if (!marks[i].is_held_up && rank->is_still && !rank->is_deadlocked &&
                (waits_for_marked(rank, marks) || (blames_all && waits_for_anyone(rank))))
                has_grown = marks[i].is_held_up = true;
        }
    }
}

/* Of those that are elsewhere. Returns whether there is any. */
static bool mark_awaited(const struct picture *picture, struct marks *marks)
{
    bool has_any = false;
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        if (!rank->is_still || rank->is_deadlocked)
            continue;
        status_for_each (item, rank->status)
            if (item->flags & ITEM_IS_AWAITED && item->peer >= 0 &&
                is_elsewhere(&picture->ranks[item->peer]))
                has_any = marks[item->peer].is_awaited = true;
    }
    return has_any;
}

static struct phrase phrase_culprits(const struct picture *picture, struct rank_list culprits)
{
    const struct rank *first = &picture->ranks[*culprits.at];
    const struct status *known = culprits.count == 1 ? first->status : NULL;
    return phrase_format("%s%s%s %s %s", phrase_ranks(picture->any, culprits).text,
                         known ? " on " : "", known ? printable(known->host).text : "",
                         culprits.count == 1 ? "is" : "are", condition_name(first->condition));
}

/* Of the first lock or epoch that a rank which is elsewhere keeps from another. */
static void find_lock(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        const struct status_item *item = rank->is_still ? first_awaited(rank->status) : NULL;
        if (!item || item->kind < ITEM_LOCK || item->kind > ITEM_COMPLETE || item->peer < 0 ||
            !is_elsewhere(&picture->ranks[item->peer]))
            continue;
        int holder = item->peer;
        struct status_item wanted = *item;
        wanted.peer = item->kind == ITEM_LOCK ? ANY_RANK : holder;
        add_finding(explanation, FINDING_LOCK, only_rank(&holder), "%s has waited %s for %s; %s%s.",
                    phrase_rank(rank->status, rank->status->rank).text,
                    human_time((double)rank_waited_for(rank)).text,
                    phrase_item(rank->status, &wanted, NULL, NULL).text,
                    phrase_culprits(picture, only_rank(&holder)).text,
                    item->kind == ITEM_LOCK ? ", and holds it" : "");
        return;
    }
}

/* ", and ranks 0-2 have waited up to 3 s", or "". */
static struct phrase phrase_waiters(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    struct rank_list waiters = {explanation->scratch, 0};
    uint64_t longest = 0;
    for (int i = 0; i < picture->size; i++) {
        if (explanation->marks[i].is_held_up && picture->ranks[i].is_still) {
            waiters.at[waiters.count++] = i;
            longest = max_u64(longest, rank_waited_for(&picture->ranks[i]));
        }
    }
    if (waiters.count == 0)
        return (struct phrase){""};
    return phrase_format(", and %s %s %s", phrase_ranks(picture->any, waiters).text,
                         waiters.count == 1 ? "has waited" : "have waited up to",
                         human_time((double)longest).text);
}

void find_hold_ups(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    struct marks *marks = explanation->marks;
    bool has_awaited = mark_awaited(picture, marks);
    mark_held_up(picture, marks, is_minority_elsewhere(picture));
    struct phrase waiters = phrase_waiters(explanation);
    find_lock(explanation);

    for (enum condition condition = CONDITION_COUNT; condition-- > RANK_COMPUTING;) {
        struct rank_list culprits = {explanation->scratch, 0};
        for (int i = 0; i < picture->size; i++) {
            const struct rank *rank = &picture->ranks[i];
            if (rank->condition == condition &&
                (is_absent(rank) || (has_awaited ? marks[i].is_awaited : *waiters.text != '\0')))
                culprits.at[culprits.count++] = i;
        }
        if (culprits.count > 0)
            add_finding(explanation,
                        condition >= RANK_UNREACHABLE ? FINDING_NO_ANSWER : FINDING_HOLD_UP,
                        culprits, "%s%s.", phrase_culprits(picture, culprits).text, waiters.text);
    }
}
