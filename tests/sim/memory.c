/* Counts the engine's memory, spoils what it frees, and fails an allocation on demand. */
#include "world.h"

#include "base/pool.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPOILT_BYTES = KIB };

void *__real_realloc(void *memory, size_t size);
void __real_free(void *memory);
EVP_CIPHER_CTX *__real_EVP_CIPHER_CTX_new(void);
void __real_EVP_CIPHER_CTX_free(EVP_CIPHER_CTX *cipher);

void *own_resize(void *memory, size_t size)
{
    memory = __real_realloc(memory, size);
    require(memory, "the simulator has run out of memory");
    return memory;
}

void *own_alloc(size_t size)
{
    return own_resize(NULL, size);
}

void own_free(void *memory)
{
    __real_free(memory);
}

static struct list kept = {&kept, &kept};

void *world_alloc(size_t size)
{
    struct list *link = own_alloc(sizeof *link + size);
    list_append(&kept, link);
    return memset(link + 1, 0, size);
}

void world_free_all(void)
{
    list_for_each_safe (link, &kept)
        own_free(link);
    list_init(&kept);
}

/* ---- What the engine calls ---- */

struct block {
    _Alignas(max_align_t) struct list link;
    size_t size;
    EVP_CIPHER_CTX *cipher; /* that the block stands for */
};

static struct block *block_of(void *memory)
{
    return (struct block *)memory - 1;
}

void *__wrap_malloc(size_t size)
{
    struct heap *heap = world.heap;
    if (heap->fails_in > 0 && --heap->fails_in == 0) {
        trace("cannot allocate %zu bytes", size);
        heap->has_failed = world.paths_harmed = world.may_fail = true;
        return NULL;
    }
    heap->bytes += size;
    heap->peak = max_u64(heap->peak, heap->bytes);
    struct block *block = own_alloc(sizeof *block + size);
    *block = (struct block){.size = size};
    list_append(&heap->blocks, &block->link);
    return block + 1;
}

void __wrap_free(void *memory)
{
    if (!memory)
        return;
    struct block *block = block_of(memory);
    require(block->size <= world.heap->bytes, "memory was freed twice");
    world.heap->bytes -= block->size;
    list_remove(&block->link);
    memset(block, 0xdd, sizeof *block + min_u64(block->size, SPOILT_BYTES));
    own_free(block);
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *memory = __wrap_malloc(count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

/* The engine aligns for speed alone. */
void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    (void)alignment;
    return __wrap_malloc(size);
}

void *__wrap_realloc(void *old, size_t size)
{
    void *memory = __wrap_malloc(size);
    if (memory && old) {
        memcpy(memory, old, min_u64(size, block_of(old)->size));
        __wrap_free(old);
    }
    return memory;
}

int __wrap_asprintf(char **text, const char *format, ...)
{
    char line[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    if (!(*text = __wrap_malloc(length + 1)))
        return -1;
    memcpy(*text, line, length + 1);
    return (int)length;
}

int __wrap_malloc_trim(size_t padding)
{
    (void)padding;
    return 0;
}

/* OpenSSL allocates for itself. A block for each cipher shows a leak, and frees a killed process's.
 */
EVP_CIPHER_CTX *__wrap_EVP_CIPHER_CTX_new(void)
{
    void *token = __wrap_malloc(1);
    if (!token)
        return NULL;
    EVP_CIPHER_CTX *cipher = block_of(token)->cipher = __real_EVP_CIPHER_CTX_new();
    EVP_CIPHER_CTX_set_app_data(cipher, token);
    return cipher;
}

void __wrap_EVP_CIPHER_CTX_free(EVP_CIPHER_CTX *cipher)
{
    if (cipher)
        __wrap_free(EVP_CIPHER_CTX_get_app_data(cipher));
    __real_EVP_CIPHER_CTX_free(cipher);
}

void heap_clear(struct heap *heap)
{
    list_for_each_safe (link, &heap->blocks) {
        struct block *block = CONTAINER_OF(link, struct block, link);
        __real_EVP_CIPHER_CTX_free(block->cipher);
        own_free(block);
    }
    list_init(&heap->blocks);
    heap->bytes = 0;
}

/* ---- In place of base/pool.c, whose slabs would hide a leak ---- */

void pool_init(struct pool *pool, size_t object_size)
{
    pool->object_size = object_size;
}

void pool_keep_at_hand(struct pool *pool, size_t count)
{
    (void)pool, (void)count;
}

void pool_destroy(struct pool *pool)
{
    (void)pool;
}

void *pool_get(struct pool *pool)
{
    return __wrap_malloc(pool->object_size);
}

void pool_put(void *object)
{
    __wrap_free(object);
}
