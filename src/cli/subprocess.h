/* Runs another program for what it prints. */
#pragma once

#include "cli/support.h"

enum { TIMED_OUT = -1 };

struct answer {
    int status;          /* as a shell gives it, or TIMED_OUT */
    char text[16 * KIB]; /* the start of its output and its errors */
};

/* words[0] is a path. A program that outlasts the time is ended. Exits if it cannot be started. */
struct answer subprocess_run(const char *const *words, char *const *environment,
                             uint64_t timeout_ns);

/* The same, for a program that only answers a question. */
struct answer subprocess_ask(const char *const *words);

/* What follows `label` on its line, or "". It cuts the answer there. */
const char *answer_after(struct answer *answer, const char *label);
