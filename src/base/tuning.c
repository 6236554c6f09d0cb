#include "base/tuning.h"

#include "base/clock.h"
#include "base/parse.h"

#include <inttypes.h>
#include <stdio.h>

#define HOUR (3600 * SEC)

struct tuning tuning = {
#define TIME(name, value, ...) .name = (value),
#define SIZE TIME
#define COUNT TIME
#include "base/tuning.def"
#undef TIME
#undef SIZE
#undef COUNT
};

const struct tuning_entry tuning_table[] = {
#define ENTRY(unit, name, value, least, most, reason) \
    {#name, reason, unit, value, least, most, &tuning.name},
#define TIME(name, value, reason) ENTRY(TUNING_TIME, name, value, 1, HOUR, reason)
#define SIZE(...) ENTRY(TUNING_SIZE, __VA_ARGS__)
#define COUNT(...) ENTRY(TUNING_COUNT, __VA_ARGS__)
#include "base/tuning.def"
};

const size_t tuning_count = COUNT_OF(tuning_table);

struct tuning_text tuning_format(enum tuning_unit unit, uint64_t value)
{
    static const struct suffix {
        uint64_t factor;
        const char *name;
    } suffixes[][6] = {
        [TUNING_TIME] =
            {{HOUR, "h"}, {60 * SEC, "min"}, {SEC, "s"}, {MSEC, "ms"}, {USEC, "us"}, {1, "ns"}},
        [TUNING_SIZE] = {{(uint64_t)KIB * MIB, "GiB"}, {MIB, "MiB"}, {KIB, "KiB"}, {1, ""}},
        [TUNING_COUNT] = {{1, ""}},
    };
    const struct suffix *suffix = suffixes[unit];
    while (suffix->factor > 1 && (value == 0 || value % suffix->factor != 0))
        suffix++;
    struct tuning_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value / suffix->factor,
             suffix->name);
    return result;
}

static const struct tuning_entry *nearest_entry(struct span name)
{
    const struct tuning_entry *nearest = tuning_table;
    for (size_t i = 1; i < tuning_count; i++)
        if (edit_distance(name, tuning_table[i].name) < edit_distance(name, nearest->name))
            nearest = &tuning_table[i];
    return nearest;
}

static bool parse_value(const struct tuning_entry *entry, struct span text, uint64_t *value)
{
    bool parsed = entry->unit == TUNING_TIME   ? parse_duration(text, value)
                  : entry->unit == TUNING_SIZE ? parse_size(text, value)
                                               : parse_number(text, UINT64_MAX, value);
    return parsed && *value >= entry->least && *value <= entry->most;
}

/* `values` is in the order of the table. */
static bool parse_override(struct span item, uint64_t *values, struct tuning_text *why)
{
    static const char *const nouns[] = {
        [TUNING_TIME] = "a time", [TUNING_SIZE] = "a size", [TUNING_COUNT] = "a number"};
    struct span name;
    span_split(&item, '=', &name);
    const struct tuning_entry *entry = nearest_entry(name);
    if (!span_is(name, entry->name))
        snprintf(why->text, sizeof why->text,
                 "there is no entry \"%.*s\"; did you mean %s? (weft info --tuning lists them)",
                 (int)min_u64(name.length, 64), name.start, entry->name);
    else if (!parse_value(entry, item, &values[entry - tuning_table]))
        snprintf(why->text, sizeof why->text, "%s takes %s from %.32s to %.32s", entry->name,
                 nouns[entry->unit], tuning_format(entry->unit, entry->least).text,
                 tuning_format(entry->unit, entry->most).text);
    else
        return true;
    return false;
}

static bool parse_overrides(const char *overrides, uint64_t *values, struct tuning_text *why)
{
    for (size_t i = 0; i < tuning_count; i++)
        values[i] = tuning_table[i].default_value;
    for (struct span rest = span_of(overrides), item; rest.length > 0;) {
        span_split(&rest, ',', &item);
        if (!parse_override(item, values, why))
            return false;
    }
    return true;
}

bool tuning_check(const char *overrides, struct tuning_text *why)
{
    uint64_t values[COUNT_OF(tuning_table)];
    return parse_overrides(overrides, values, why);
}

void tuning_apply(const char *overrides)
{
    uint64_t values[COUNT_OF(tuning_table)];
    struct tuning_text why;
    if (!parse_overrides(overrides, values, &why))
        return;
    for (size_t i = 0; i < tuning_count; i++)
        if (*tuning_table[i].value != values[i])
            *tuning_table[i].value = values[i];
}
