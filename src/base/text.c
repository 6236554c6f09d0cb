#include "base/text.h"

#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Three significant digits. `units` ends with NULL. */
static struct figure scale(double value, double step, const char *const *units)
{
    for (; value >= step - 0.5 && units[1]; units++)
        value /= step;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, value < 999.5 ? "%.3g%s" : "%.0f%s", value, *units);
    return figure;
}

struct figure human_size(double bytes)
{
    return scale(bytes, KIB, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", " PiB", NULL});
}

struct figure human_rate(double bytes_per_second)
{
    return scale(bytes_per_second, 1000, (const char *[]){" B/s", " kB/s", " MB/s", " GB/s", NULL});
}

struct figure human_count(double count)
{
    return scale(count, 1000, (const char *[]){"", " k", " M", " G", " T", NULL});
}

struct figure human_time(double nanoseconds)
{
    return scale(nanoseconds, 1000, (const char *[]){" ns", " us", " ms", " s", NULL});
}

/* A batch job's locale is often C, while its output is read as UTF-8 all the same. */
static locale_t utf8_locale(void)
{
    static _Atomic locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return utf8;
}

static bool reorders_text(wchar_t code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The columns of the character at `text`, or -1 if it is not fit to print. */
static int measure(const char *text, size_t *length)
{
    wchar_t code;
    locale_t previous = uselocale(utf8_locale());
    *length = mbrtowc(&code, text, strnlen(text, MB_LEN_MAX), &(mbstate_t){0});
    int columns = *length > MB_LEN_MAX || reorders_text(code) ? -1 : wcwidth(code);
    uselocale(previous);
    if (columns < 0)
        *length = 1;
    return columns;
}

struct printable padded(const char *untrusted, int width)
{
    struct printable safe = {""};
    size_t at = 0, length;
    for (; *untrusted && at + MB_LEN_MAX + sizeof "..." <= sizeof safe.text; untrusted += length) {
        int columns = measure(untrusted, &length);
        if (columns < 0) {
            columns = snprintf(safe.text + at, sizeof "\\xNN", "\\x%02x", (uint8_t)*untrusted);
            at += columns;
        } else {
            memcpy(safe.text + at, untrusted, length);
            at += length;
        }
        width -= columns;
    }
    snprintf(safe.text + at, sizeof safe.text - at, "%-*s", width > 0 ? width : 0,
             *untrusted ? "..." : "");
    return safe;
}

struct printable clipped(const char *untrusted, int width)
{
    struct printable safe = printable(untrusted);
    size_t end = 0, length;
    for (int used = 0; safe.text[end] && (used += measure(safe.text + end, &length)) <= width;)
        end += length;
    safe.text[end] = '\0';
    return padded(safe.text, width);
}

struct printable printable(const char *untrusted)
{
    return padded(untrusted, 0);
}
