#include "base/copy.h"

#include "base/barrier.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    STRIDE = 4 * sizeof(__m256i),
    SHORTEST_LOOP = 4 * STRIDE,
    PREFETCH_DISTANCE = 4 * KIB,
    CLAIM_DISTANCE = KIB, /* the destination is mostly in another core's cache, or in none */
};

static ALWAYS_INLINE __attribute__((target("avx2,prfchw"))) void
avx2_loop(char *to, const char *from, size_t size, unsigned flags)
{
    size_t at = -(uintptr_t)to % CACHE_LINE;
    if (at > 0) /* a line that is stored both ways is slow */
        memcpy(to, from, CACHE_LINE);
    for (; at + STRIDE <= size; at += STRIDE) {
        __m256i lanes[4];
        for (size_t line = 0; (flags & COPY_PREFETCHING) && line < STRIDE; line += CACHE_LINE)
            __builtin_prefetch(from + at + line + PREFETCH_DISTANCE);
        bool claims = !(flags & COPY_STREAMING) && at + CLAIM_DISTANCE + STRIDE <= size;
        for (size_t line = 0; claims && line < STRIDE; line += CACHE_LINE)
            __builtin_prefetch(to + at + line + CLAIM_DISTANCE, 1);
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(lanes); i++)
            lanes[i] = _mm256_loadu_si256((const __m256i_u *)(from + at) + i);
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(lanes); i++) {
            if (flags & COPY_STREAMING)
                _mm256_stream_si256((__m256i *)(to + at) + i, lanes[i]);
            else
                _mm256_store_si256((__m256i *)(to + at) + i, lanes[i]);
        }
    }
    memcpy(to + at, from + at, size - at);
    if (flags & COPY_STREAMING)
        _mm_sfence(); /* no later release store orders streaming stores */
}

/* A loop of its own for each combination, with no test inside. */
static __attribute__((target("avx2,prfchw"))) void avx2_copy(char *to, const char *from,
                                                             size_t size, unsigned flags)
{
    if (flags == 0)
        avx2_loop(to, from, size, 0);
    else if (flags == COPY_STREAMING)
        avx2_loop(to, from, size, COPY_STREAMING);
    else if (flags == COPY_PREFETCHING)
        avx2_loop(to, from, size, COPY_PREFETCHING);
    else
        avx2_loop(to, from, size, COPY_STREAMING | COPY_PREFETCHING);
}

void copy_vector(void *to, const void *from, size_t size, unsigned flags)
{
    if (size >= SHORTEST_LOOP && __builtin_cpu_supports("avx2"))
        avx2_copy(to, from, size, flags);
    else
        memcpy(to, from, size);
}

#else /* AArch64's memcpy is already a loop of vector pairs, and its cores detect streams. */

void copy_vector(void *to, const void *from, size_t size, unsigned flags)
{
    (void)flags;
    memcpy(to, from, size);
}

#endif
