/* Calls that were surely or probably meant to match, and do not. */
#include "why/explanation.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

enum { MISSES_SHOWN = 2 };

/* ---- Collectives ---- */

/* What is not the same, or null. */
static const char *difference(const struct status_item *a, const struct status_item *b)
{
    if (strcmp(a->detail, b->detail) != 0)
        return "are in different collectives";
    if (a->root != b->root)
        return "were given different roots";
    if (a->size != b->size)
        return "were given different sizes";
    return strcmp(a->operation, b->operation) != 0 ? "were given different operations" : NULL;
}

static struct rank_list ranks_in(const struct explanation *explanation,
                                 const struct status_item *call)
{
    const struct picture *picture = explanation->picture;
    struct rank_list ranks = {explanation->scratch, 0};
    for (int rank = 0; rank < picture->size; rank++) {
        if (!picture->ranks[rank].status)
            continue;
        status_for_each (item, picture->ranks[rank].status) {
            if (item->kind == ITEM_COLLECTIVE && item->instance == call->instance &&
                !difference(item, call)) {
                ranks.at[ranks.count++] = rank;
                break;
            }
        }
    }
    return ranks;
}

static void tell_mismatch(struct explanation *explanation, const struct status_item *one,
                          const struct status_item *other)
{
    const struct status *any = explanation->picture->any;
    bool is_one_odd = ranks_in(explanation, one).count < ranks_in(explanation, other).count;
    const struct status_item *usual = is_one_odd ? other : one, *odd = is_one_odd ? one : other;
    struct rank_list ranks = ranks_in(explanation, usual);
    struct phrase most =
        phrase_format("%s %s", phrase_ranks(any, ranks).text, ranks.count == 1 ? "is" : "are");
    ranks = ranks_in(explanation, odd);
    add_finding(explanation, FINDING_MISMATCH, ranks, "%s %s in %s%s, while %s in %s: they %s.",
                phrase_ranks(any, ranks).text, ranks.count == 1 ? "is" : "are",
                phrase_collective(odd).text, phrase_scope(odd).text, most.text,
                phrase_collective(usual).text, difference(odd, usual));
}

void find_mismatch(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    struct map first_seen = {0};
    const struct status_item *one = NULL, *other = NULL;
    for (int rank = 0; rank < picture->size && !other; rank++) {
        if (!picture->ranks[rank].status)
            continue;
        status_for_each (item, picture->ranks[rank].status) {
            if (item->kind != ITEM_COLLECTIVE || other)
                continue;
            if (!(one = map_get(&first_seen, item->instance)))
                (void)map_put(&first_seen, item->instance, (void *)item);
            else if (difference(one, item))
                other = item;
        }
    }
    map_clear(&first_seen);
    if (other)
        tell_mismatch(explanation, one, other);
}

/* ---- Messages ---- */

static bool is_internal(const struct status_item *item)
{
    return item->tag < 0 || item->flags & ITEM_IS_INTERNAL;
}

/* How the message fails to match, if it does so in only one way. Otherwise "". */
static struct phrase near_miss(const struct status *status, const struct status_item *receive,
                               const struct status_item *message)
{
    bool has_peer = receive->peer == ANY_RANK ||
                    (receive->peer == message->peer && receive->peer_id == message->peer_id);
    bool has_tag = receive->flags & ITEM_HAS_ANY_TAG || receive->tag == message->tag;
    bool has_scope = ((receive->scope ^ message->scope) & ~receive->scope_ignored) == 0;
    if (is_internal(receive) || is_internal(message) || has_peer + has_tag + has_scope != 2)
        return (struct phrase){""};
    struct phrase sender =
        receive->peer == message->peer ? phrase_format("it") : phrase_rank(status, message->peer);
    return phrase_format(
        "%s waits for %s from %s%s, and holds an unmatched message from %s with %s%s",
        phrase_rank(status, status->rank).text, phrase_tag(receive).text,
        phrase_rank(status, receive->peer).text, has_scope ? "" : phrase_scope(receive).text,
        sender.text, phrase_tag(message).text, has_scope ? "" : phrase_scope(message).text);
}

/* A wrong tag or communicator is likelier than a wrong source. */
static struct phrase first_near_miss(const struct status *status)
{
    struct phrase found = {""};
    status_for_each (receive, status) {
        if (!(receive->flags & ITEM_IS_AWAITED) || receive->kind > ITEM_PROBE)
            continue;
        status_for_each (message, status) {
            struct phrase miss = message->kind == ITEM_UNMATCHED
                                     ? near_miss(status, receive, message)
                                     : (struct phrase){""};
            if (*miss.text && receive->peer == message->peer)
                return miss;
            found = *found.text ? found : miss;
        }
    }
    return found;
}

static bool is_all_still(const struct picture *picture)
{
    for (int rank = 0; rank < picture->size; rank++)
        if (!picture->ranks[rank].is_still)
            return false;
    return true;
}

/* While a sender is merely late, the right message may yet come. */
void find_near_misses(struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    struct rank_list others = {explanation->scratch, 0};
    enum finding_kind kind = FINDING_POSSIBLE_MISS;
    bool is_hopeless = is_all_still(picture);
    for (int number = 0, shown = 0; number < picture->size; number++) {
        const struct rank *rank = &picture->ranks[number];
        struct phrase miss = rank->is_still ? first_near_miss(rank->status) : (struct phrase){""};
        if (!*miss.text)
            continue;
        if (shown++ >= MISSES_SHOWN) {
            others.at[others.count++] = number;
            continue;
        }
        bool is_sure =
            !explanation->marks[number].is_held_up && (rank->is_deadlocked || is_hopeless);
        kind = is_sure ? FINDING_NEAR_MISS : FINDING_POSSIBLE_MISS;
        add_finding(explanation, kind, only_rank(&number), "%s.", miss.text);
    }
    if (others.count > 0)
        add_finding(explanation, kind, others, "likewise %s.",
                    phrase_ranks(picture->any, others).text);
}
