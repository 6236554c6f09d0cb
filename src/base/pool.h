/* Objects of one size, cut from slabs that go back to the system as they empty. Not locked. */
#pragma once

#include "base/list.h"

struct pool {
    struct free_object *recent; /* freed, and not yet given back to their slabs */
    size_t recent_room;
    size_t object_size;
    struct list open; /* slabs with a free object, the one to use first */
    struct list full;
    size_t empty_slabs;
};

void pool_init(struct pool *pool, size_t object_size);

/* For a hot pool: the first `count` objects freed stay at hand, and may each keep a slab mapped. */
void pool_keep_at_hand(struct pool *pool, size_t count);

/* Also frees the objects that are still out. */
void pool_destroy(struct pool *pool);

/* Uninitialised memory, or null. */
void *pool_get(struct pool *pool);
void pool_put(void *object);
