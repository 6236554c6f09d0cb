/* Figures and names for people. The texts are returned by value, to be used within one printf call.
 */
#pragma once

#include "base/compiler.h"

struct figure {
    char text[32];
};

struct figure human_size(double bytes);            /* 512 B, 1.5 KiB, 64 MiB */
struct figure human_rate(double bytes_per_second); /* 1.25 GB/s */
struct figure human_count(double count);           /* 999, 12.3 k, 4.5 M */
struct figure human_time(double nanoseconds);      /* 250 ns, 1.5 us, 2 s */

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

struct printable {
    char text[1024];
};

/* Text from a file, a peer or the environment. Controls, and bytes that are not UTF-8, become \xNN,
 * so that none can steer the terminal. What does not fit ends in "...". */
struct printable printable(const char *untrusted);

/* The same, filled with spaces to `width` columns, where printf would count bytes. */
struct printable padded(const char *untrusted, int width);

/* The same again, cut off at that width. */
struct printable clipped(const char *untrusted, int width);
