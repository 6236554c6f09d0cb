/* The process's thresholds and durations. tuning.def lists them, and FI_WEFT_TUNE overrides them.
 * Code reads one as `tuning.name`. */
#pragma once

#include "base/compiler.h"

struct tuning {
#define TIME(name, ...) uint64_t name;
#define SIZE TIME
#define COUNT TIME
#include "base/tuning.def"
#undef TIME
#undef SIZE
#undef COUNT
};

extern __attribute__((visibility("hidden"))) struct tuning tuning;

enum tuning_unit { TUNING_TIME, TUNING_SIZE, TUNING_COUNT };

struct tuning_entry {
    const char *name, *reason;
    enum tuning_unit unit;
    uint64_t default_value, least, most;
    uint64_t *value; /* in `tuning` */
};

extern const struct tuning_entry tuning_table[];
extern const size_t tuning_count;

struct tuning_text {
    char text[256];
};

/* As a user would type it, such as 50us or 64MiB. */
struct tuning_text tuning_format(enum tuning_unit unit, uint64_t value);

/* Whether `overrides` is a valid list of NAME=VALUE. If not, `why` says what is wrong. */
bool tuning_check(const char *overrides, struct tuning_text *why);

/* Sets the entries that a valid list names, and the rest to their defaults. It writes only those
 * that change, so repeating it is safe while workers run. */
void tuning_apply(const char *overrides);
