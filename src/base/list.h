/* Intrusive, circular, doubly linked lists. One type serves as head and as link. */
#pragma once

#include "base/compiler.h"

struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
    list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *link)
{
    struct list *last = list->prev;
    link->next = list;
    link->prev = last;
    last->next = link;
    list->prev = link;
}

static inline void list_prepend(struct list *list, struct list *link)
{
    list_append(list->next, link);
}

/* Leaves `link` dangling: use list_detach() where it is tested or removed again. */
static inline void list_remove(struct list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
}

static inline void list_detach(struct list *link)
{
    list_remove(link);
    list_init(link);
}

/* For a link that is either detached or already on `list`. */
static inline void list_append_once(struct list *list, struct list *link)
{
    if (list_empty(link))
        list_append(list, link);
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_empty(from))
        return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    list_init(from);
}

/* Starts `to` as a new list with all of `from`. Emptying it from the front visits each link once,
 * even if a visit removes other links or adds to `from`. */
static inline void list_take(struct list *to, struct list *from)
{
    list_init(to);
    list_splice(to, from);
}

#define list_first(list, type, member) CONTAINER_OF((list)->next, type, member)

#define list_for_each(at, head) for (struct list *at = (head)->next; at != (head); at = at->next)

/* The body may remove `at`, and no other link. */
#define list_for_each_safe(at, head)                                          \
    for (struct list *at = (head)->next, *at##_next = at->next; at != (head); \
         at = at##_next, at##_next = at->next)
