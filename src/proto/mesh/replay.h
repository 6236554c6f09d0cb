/* The frames of a session from the oldest unacknowledged one on, as a stream of bytes. It batches
 * them for writing and keeps them for replay. No frame spans two blocks. */
#pragma once

#include "base/list.h"
#include "proto/wire.h"

#include <sys/uio.h>

/* Spare blocks, shared by a mesh's sessions: an idle session holds none. */
struct block_cache {
    struct list spare[2]; /* small and large */
    size_t count[2];
};

struct replay {
    struct list blocks;
    char *next, *limit; /* the free part of the last block */
    uint64_t end;       /* the position of `next` */
};

void block_cache_init(struct block_cache *cache);
void block_cache_destroy(struct block_cache *cache);

void replay_init(struct replay *replay);

/* Starts a block with room for `size`, and a large one in a burst. False if memory has run out. */
bool replay_extend(struct replay *replay, struct block_cache *cache, size_t size, bool in_burst);

static inline bool replay_has_room(const struct replay *replay, size_t size)
{
    return size <= (uintptr_t)replay->limit - (uintptr_t)replay->next;
}

static inline void replay_append(struct replay *replay, size_t size)
{
    replay->next += size;
    replay->end += size;
}

/* Describes as much of [from, to) as `most` entries hold. Returns their number. */
size_t replay_slice(const struct replay *replay, uint64_t from, uint64_t to, struct iovec *slice,
                    size_t most);

/* Frees the blocks that lie wholly before `position`. */
void replay_trim(struct replay *replay, struct block_cache *cache, uint64_t position);
