/* A hash table from 64-bit keys to non-null pointers. A zeroed map is empty. */
#pragma once

#include "base/compiler.h"

struct map_slot {
    uint64_t key;
    void *value; /* null in a free slot */
};

struct map {
    struct map_slot *slots;
    size_t capacity, count;
};

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9U;
    return value ^ value >> 32;
}

/* Goes on from `hash`, which starts as 0. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = hash_u64(hash + (unsigned char)*text++);
    return hash_u64(hash + 1);
}

void *map_get(const struct map *map, uint64_t key);

/* Adds or replaces. Returns 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, void *value);

void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
