/* What the doctor found, gathered by kind so that a large cluster's report stays short. */
#pragma once

#include "base/compiler.h"

enum severity { WARNING, PROBLEM };

/* Each is a static object. */
struct finding_kind {
    enum severity severity;
    const char *title, *advice;
};

/* The text may hold names from other hosts: it is made printable. */
void found(const struct finding_kind *kind, const char *format, ...) PRINTF_LIKE(2);

/* Prints and forgets them. True if one was a problem. */
bool findings_print(void);
