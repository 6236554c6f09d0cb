#include "proto/status.h"

#include <stdlib.h>
#include <string.h>

enum { AWAITED_LISTED = 8 };

#define IS_TEXT(array) (memchr(array, '\0', sizeof(array)) != NULL)

static bool is_valid_item(const struct status_item *item, int size)
{
    return item->kind < ITEM_KIND_COUNT && item->peer >= OTHER_RANK && item->peer < size &&
           IS_TEXT(item->name) && IS_TEXT(item->detail) && IS_TEXT(item->operation);
}

bool status_parse(const void *bytes, size_t size, struct status *status)
{
    size_t header = offsetof(struct status, items);
    if (size < header)
        return false;
    memcpy(status, bytes, header);
    if (status->item_count > STATUS_ITEMS_MAX || size < status_size(status))
        return false;
    memcpy(status->items, (const char *)bytes + header, status_size(status) - header);
    status_for_each (item, status)
        if (!is_valid_item(item, status->size))
            return false;
    return status->rank >= 0 && status->rank < status->size && status->size <= RANKS_MAX &&
           IS_TEXT(status->noun) && IS_TEXT(status->host) && IS_TEXT(status->program) &&
           IS_TEXT(status->call) && IS_TEXT(status->caller);
}

void status_add(struct status *status, struct status_item item, size_t most)
{
    size_t alike = 0;
    status_for_each (other, status)
        alike += other->kind == item.kind;
    if (alike < most && status->item_count < STATUS_ITEMS_MAX)
        status->items[status->item_count++] = item;
}

void status_await(struct status *status, struct status_item item)
{
    item.flags |= ITEM_IS_AWAITED | (item.peer == ANY_RANK ? ITEM_ANY_RANK_MAY_END : 0) |
                  (item.peer == OTHER_RANK ? ITEM_MAY_END_ANYWAY : 0);
    if (status->item_count < AWAITED_LISTED)
        status->items[status->item_count++] = item;
    else
        status->unlisted_flags |= item.flags | ITEM_ANY_RANK_MAY_END;
}

bool statuses_add(struct statuses *statuses, const struct status *status)
{
    if (!statuses->by_rank) {
        statuses->by_rank = calloc((size_t)status->size, sizeof(struct status *));
        statuses->size = statuses->by_rank ? status->size : 0;
    }
    if (status->size != statuses->size || statuses->by_rank[status->rank])
        return false;
    struct status *copy = malloc(status_size(status));
    if (!copy)
        return false;
    statuses->by_rank[status->rank] = memcpy(copy, status, status_size(status));
    statuses->count++;
    return true;
}

void statuses_clear(struct statuses *statuses)
{
    for (int rank = 0; rank < statuses->size; rank++)
        free(statuses->by_rank[rank]);
    free((void *)statuses->by_rank);
    *statuses = (struct statuses){0};
}
