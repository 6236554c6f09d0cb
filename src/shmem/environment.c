#include "shmem/environment.h"

#include "shmem/job.h"
#include "shmem/ulimits.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_HEAP "4G" /* it costs memory only where it is touched */
#define HEAP_MAX 0x1p46L

/* SMA_ is the deprecated prefix. */
static const char *variable(const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "SHMEM_%s", suffix);
    const char *value = getenv(name);
    snprintf(name, sizeof name, "SMA_%s", suffix);
    return value ? value : getenv(name);
}

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* By hand, because strtod() follows the locale and takes "nan". Whatever follows a multiplier is
 * ignored, as specified. Negative if it is no size. */
static long double parse_heap_size(const char *text)
{
    static const char multipliers[] = "kmgt";
    long double value = 0;
    long double divisor = 0; /* until the point */
    bool has_digit = false;
    for (text = skip_spaces(text); isdigit((unsigned char)*text) || (*text == '.' && divisor == 0);
         text++) {
        has_digit |= *text != '.';
        value = *text == '.' ? value : value * 10 + (*text - '0');
        divisor = *text == '.' ? 1 : divisor * 10;
    }
    if ((*text == 'e' || *text == 'E') && isdigit((unsigned char)text[1 + (text[1] == '+')])) {
        char *end;
        for (long power = strtol(text + 1, &end, 10);
             power > 0 && value > 0 && value <= HEAP_MAX * 1e18L; power--)
            value *= 10;
        text = end;
    }
    text = skip_spaces(text);
    const char *multiplier = *text ? strchr(multipliers, tolower((unsigned char)*text)) : NULL;
    if (!has_digit || (*text && !multiplier))
        return -1;
    if (multiplier)
        value *= (long double)(UINT64_C(1) << 10 * (multiplier - multipliers + 1));
    return divisor > 0 ? value / divisor : value;
}

static void print_help(size_t heap_size)
{
    fprintf(stderr,
            "SHMEM_SYMMETRIC_SIZE  each PE's heap, such as 512M or 1.5G (default " DEFAULT_HEAP
            "; now %zu bytes)\n"
            "SHMEM_VERSION         if set, print the version at start-up\n"
            "SHMEM_INFO            if set, print this text at start-up\n"
            "SHMEM_DEBUG           if set, log as FI_WEFT_LOG=debug does\n",
            heap_size);
    for (size_t i = 0; i < settings_count; i++)
        fprintf(stderr, "%s  %s\n", settings_table[i].name, settings_table[i].help);
}

struct heap_request environment_read(const char *routine, const struct launch *launch)
{
    const char *text = variable("SYMMETRIC_SIZE");
    bool is_given = text && *skip_spaces(text);
    long double bytes = parse_heap_size(is_given ? text : DEFAULT_HEAP);
    if (!(bytes >= 0 && bytes <= HEAP_MAX))
        fatal(routine,
              "SHMEM_SYMMETRIC_SIZE=%s is %s; it takes a number of bytes with an optional K, M, G "
              "or T, such as 512M or 1.5G, up to 64T",
              text, bytes < 0 ? "not a size" : "too large");
    size_t size = (size_t)bytes + ((long double)(size_t)bytes < bytes);
    if (variable("DEBUG"))
        log_set_level(LEVEL_DEBUG);
    size_t fitted = is_given ? size : ulimits_fit_heap(size, launch->local_size);
    if (fitted < size)
        log_info("the symmetric heap is %zu MiB, to fit ulimit -v and -f", fitted / MIB);
    bool speaks = launch->rank == 0;
    if (speaks && (variable("VERSION") || variable("INFO")))
        fputs("weft " WEFT_VERSION ", OpenSHMEM 1.6\n", stderr);
    if (speaks && variable("INFO"))
        print_help(fitted);
    return (struct heap_request){size, fitted};
}
