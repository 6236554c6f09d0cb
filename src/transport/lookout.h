/* A few words of shared memory. While none of them changes, no local peer has sent anything. */
#pragma once

#include "base/compiler.h"

enum { LOOKOUT_WORDS = 8 };

struct lookout {
    size_t count;
    struct {
        const _Atomic uint64_t *at;
        uint64_t seen;
    } words[LOOKOUT_WORDS];
};

static ALWAYS_INLINE bool lookout_is_quiet(const struct lookout *lookout)
{
    for (size_t i = 0; i < lookout->count; i++)
        if (atomic_load_explicit(lookout->words[i].at, memory_order_relaxed) !=
            lookout->words[i].seen)
            return false;
    return true;
}
