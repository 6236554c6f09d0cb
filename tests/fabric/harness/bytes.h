/* Payloads in which a lost, repeated or misplaced byte shows, and buffers between guard bytes. */
#pragma once

#include "base/compiler.h"

void pattern_fill(void *bytes, size_t size, uint64_t seed);
void pattern_check(const void *bytes, size_t size, uint64_t seed);

void blank_fill(void *bytes, size_t size);
void blank_check(const void *bytes, size_t size);

/* Both are at an odd address. Freeing checks the guards. */
uint8_t *blank_new(size_t size);
uint8_t *pattern_new(size_t size, uint64_t seed);
void guarded_free(uint8_t *bytes, size_t size);
