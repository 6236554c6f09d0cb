#include "proto/match.h"

#include <stdlib.h>

enum { SCAN_DEPTH = 8, FEWEST_BUCKETS = 64, SPARSE_BUCKETS = 64 * KIB };

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct key {
    uint64_t tag, source;
};

static struct match_entry *entry_at(struct list *link)
{
    return CONTAINER_OF(link, struct match_entry, link);
}

static struct match_pattern *as_pattern(struct match_entry *entry)
{
    return CONTAINER_OF(entry, struct match_pattern, entry);
}

static struct key key_of(const struct match_index *index, uint64_t tag, uint64_t source)
{
    return (struct key){tag & ~index->ignore, index->by_source ? source : MATCH_ANY_SOURCE};
}

static struct key node_key(const struct match_index *index, const struct match_node *node)
{
    return key_of(index, node->entry->tag, node->entry->source);
}

static struct match_node **bucket_of(const struct match_index *index, struct key key)
{
    /* Programs count their tags, so neighbours get neighbouring buckets, and share cache lines. */
    __uint128_t spread = (__uint128_t)(key.tag / FEWEST_BUCKETS + key.source) * GOLDEN_RATIO;
    uint64_t hash = ((uint64_t)(spread >> 64) ^ (uint64_t)spread >> 32) + key.tag;
    return &index->buckets[hash & (index->bucket_count - 1)];
}

/* The link that points to the oldest node with this key, or the null at the end of its bucket. */
static ALWAYS_INLINE struct match_node **find_key(const struct match_index *index, struct key key)
{
    struct match_node **link = bucket_of(index, key);
    for (; *link; link = &(*link)->next_key) {
        struct key other = node_key(index, *link);
        if (other.tag == key.tag && other.source == key.source)
            break;
    }
    return link;
}

/* Each key in a chain costs a cache miss, so a table is sparse until its memory begins to matter.
 */
static size_t key_limit_for(size_t bucket_count)
{
    return bucket_count < SPARSE_BUCKETS ? bucket_count / 2 : 2 * bucket_count;
}

/* Failing to grow only makes chains longer. */
static NOINLINE void grow_buckets(struct match_index *index)
{
    struct match_index old = *index;
    struct match_node **buckets = calloc(old.bucket_count * 4, sizeof(struct match_node *));
    if (!buckets)
        return;
    index->buckets = buckets;
    index->bucket_count *= 4;
    index->key_limit = key_limit_for(index->bucket_count);
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct match_node *node = old.buckets[i], *next; node; node = next) {
            struct match_node **bucket = bucket_of(index, node_key(index, node));
            next = node->next_key;
            node->next_key = *bucket;
            *bucket = node;
        }
    }
    free(old.buckets);
}

static ALWAYS_INLINE void index_add(struct match_queue *queue, struct match_index *index,
                                    struct match_entry *entry, struct match_node *node)
{
    index->found = NULL;
    node->entry = entry;
    node->sibling_and_index = (uintptr_t)entry->nodes + (uintptr_t)(index - queue->indexes);
    entry->nodes = node;

    struct match_node **link = find_key(index, node_key(index, node));
    if (*link) {
        list_append(&(*link)->same_key, &node->same_key);
        return;
    }
    list_init(&node->same_key);
    node->next_key = NULL;
    *link = node;
    queue->deepest = max_u64(queue->deepest, ++index->key_count);
    if (unlikely(index->key_count > index->key_limit))
        grow_buckets(index);
}

static ALWAYS_INLINE void index_remove(struct match_index *index, struct match_node *node)
{
    struct match_node **link = index->found && *index->found == node
                                   ? index->found
                                   : find_key(index, node_key(index, node));
    index->found = NULL;
    if (list_empty(&node->same_key)) {
        *link = node->next_key;
        index->key_count--;
        return;
    }
    if (*link == node) {
        *link = list_first(&node->same_key, struct match_node, same_key);
        (*link)->next_key = node->next_key;
    }
    list_remove(&node->same_key);
}

