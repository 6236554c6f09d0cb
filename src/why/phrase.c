#include "why/phrase.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { RANGES_SHOWN = 4 };

struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase phrase_rank(const struct status *speaker, int rank)
{
    struct printable noun = printable(speaker->noun);
    if (rank >= 0)
        return phrase_format("%s %d", noun.text, rank);
    return rank == ANY_RANK ? phrase_format("any %s", noun.text) : phrase_format("another process");
}

struct phrase phrase_ranks(const struct status *speaker, struct rank_list list)
{
    struct phrase phrase =
        phrase_format("%s%s", printable(speaker->noun).text, plural((size_t)list.count));
    int first = 0;
    for (int ranges = 0, last; first < list.count && ranges < RANGES_SHOWN; first = last + 1) {
        for (last = first; last + 1 < list.count && list.at[last + 1] == list.at[last] + 1;)
            last++;
        const char *lead = ranges++ ? "," : "";
        phrase = last == first ? phrase_format("%s%s %d", phrase.text, lead, list.at[first])
                               : phrase_format("%s%s %d-%d", phrase.text, lead, list.at[first],
                                               list.at[last]);
    }
    return first < list.count ? phrase_format("%s and %d more", phrase.text, list.count - first)
                              : phrase;
}

struct phrase phrase_job(const struct picture *picture)
{
    bool is_whole = true;
    for (int rank = 0; rank < picture->size; rank++)
        is_whole &= picture->ranks[rank].status != NULL;
    return phrase_format("%s: %d %s%s on %d host%s%s", printable(picture->any->program).text,
                         picture->size, printable(picture->any->noun).text,
                         plural((size_t)picture->size), picture->hosts,
                         plural((size_t)picture->hosts), is_whole ? "" : " or more");
}

struct phrase phrase_scope(const struct status_item *item)
{
    return phrase_format("%s%s", *item->name ? " on " : "", printable(item->name).text);
}

struct phrase phrase_tag(const struct status_item *item)
{
    return item->flags & ITEM_HAS_ANY_TAG ? phrase_format("any tag")
                                          : phrase_format("tag %" PRId64, item->tag);
}

struct phrase phrase_collective(const struct status_item *item)
{
    struct phrase arguments = {""};
    if (*item->operation)
        arguments = phrase_format(", %s", printable(item->operation).text);
    if (item->size > 0)
        arguments = phrase_format("%s, %" PRIu64 " B", arguments.text, item->size);
    if (item->root >= 0)
        arguments = phrase_format("%s, root %d", arguments.text, item->root);
    return *arguments.text ? phrase_format("%s (%s)", printable(item->detail).text,
                                           arguments.text + strlen(", "))
                           : phrase_format("%s", printable(item->detail).text);
}

static struct phrase phrase_lock(const struct status *status, const struct status_item *item)
{
    if (item->root < 0)
        return phrase_format("the lock %s", printable(item->name).text);
    return phrase_format("%s lock on %s of %s",
                         item->flags & ITEM_IS_EXCLUSIVE ? "an exclusive" : "a shared",
                         phrase_rank(status, item->root).text, printable(item->name).text);
}

struct phrase phrase_item(const struct status *status, const struct status_item *item,
                          const char *peer, const char *tag)
{
    struct phrase own_peer = phrase_rank(status, item->peer), own_tag = phrase_tag(item);
    struct phrase on = phrase_scope(item);
    struct figure size = human_size((double)item->size);
    peer = peer ? peer : own_peer.text;
    tag = tag ? tag : own_tag.text;
    switch (item->kind) {
    case ITEM_RECEIVE:
        return phrase_format("a receive of %s from %s with %s%s", size.text, peer, tag, on.text);
    case ITEM_PROBE:
        return phrase_format("a message from %s with %s%s", peer, tag, on.text);
    case ITEM_SEND:
        return phrase_format("a send of %s to %s with %s%s", size.text, peer, tag, on.text);
    case ITEM_UNMATCHED:
        return phrase_format("%s from %s with %s%s", size.text, peer, tag, on.text);
    case ITEM_COLLECTIVE:
        return phrase_format("%s%s", phrase_collective(item).text, on.text);
    case ITEM_LOCK:
        if (item->peer < 0)
            return phrase_lock(status, item);
        return phrase_format("%s, behind %s", phrase_lock(status, item).text, peer);
    case ITEM_HELD_LOCK:
        return phrase_lock(status, item);
    case ITEM_POST:
        return phrase_format("the MPI_Win_post of %s%s", peer, on.text);
    case ITEM_COMPLETE:
        return phrase_format("the MPI_Win_complete of %s%s", peer, on.text);
    case ITEM_ACCESS:
        return phrase_format("accesses to the memory of %s%s", peer, on.text);
    case ITEM_VARIABLE:
        return phrase_format("%s to be %s %" PRId64, printable(item->name).text,
                             printable(item->detail).text, (int64_t)item->value);
    default:
        return phrase_format("a request that weft does not carry");
    }
}

struct phrase phrase_call(const struct status *status)
{
    struct phrase call =
        phrase_format("%s%s", *status->call ? " in " : "", printable(status->call).text);
    if (!*status->caller)
        return call;
    return phrase_format("%s%s %s", call.text, *status->call ? ", called from" : " in",
                         printable(status->caller).text);
}

const struct status_item *first_awaited(const struct status *status)
{
    status_for_each (item, status)
        if (item->flags & ITEM_IS_AWAITED)
            return item;
    return NULL;
}
