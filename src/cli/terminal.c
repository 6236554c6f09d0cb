#include "cli/terminal.h"

#include "cli/support.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* A launcher gives its ranks a terminal wherever its own output goes. */
static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && refusal[0]) && !(terminal && equal(terminal, "dumb")) &&
           !getenv("PMIX_NAMESPACE") && isatty(STDOUT_FILENO);
}

const char *colour(enum colour which)
{
    static const char *const escapes[] = {
        [PLAIN] = "\033[0m", [BOLD] = "\033[1m",   [DIM] = "\033[2m",
        [RED] = "\033[31m",  [GREEN] = "\033[32m", [YELLOW] = "\033[33m"};
    return wants_colour() ? escapes[which] : "";
}

void print_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(colour(BOLD), stdout);
    vprintf(format, arguments);
    puts(colour(PLAIN));
    va_end(arguments);
}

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

struct printable printable(const char *untrusted)
{
    struct printable safe = {""};
    size_t at = 0;
    for (; *untrusted && at + sizeof "\\xNN..." <= sizeof safe.text; untrusted++) {
        unsigned char byte = *untrusted;
        at += snprintf(safe.text + at, sizeof safe.text - at,
                       byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    if (*untrusted)
        memcpy(safe.text + at, "...", sizeof "...");
    return safe;
}
