#include "harness/bytes.h"
#include "harness/job.h"
#include "harness/random.h"

#include <stdlib.h>
#include <string.h>

enum { BLANK = 0xa5, GUARD = 67, BLOCK = 4096 };

static void next_block(uint64_t block[BLOCK / 8], size_t size, uint64_t *state)
{
    uint64_t first = random_next(state), stride = random_next(state) | 1;
    for (size_t i = 0; i < divide_up(size, 8); i++)
        block[i] = first + i * stride;
}

static void compare_block(const uint8_t *bytes, size_t offset, const void *block, size_t size)
{
    const uint8_t *expected = block;
    if (memcmp(bytes + offset, expected, size) == 0)
        return;
    for (size_t i = 0; i < size; i++)
        if (bytes[offset + i] != expected[i])
            fail_rank("byte %zu is %#x, not %#x (a blank is %#x)", offset + i, bytes[offset + i],
                      expected[i], BLANK);
    fail_rank("the bytes from %zu on are still changing", offset);
}

void pattern_fill(void *bytes, size_t size, uint64_t seed)
{
    uint64_t block[BLOCK / 8], state = seed ^ job_seed << 40;
    for (size_t offset = 0; offset < size; offset += BLOCK) {
        size_t part = min_u64(BLOCK, size - offset);
        next_block(block, part, &state);
        memcpy((uint8_t *)bytes + offset, block, part);
    }
}

void pattern_check(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t block[BLOCK / 8], state = seed ^ job_seed << 40;
    for (size_t offset = 0; offset < size; offset += BLOCK) {
        size_t part = min_u64(BLOCK, size - offset);
        next_block(block, part, &state);
        compare_block(bytes, offset, block, part);
    }
}

void blank_fill(void *bytes, size_t size)
{
    memset(bytes, BLANK, size);
}

void blank_check(const void *bytes, size_t size)
{
    uint8_t block[BLOCK];
    blank_fill(block, min_u64(BLOCK, size));
    for (size_t offset = 0; offset < size; offset += BLOCK)
        compare_block(bytes, offset, block, min_u64(BLOCK, size - offset));
}

uint8_t *blank_new(size_t size)
{
    uint8_t *memory = malloc(GUARD + size + GUARD);
    if (!memory)
        fail_rank("no memory for %zu bytes", size);
    blank_fill(memory, GUARD + size + GUARD);
    return memory + GUARD;
}

uint8_t *pattern_new(size_t size, uint64_t seed)
{
    uint8_t *bytes = blank_new(size);
    pattern_fill(bytes, size, seed);
    return bytes;
}

void guarded_free(uint8_t *bytes, size_t size)
{
    blank_check(bytes - GUARD, GUARD);
    blank_check(bytes + size, GUARD);
    free(bytes - GUARD);
}
