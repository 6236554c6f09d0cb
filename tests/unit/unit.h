/* What every unit test includes. */
#pragma once

#include "../fabric/harness/random.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static inline uint64_t announce_seed(void)
{
    const char *text = getenv("WEFT_TEST_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 0) : 1;
    print_message("WEFT_TEST_SEED=%" PRIu64 "\n", seed);
    return seed;
}
