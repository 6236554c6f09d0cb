/* Colours on standard output. */
#pragma once

#include "base/text.h"

#include <stdio.h>

enum colour { PLAIN, BOLD, DIM, RED, GREEN, YELLOW };

/* The escape sequence for standard output, or "" unless that is a terminal and NO_COLOR is unset.
 * PLAIN ends a colour. */
const char *colour(enum colour which);

/* A bold line. */
void print_heading(const char *format, ...) PRINTF_LIKE(1);
