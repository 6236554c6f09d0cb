/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_u64(key) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static int grow(struct map *map)
{
    struct map grown = {.capacity = max_u64(FIRST_CAPACITY, 2 * map->capacity),
                        .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return 0;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NULL;
}

int map_put(struct map *map, uint64_t key, void *value)
{
    bool is_new = !map_get(map, key);
    if (is_new && 2 * map->count >= map->capacity && grow(map) < 0)
        return -ENOMEM;
    *find(map, key) = (struct map_slot){key, value};
    map->count += is_new;
    return 0;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    /* Pull later entries of the run into the hole, so that no probe ends early. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t displacement = (at - home_of(map, map->slots[at].key)) & mask;
        if (displacement >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}

void map_clear(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
