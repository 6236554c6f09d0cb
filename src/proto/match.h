/* Tag matching in MPI's order, in constant time at any depth.
 *
 * A queue is a list in order of arrival, and a search tries its first few entries. Only a search
 * that gets past those indexes the rest, so traffic that matches in order never hashes. There is
 * one index for each shape of pattern: its ignore mask, and whether it names a source. */
#pragma once

#include "base/list.h"
#include "base/pool.h"

enum { MATCH_ANY_SOURCE = 0, MATCH_INDEXES = 8 };

/* An unexpected message, or the head of a pattern. */
struct match_entry {
    struct list link;
    uint64_t tag, source;
    struct match_node *nodes; /* its places in the indexes */
};

/* An entry's place in one index. Entries with equal keys form a ring, oldest first, and only the
 * oldest is chained in the bucket: a deep run of one key slows no other key's look-up. */
struct match_node {
    struct list same_key;
    struct match_node *next_key;
    struct match_entry *entry;
    /* The address of the entry's next node, plus the number of this node's index. The two share a
     * word because a million messages pay for each. */
    uintptr_t sibling_and_index;
};
_Static_assert(MATCH_INDEXES <= _Alignof(struct match_node), "an index number fits the low bits");

/* A posted receive. */
struct match_pattern {
    struct match_entry entry;
    uint64_t ignore;
    uint64_t order;
    struct match_node node; /* it is in one index at most */
};

struct match_index {
    uint64_t ignore;
    bool by_source;
    struct list *covered; /* the last entry that this index has looked at */
    struct match_node **buckets;
    struct match_node **found; /* what the last search gave, while that is still true */
    size_t bucket_count, key_count, key_limit;
};

/* Holds either patterns or messages. */
struct match_queue {
    struct list entries;
    uint64_t posted;
    unsigned index_count;
    struct pool *nodes;
    size_t deepest, last_bucket_count;
    struct match_index indexes[MATCH_INDEXES];
};

void match_pool_init(struct pool *nodes);
void match_init(struct match_queue *queue, struct pool *nodes);

static inline bool match_accepts(const struct match_pattern *pattern, uint64_t tag, uint64_t source)
{
    return ((pattern->entry.tag ^ tag) & ~pattern->ignore) == 0 &&
           (pattern->entry.source == source || pattern->entry.source == MATCH_ANY_SOURCE);
}

static inline void match_add_message(struct match_queue *queue, struct match_entry *message)
{
    message->nodes = NULL;
    list_append(&queue->entries, &message->link);
}

static inline void match_add_pattern(struct match_queue *queue, struct match_pattern *pattern)
{
    pattern->order = queue->posted++;
    match_add_message(queue, &pattern->entry);
}

void match_remove_message(struct match_queue *queue, struct match_entry *message);
void match_remove_pattern(struct match_queue *queue, struct match_pattern *pattern);

/* Each returns the oldest entry that matches and leaves it queued, or null. Neither can fail:
 * without memory for an index it scans. */
struct match_pattern *match_find_pattern(struct match_queue *queue, uint64_t tag, uint64_t source);
struct match_entry *match_find_message(struct match_queue *queue,
                                       const struct match_pattern *pattern);
