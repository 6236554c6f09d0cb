/* Sorts ranks into groups of those that are alike, and describes each. */
#include "why/explanation.h"

#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The finest one that gives few enough groups is used. */
enum likeness { SAME_PEER_AND_TAG, SAME_OPERATION, SAME_CALL };

struct entry {
    uint64_t key;
    int rank;
};

static const struct status_item *first_of_kind(const struct status *status, enum item_kind kind)
{
    status_for_each (item, status)
        if (item->kind == kind)
            return item;
    return NULL;
}

static uint64_t mix_item(uint64_t key, const struct status *status, const struct status_item *item,
                         enum likeness likeness)
{
    const char *blank = likeness == SAME_PEER_AND_TAG ? NULL : "";
    return hash_text(key, item ? phrase_item(status, item, blank, blank).text : "");
}

static uint64_t key_of(const struct rank *rank, enum likeness likeness)
{
    const struct status *status = rank->status;
    uint64_t key = hash_u64(4 * rank->condition + 2 * rank->is_still + !status);
    if (!status)
        return key;
    if (likeness < SAME_CALL)
        key = mix_item(key, status, first_of_kind(status, ITEM_HELD_LOCK), likeness);
    if (!rank->is_still)
        return key;
    key = hash_text(hash_text(key, status->call), status->caller);
    if (likeness == SAME_CALL)
        return hash_u64(key + (status->unmatched > 0));
    key = mix_item(key, status, first_awaited(status), likeness);
    return mix_item(key, status, first_of_kind(status, ITEM_UNMATCHED), likeness);
}

