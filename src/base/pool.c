#include "base/pool.h"

#include <sys/mman.h>

/* Clang has this header only if its sanitizers are installed. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

/* Slabs are mapped, because malloc would keep the memory of a burst. They are aligned to their
 * size, so an object's address gives its slab. */
enum { SLAB_SIZE = 256 * KIB, EMPTY_SLABS_KEPT = 8 };

struct free_object {
    struct free_object *next;
};

struct slab {
    struct list link;
    struct pool *pool;
    struct free_object *free;
    uint32_t used;
    uint32_t fresh; /* offset of the first object never handed out: its pages are untouched */
    _Alignas(CACHE_LINE) char objects[];
};

static bool slab_is_full(const struct slab *slab)
{
    return !slab->free && slab->fresh + slab->pool->object_size > SLAB_SIZE;
}

static COLD bool add_slab(struct pool *pool)
{
    size_t span = 2 * (size_t)SLAB_SIZE;
    char *mapped = mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return false;
    /* Keep the higher slab: mappings grow downwards, so neighbours then merge into one. */
    size_t lead = SLAB_SIZE - (uintptr_t)mapped % SLAB_SIZE;
    munmap(mapped, lead);
    if (lead < SLAB_SIZE)
        munmap(mapped + lead + SLAB_SIZE, SLAB_SIZE - lead);

    struct slab *slab = (struct slab *)(mapped + lead);
    slab->pool = pool;
    slab->fresh = sizeof *slab;
    ASAN_POISON_MEMORY_REGION(slab->objects, SLAB_SIZE - sizeof *slab);
    list_append(&pool->open, &slab->link);
    pool->empty_slabs++;
    return true;
}

static COLD void remove_slab(struct slab *slab)
{
    list_remove(&slab->link);
    ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_SIZE);
    munmap(slab, SLAB_SIZE);
}

void pool_init(struct pool *pool, size_t object_size)
{
    *pool = (struct pool){.object_size = round_up(object_size, sizeof(struct free_object))};
    list_init(&pool->open);
    list_init(&pool->full);
}

void pool_keep_at_hand(struct pool *pool, size_t count)
{
    pool->recent_room = count;
}

void pool_destroy(struct pool *pool)
{
    list_splice(&pool->open, &pool->full);
    list_for_each_safe (link, &pool->open)
        remove_slab(CONTAINER_OF(link, struct slab, link));
}

static NOINLINE void *get_from_slab(struct pool *pool)
{
    if (unlikely(list_empty(&pool->open)) && !add_slab(pool))
        return NULL;
    struct slab *slab = list_first(&pool->open, struct slab, link);
    struct free_object *object = slab->free;
    if (likely(object)) {
        ASAN_UNPOISON_MEMORY_REGION(object, pool->object_size);
        slab->free = object->next;
    } else {
        object = (struct free_object *)((char *)slab + slab->fresh);
        ASAN_UNPOISON_MEMORY_REGION(object, pool->object_size);
        slab->fresh += (uint32_t)pool->object_size;
    }
    pool->empty_slabs -= slab->used++ == 0;
    if (unlikely(slab_is_full(slab))) {
        list_remove(&slab->link);
        list_append(&pool->full, &slab->link);
    }
    return object;
}

static NOINLINE void put_in_slab(struct slab *slab, void *object)
{
    struct pool *pool = slab->pool;
    if (unlikely(slab_is_full(slab))) {
        list_remove(&slab->link);
        list_append(&pool->open, &slab->link);
    }
    struct free_object *freed = object;
    freed->next = slab->free;
    slab->free = freed;
    ASAN_POISON_MEMORY_REGION(object, pool->object_size);
    pool->empty_slabs += --slab->used == 0;
    if (unlikely(pool->empty_slabs > EMPTY_SLABS_KEPT)) {
        pool->empty_slabs--;
        remove_slab(slab);
    }
}

ALWAYS_INLINE void *pool_get(struct pool *pool)
{
    struct free_object *object = pool->recent;
    if (unlikely(!object))
        return get_from_slab(pool);
    ASAN_UNPOISON_MEMORY_REGION(object, pool->object_size);
    pool->recent = object->next;
    pool->recent_room++;
    return object;
}

ALWAYS_INLINE void pool_put(void *object)
{
    struct slab *slab = (struct slab *)((char *)object - (uintptr_t)object % SLAB_SIZE);
    struct pool *pool = slab->pool;
    if (unlikely(pool->recent_room == 0)) {
        put_in_slab(slab, object);
        return;
    }
    ((struct free_object *)object)->next = pool->recent;
    pool->recent = object;
    pool->recent_room--;
    ASAN_POISON_MEMORY_REGION(object, pool->object_size);
}
