/* What every libFuzzer target needs. */
#pragma once

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : abort())

struct input {
    const uint8_t *next;
    size_t left;
};

/* Past its end, the input reads as zeros. */
static inline void take(struct input *input, void *to, size_t size)
{
    size_t present = min_u64(size, input->left);
    memset(to, 0, size);
    if (present == 0)
        return;
    memcpy(to, input->next, present);
    input->next += present;
    input->left -= present;
}

static inline uint8_t take_byte(struct input *input)
{
    uint8_t byte;
    take(input, &byte, 1);
    return byte;
}
