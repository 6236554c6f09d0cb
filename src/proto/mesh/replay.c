#include "proto/mesh/replay.h"

#include <stdlib.h>

enum { SMALL, LARGE };

static const size_t block_room[] = {4 * (size_t)KIB,
                                    sizeof(struct frame) + HEADER_MAX + PAYLOAD_MAX};
/* Enough large ones for a full window, or a stream would fault in fresh memory for ever. */
static const size_t spares_kept[] = {32, 48};

struct block {
    struct list link;
    uint64_t start; /* the position of bytes[0]; the block ends where the next starts */
    size_t size_class;
    char bytes[];
};

static struct block *block_at(const struct list *link)
{
    return CONTAINER_OF(link, struct block, link);
}

static uint64_t block_end(const struct replay *replay, const struct block *block)
{
    return block->link.next == &replay->blocks ? replay->end : block_at(block->link.next)->start;
}

void block_cache_init(struct block_cache *cache)
{
    *cache = (struct block_cache){0};
    list_init(&cache->spare[SMALL]);
    list_init(&cache->spare[LARGE]);
}

void block_cache_destroy(struct block_cache *cache)
{
    list_splice(&cache->spare[SMALL], &cache->spare[LARGE]);
    list_for_each_safe (link, &cache->spare[SMALL])
        free(block_at(link));
}

static struct block *take_block(struct block_cache *cache, size_t size_class)
{
    if (cache->count[size_class] == 0)
        return malloc(sizeof(struct block) + block_room[size_class]);
    struct block *block = block_at(cache->spare[size_class].next);
    list_remove(&block->link);
    cache->count[size_class]--;
    return block;
}

static void return_block(struct block_cache *cache, struct block *block)
{
    list_remove(&block->link);
    if (cache->count[block->size_class] == spares_kept[block->size_class]) {
        free(block);
        return;
    }
    list_prepend(&cache->spare[block->size_class], &block->link);
    cache->count[block->size_class]++;
}

void replay_init(struct replay *replay)
{
    *replay = (struct replay){0};
    list_init(&replay->blocks);
}

bool replay_extend(struct replay *replay, struct block_cache *cache, size_t size, bool in_burst)
{
    size_t size_class = in_burst || size > block_room[SMALL] ? LARGE : SMALL;
    struct block *block = take_block(cache, size_class);
    if (!block)
        return false;
    block->start = replay->end;
    block->size_class = size_class;
    list_append(&replay->blocks, &block->link);
    replay->next = block->bytes;
    replay->limit = block->bytes + block_room[size_class];
    return true;
}

size_t replay_slice(const struct replay *replay, uint64_t from, uint64_t to, struct iovec *slice,
                    size_t most)
{
    if (from == to)
        return 0;
    /* What is to be written is nearly always at the end. */
    struct block *block = block_at(replay->blocks.prev);
    while (block->start > from)
        block = block_at(block->link.prev);

    size_t count = 0;
    for (; from < to && count < most; block = block_at(block->link.next)) {
        uint64_t end = min_u64(to, block_end(replay, block));
        slice[count++] = (struct iovec){block->bytes + (from - block->start), end - from};
        from = end;
    }
    return count;
}

void replay_trim(struct replay *replay, struct block_cache *cache, uint64_t position)
{
    list_for_each_safe (link, &replay->blocks) {
        if (block_end(replay, block_at(link)) > position)
            return;
        return_block(cache, block_at(link));
    }
    replay->next = replay->limit = NULL;
}