static int by_key_and_rank(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* Returns the number of groups. */
static int sort_ranks(const struct picture *picture, struct entry *entries, enum likeness likeness)
{
    for (int rank = 0; rank < picture->size; rank++)
        entries[rank] = (struct entry){key_of(&picture->ranks[rank], likeness), rank};
    qsort(entries, (size_t)picture->size, sizeof *entries, by_key_and_rank);
    int count = 1;
    for (int i = 1; i < picture->size; i++)
        count += entries[i].key != entries[i - 1].key;
    return count;
}

/* ---- Describing a group ---- */

static struct phrase phrase_state(const struct rank *rank, uint64_t shortest, uint64_t longest)
{
    const char *name = condition_name(rank->condition);
    if (!rank->status)
        return phrase_format("%s%s", name,
                             rank->condition <= RANK_ASLEEP ? ", and not answering" : "");
    if (!rank->is_still)
        return phrase_format("%s%s", rank->condition == RANK_WAITING ? "moving, but mostly " : "",
                             name);
    struct phrase time = phrase_format("%s", human_time((double)longest).text);
    if (shortest < longest - longest / 4)
        time = phrase_format("%s to %s", human_time((double)shortest).text, time.text);
    bool polls =
        !(rank->status->flags & (STATUS_IS_BLOCKED | STATUS_IS_FINISHING | STATUS_IS_PARTIAL));
    return phrase_format("%s %s%s%s", polls ? "polling" : name, time.text,
                         phrase_call(rank->status).text,
                         rank->is_busy ? ", while other threads compute" : "");
}

/* The item of that kind, or with ITEM_KIND_COUNT the first awaited one. */
static const struct status_item *pick(const struct status *status, enum item_kind kind)
{
    return kind == ITEM_KIND_COUNT ? first_awaited(status) : first_of_kind(status, kind);
}

/* For all of the group, or "" if they have too little in common. */
static struct phrase phrase_shared_item(const struct picture *picture, struct rank_list ranks,
                                        enum item_kind kind)
{
    const struct status *status = picture->ranks[*ranks.at].status;
    const struct status_item *first = pick(status, kind);
    if (!first)
        return (struct phrase){""};
    int size = picture->size, offset = (first->peer - status->rank + size) % size;
    bool has_one_peer = true, has_one_offset = first->peer >= 0, has_one_tag = true;
    uint64_t key = mix_item(0, status, first, SAME_OPERATION);
    for (int i = 1; i < ranks.count; i++) {
        const struct status *other = picture->ranks[ranks.at[i]].status;
        const struct status_item *item = pick(other, kind);
        if (!item || mix_item(0, other, item, SAME_OPERATION) != key)
            return (struct phrase){""};
        has_one_peer &= item->peer == first->peer;
        has_one_offset &= item->peer == (other->rank + offset) % size;
        has_one_tag &= item->tag == first->tag;
    }
    struct phrase peer = phrase_format("various %ss", printable(status->noun).text);
    if (has_one_offset)
        peer = phrase_format("the %s %d %s", printable(status->noun).text,
                             offset <= size / 2 ? offset : size - offset,
                             offset <= size / 2 ? "above" : "below");
    return phrase_item(status, first, has_one_peer ? NULL : peer.text,
                       has_one_tag ? NULL : "various tags");
}

static void add_line(struct rank_group *group, const char *lead, struct phrase item, unsigned more)
{
    if (*item.text && more > 0)
        group->lines[group->line_count++] =
            phrase_format("%s %s, and %u more", lead, item.text, more);
    else if (*item.text)
        group->lines[group->line_count++] = phrase_format("%s %s", lead, item.text);
}

/* Beside the first one. A collective has an item for each rank that it waits for. */
static unsigned further_awaited(const struct status *status)
{
    const struct status_item *first = first_awaited(status);
    unsigned count = 0;
    status_for_each (item, status)
        count += item != first && item->flags & ITEM_IS_AWAITED &&
                 (item->kind != ITEM_COLLECTIVE || item->instance != first->instance);
    return count;
}

static void describe_group(const struct picture *picture, struct rank_group *group)
{
    const struct rank *first = &picture->ranks[*group->ranks.at];
    const struct status *status = first->status;
    uint64_t shortest = UINT64_MAX, longest = 0;
    for (int i = 0; i < group->ranks.count; i++) {
        uint64_t waited = rank_waited_for(&picture->ranks[group->ranks.at[i]]);
        shortest = min_u64(shortest, waited);
        longest = max_u64(longest, waited);
    }
    group->state = phrase_state(first, shortest, longest);
    if (status && first->is_still) {
        add_line(group, status->flags & STATUS_IS_BLOCKED ? "for" : "pending:",
                 phrase_shared_item(picture, group->ranks, ITEM_KIND_COUNT),
                 further_awaited(status));
        add_line(group, "unmatched:", phrase_shared_item(picture, group->ranks, ITEM_UNMATCHED),
                 status->unmatched - 1);
    }
    if (status)
        add_line(group, "holding", phrase_shared_item(picture, group->ranks, ITEM_HELD_LOCK), 0);
}

struct phrase rank_summary(const struct rank *rank)
{
    struct phrase state = phrase_state(rank, rank_waited_for(rank), rank_waited_for(rank));
    const struct status_item *item = rank->is_still ? first_awaited(rank->status) : NULL;
    return item ? phrase_format("%s, for %s", state.text,
                                phrase_item(rank->status, item, NULL, NULL).text)
                : state;
}

/* ---- Choosing the groups ---- */

/* Where there are too many, the largest tell most. */
static void offer(struct explanation *explanation, struct rank_list ranks)
{
    struct rank_group *smallest = explanation->groups;
    if (explanation->group_count < GROUPS_MAX) {
        explanation->groups[explanation->group_count++].ranks = ranks;
        return;
    }
    for (int i = 1; i < GROUPS_MAX; i++)
        if (explanation->groups[i].ranks.count < smallest->ranks.count)
            smallest = &explanation->groups[i];
    explanation->ungrouped +=
        ranks.count < smallest->ranks.count ? ranks.count : smallest->ranks.count;
    if (ranks.count > smallest->ranks.count)
        smallest->ranks = ranks;
}

static int by_first_rank(const void *left, const void *right)
{
    return *((const struct rank_group *)left)->ranks.at -
           *((const struct rank_group *)right)->ranks.at;
}

bool form_groups(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    struct entry *entries = calloc((size_t)picture->size, sizeof *entries);
    if (!entries)
        return false;
    enum likeness likeness = SAME_PEER_AND_TAG;
    while (sort_ranks(picture, entries, likeness) > GROUPS_MAX && likeness < SAME_CALL)
        likeness++;
    for (int start = 0, end = 0; start < picture->size; start = end) {
        for (; end < picture->size && entries[end].key == entries[start].key; end++)
            explanation->grouped[end] = entries[end].rank;
        offer(explanation, (struct rank_list){explanation->grouped + start, end - start});
    }
    free(entries);
    qsort(explanation->groups, (size_t)explanation->group_count, sizeof *explanation->groups,
          by_first_rank);
    for (int i = 0; i < explanation->group_count; i++)
        describe_group(picture, &explanation->groups[i]);
    return true;
}
