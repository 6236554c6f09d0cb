/* One frame of weft top. */
#pragma once

#include "why/picture.h"

/* Interfaces of one name count as one. */
struct rail_load {
    const char *name;
    double sent, received; /* bytes in a second, by all ranks */
    double load;           /* of the busiest host's link, or negative if its speed is not known */
    const char *failed_on; /* a host, or null */
};

enum { RAIL_LOADS_MAX = 8 };

/* Returns how many there are. */
size_t measure_rails(const struct picture *picture, struct rail_load loads[RAIL_LOADS_MAX]);

/* With `rows` of 0 it lists every rank. */
void print_frame(const struct picture *picture, int columns, int rows);
