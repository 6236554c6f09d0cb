/* Copy loops for the sizes and destinations where memcpy is not the best. */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* Inline up to 32 bytes, where a call costs more than the copy. */
static ALWAYS_INLINE void copy_short(void *to, const void *from, size_t size)
{
    char *out = to;
    const char *in = from;
    if (size >= 8 && size <= 16) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size > 32) {
        memcpy(out, in, size);
    } else if (size > 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 0) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
}

#define STORE_WORD(type)                                      \
    do {                                                      \
        type word;                                            \
        memcpy(&word, from, sizeof word);                     \
        __atomic_store_n((type *)to, word, __ATOMIC_RELEASE); \
    } while (0)

/* For memory that another thread polls. Other copies may store a short run in parts, which shows
 * half of a value, or twice, which undoes the poller's reset. False if this is no aligned word. */
static ALWAYS_INLINE bool copy_word(void *to, const void *from, size_t size)
{
    if (size > sizeof(uint64_t) || ((uintptr_t)to & (size - 1)) != 0)
        return false;
    if (likely(size == sizeof(uint64_t)))
        STORE_WORD(uint64_t);
    else if (size == sizeof(uint32_t))
        STORE_WORD(uint32_t);
    else if (size == sizeof(uint16_t))
        STORE_WORD(uint16_t);
    else if (size == sizeof(uint8_t))
        STORE_WORD(uint8_t);
    else
        return false;
    return true;
}

#undef STORE_WORD

enum copy_flag {
    COPY_STREAMING = 1 << 0, /* past the cache: evicts nothing, and leaves `to` cold */
    /* Reads a page ahead, which the processor does not. That goes beyond the end, so it is slow for
     * memory that another core is writing. */
    COPY_PREFETCHING = 1 << 1,
};

/* With vector loads and stores where the processor has wide ones. */
void copy_vector(void *to, const void *from, size_t size, unsigned flags);