static ALWAYS_INLINE struct match_entry *index_find(struct match_index *index, uint64_t tag,
                                                    uint64_t source)
{
    index->found = find_key(index, key_of(index, tag, source));
    return *index->found ? (*index->found)->entry : NULL;
}

static bool names_source(const struct match_pattern *pattern)
{
    return pattern->entry.source != MATCH_ANY_SOURCE;
}

static bool has_shape_of(const struct match_index *index, const struct match_pattern *pattern)
{
    return index->ignore == pattern->ignore && index->by_source == names_source(pattern);
}

/* The index for this pattern's shape, made if need be. Null if there cannot be another. */
static struct match_index *index_for(struct match_queue *queue, const struct match_pattern *pattern)
{
    struct match_index *index = queue->indexes;
    for (; index < queue->indexes + queue->index_count; index++)
        if (has_shape_of(index, pattern))
            return index;
    if (queue->index_count == MATCH_INDEXES)
        return NULL;
    size_t bucket_count = min_u64(queue->last_bucket_count, SPARSE_BUCKETS / 4);
    *index = (struct match_index){.ignore = pattern->ignore,
                                  .by_source = names_source(pattern),
                                  .covered = &queue->entries,
                                  .buckets = calloc(bucket_count, sizeof(struct match_node *)),
                                  .bucket_count = bucket_count,
                                  .key_limit = key_limit_for(bucket_count)};
    if (!index->buckets)
        return NULL;
    queue->index_count++;
    return index;
}

void match_pool_init(struct pool *nodes)
{
    pool_init(nodes, sizeof(struct match_node));
}

void match_init(struct match_queue *queue, struct pool *nodes)
{
    *queue = (struct match_queue){.nodes = nodes, .last_bucket_count = FEWEST_BUCKETS};
    list_init(&queue->entries);
}

static NOINLINE void drop_indexes(struct match_queue *queue)
{
    /* The next deep spell is likely to be like this one. A shallow one lets the size fall again. */
    queue->last_bucket_count = queue->indexes[0].bucket_count;
    if (queue->deepest * 16 < queue->last_bucket_count)
        queue->last_bucket_count = FEWEST_BUCKETS;
    queue->deepest = 0;
    while (queue->index_count > 0)
        free(queue->indexes[--queue->index_count].buckets);
}

/* `entry` has just left the list, and its link still names its neighbours. */
static ALWAYS_INLINE void uncover(struct match_index *index, const struct match_entry *entry)
{
    if (index->covered == &entry->link)
        index->covered = entry->link.prev;
}

ALWAYS_INLINE void match_remove_pattern(struct match_queue *queue, struct match_pattern *pattern)
{
    list_remove(&pattern->entry.link);
    if (queue->index_count == 0)
        return;
    if (pattern->entry.nodes)
        index_remove(&queue->indexes[pattern->node.sibling_and_index], &pattern->node);
    uncover(&queue->indexes[0], &pattern->entry);
    if (list_empty(&queue->entries))
        drop_indexes(queue);
}

static NOINLINE void unindex_message(struct match_queue *queue, struct match_entry *message)
{
    for (struct match_node *node = message->nodes, *sibling; node; node = sibling) {
        uintptr_t number = node->sibling_and_index % MATCH_INDEXES;
        sibling = (struct match_node *)(node->sibling_and_index - number);
        index_remove(&queue->indexes[number], node);
        pool_put(node);
    }
    for (unsigned i = 0; i < queue->index_count; i++)
        uncover(&queue->indexes[i], message);
    if (list_empty(&queue->entries))
        drop_indexes(queue);
}

ALWAYS_INLINE void match_remove_message(struct match_queue *queue, struct match_entry *message)
{
    list_remove(&message->link);
    if (unlikely(queue->index_count))
        unindex_message(queue, message);
}

