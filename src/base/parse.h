/* Reads values as people type them, the same in every locale. Each parser takes its whole span. */
#pragma once

#include "base/compiler.h"

#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A piece of a longer text, not terminated. */
struct span {
    const char *start;
    size_t length;
};

/* Every span that these functions produce is free of blanks at both ends. */
struct span span_of(const char *text);

/* Moves what precedes the first `separator` to `head`, and leaves what follows it in `rest`.
 * With no separator, `head` gets everything and the result is false. */
bool span_split(struct span *rest, char separator, struct span *head);
bool span_take(struct span *span, char first);    /* drops `first`, if the span starts with it */
bool span_is(struct span span, const char *word); /* in any letter case */
bool span_copy(struct span span, char *text, size_t size); /* false if it does not fit */

bool parse_number(struct span span, uint64_t max, uint64_t *value);
bool parse_range(struct span span, uint64_t max, uint64_t *low, uint64_t *high); /* N or LOW-HIGH */
bool parse_switch(struct span span, bool *on);

/* A positive time such as 500ms or 1.5 (seconds), small enough to add to a clock's reading. */
bool parse_duration(struct span span, uint64_t *nanoseconds);

/* Bytes, such as 4096, 64KiB or 1G. Every unit is a power of 1024. */
bool parse_size(struct span span, uint64_t *bytes);

/* How many characters must be added, dropped or changed to turn one into the other, ignoring
 * letter case. Only the first 64 of `word` count. */
size_t edit_distance(struct span span, const char *word);
