#include "base/parse.h"

#include <string.h>

#define SECOND_NS UINT64_C(1000000000)
#define DURATION_MAX_NS (UINT64_C(1) << 62)

enum { WORD_MAX = 64 };

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static struct span trimmed(const char *start, size_t length)
{
    for (; length > 0 && is_blank(*start); length--)
        start++;
    while (length > 0 && is_blank(start[length - 1]))
        length--;
    return (struct span){start, length};
}

static struct span after(struct span span, size_t count)
{
    return trimmed(span.start + count, span.length - count);
}

struct span span_of(const char *text)
{
    return trimmed(text, strlen(text));
}

bool span_split(struct span *rest, char separator, struct span *head)
{
    const char *found = memchr(rest->start, separator, rest->length);
    size_t length = found ? (size_t)(found - rest->start) : rest->length;
    *head = trimmed(rest->start, length);
    *rest = after(*rest, found ? length + 1 : length);
    return found != NULL;
}

bool span_take(struct span *span, char first)
{
    if (span->length == 0 || span->start[0] != first)
        return false;
    *span = after(*span, 1);
    return true;
}

bool span_is(struct span span, const char *word)
{
    if (span.length != strlen(word))
        return false;
    for (size_t i = 0; i < span.length; i++) {
        if (lower(span.start[i]) != lower(word[i]))
            return false;
    }
    return true;
}

bool span_copy(struct span span, char *text, size_t size)
{
    if (span.length >= size)
        return false;
    memcpy(text, span.start, span.length);
    text[span.length] = '\0';
    return true;
}

static bool span_among(struct span span, const char *comma_separated)
{
    struct span words = span_of(comma_separated), word;
    while (words.length > 0) {
        char text[WORD_MAX] = "";
        span_split(&words, ',', &word);
        if (span_copy(word, text, sizeof text) && span_is(span, text))
            return true;
    }
    return false;
}

bool parse_number(struct span span, uint64_t max, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < span.length; i++) {
        if (!is_digit(span.start[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, span.start[i] - '0', value))
            return false;
    }
    return span.length > 0 && *value <= max;
}

bool parse_range(struct span span, uint64_t max, uint64_t *low, uint64_t *high)
{
    struct span first;
    if (!span_split(&span, '-', &first))
        span = first;
    return parse_number(first, max, low) && parse_number(span, max, high) && *low <= *high;
}

bool parse_switch(struct span span, bool *on)
{
    *on = span_among(span, "on,yes,true,1");
    return *on || span_among(span, "off,no,false,0");
}

/* Returns 0 for an unknown unit. */
static uint64_t time_unit_ns(struct span name)
{
    static const struct {
        const char *names;
        uint64_t ns;
    } units[] = {
        {"ns,nsec", 1},
        {"us,usec,µs", SECOND_NS / 1000000},
        {"ms,msec", SECOND_NS / 1000},
        {",s,sec,secs,second,seconds", SECOND_NS},
        {"m,min,mins,minute,minutes", 60 * SECOND_NS},
        {"h,hour,hours", 3600 * SECOND_NS},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (span_among(name, units[i].names))
            return units[i].ns;
    }
    return 0;
}

bool parse_duration(struct span span, uint64_t *nanoseconds)
{
    struct span number = {span.start, 0}, whole;
    while (number.length < span.length &&
           (is_digit(span.start[number.length]) || span.start[number.length] == '.'))
        number.length++;
    uint64_t unit = time_unit_ns(after(span, number.length)), total = 0;

    span_split(&number, '.', &whole);
    if (unit == 0 || (whole.length > 0 && !parse_number(whole, DURATION_MAX_NS / unit, &total)))
        return false;
    total *= unit;
    for (size_t i = 0; i < number.length; i++) {
        if (!is_digit(number.start[i]))
            return false;
        unit /= 10;
        total += unit * (number.start[i] - '0');
    }
    *nanoseconds = total;
    return total > 0;
}

bool parse_size(struct span span, uint64_t *bytes)
{
    static const char *const units[] = {",b", "k,kb,kib", "m,mb,mib", "g,gb,gib"};
    struct span number = {span.start, 0};
    while (number.length < span.length && is_digit(span.start[number.length]))
        number.length++;
    for (size_t i = 0, shift = 0; i < COUNT_OF(units); i++, shift += 10) {
        if (span_among(after(span, number.length), units[i]) &&
            parse_number(number, UINT64_MAX >> shift, bytes)) {
            *bytes <<= shift;
            return true;
        }
    }
    return false;
}

size_t edit_distance(struct span span, const char *word)
{
    size_t columns = strnlen(word, WORD_MAX), row[WORD_MAX + 1];
    for (size_t j = 0; j <= WORD_MAX; j++)
        row[j] = j;
    for (size_t i = 0; i < span.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t change = diagonal + (lower(span.start[i]) != lower(word[j - 1]));
            diagonal = row[j];
            row[j] = min_u64(change, min_u64(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}