/* Puts each new pattern in the index of its shape, and stops at one that finds no place. The
 * first index keeps the mark for all. Returns the first pattern that is in no index. */
static NOINLINE struct list *index_new_patterns(struct match_queue *queue)
{
    struct list *link = (queue->index_count ? queue->indexes[0].covered : &queue->entries)->next;
    for (struct match_index *index = NULL; link != &queue->entries; link = link->next) {
        struct match_pattern *pattern = as_pattern(entry_at(link));
        if ((!index || !has_shape_of(index, pattern)) && !(index = index_for(queue, pattern)))
            break;
        index_add(queue, index, &pattern->entry, &pattern->node);
    }
    queue->indexes[0].covered = link->prev;
    return link;
}

static ALWAYS_INLINE struct match_pattern *oldest_indexed_pattern(struct match_queue *queue,
                                                                  uint64_t tag, uint64_t source)
{
    struct match_pattern *oldest = NULL;
    for (unsigned i = 0; i < queue->index_count; i++) {
        struct match_entry *entry = index_find(&queue->indexes[i], tag, source);
        if (entry && (!oldest || as_pattern(entry)->order < oldest->order))
            oldest = as_pattern(entry);
    }
    return oldest;
}

static NOINLINE struct match_pattern *search_patterns(struct match_queue *queue, uint64_t tag,
                                                      uint64_t source)
{
    struct list *link = queue->entries.next;
    for (unsigned depth = queue->index_count ? SCAN_DEPTH : 0; link != &queue->entries;
         link = link->next) {
        if (depth++ == SCAN_DEPTH) {
            link = index_new_patterns(queue);
            struct match_pattern *indexed = oldest_indexed_pattern(queue, tag, source);
            if (indexed || link == &queue->entries)
                return indexed;
        }
        if (match_accepts(as_pattern(entry_at(link)), tag, source))
            return as_pattern(entry_at(link));
    }
    return NULL;
}

ALWAYS_INLINE struct match_pattern *match_find_pattern(struct match_queue *queue, uint64_t tag,
                                                       uint64_t source)
{
    if (unlikely(list_empty(&queue->entries)))
        return NULL;
    if (queue->index_count == 1 && queue->indexes[0].covered == queue->entries.prev) {
        struct match_entry *entry = index_find(queue->indexes, tag, source);
        return entry ? as_pattern(entry) : NULL;
    }
    struct match_pattern *first = as_pattern(entry_at(queue->entries.next));
    return likely(match_accepts(first, tag, source)) ? first : search_patterns(queue, tag, source);
}

/* Returns the first message that is not in the index. */
static struct list *index_new_messages(struct match_queue *queue, struct match_index *index)
{
    for (struct match_node *node;
         index->covered->next != &queue->entries && (node = pool_get(queue->nodes));) {
        index->covered = index->covered->next;
        index_add(queue, index, entry_at(index->covered), node);
    }
    return index->covered->next;
}

static NOINLINE struct match_entry *search_messages(struct match_queue *queue,
                                                    const struct match_pattern *pattern)
{
    unsigned depth = 0;
    for (struct list *link = queue->entries.next; link != &queue->entries; link = link->next) {
        struct match_index *index = depth++ == SCAN_DEPTH ? index_for(queue, pattern) : NULL;
        if (index) {
            link = index_new_messages(queue, index);
            struct match_entry *indexed =
                index_find(index, pattern->entry.tag, pattern->entry.source);
            if (indexed || link == &queue->entries)
                return indexed;
        }
        if (match_accepts(pattern, entry_at(link)->tag, entry_at(link)->source))
            return entry_at(link);
    }
    return NULL;
}

ALWAYS_INLINE struct match_entry *match_find_message(struct match_queue *queue,
                                                     const struct match_pattern *pattern)
{
    return list_empty(&queue->entries) ? NULL : search_messages(queue, pattern);
}
