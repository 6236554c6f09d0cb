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

/* Through the cache, with vector loads and stores where the processor has wide ones. */
void copy_vector(void *to, const void *from, size_t size);

/* Past the cache: nothing is evicted, and the destination is left cold. */
void copy_streaming(void *to, const void *from, size_t size);
