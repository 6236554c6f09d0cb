/* The launcher, through PMIx. Without one, the job is this process alone. */
#pragma once

#include "base/compiler.h"

struct launch {
    int rank, size;
};

/* Failures end the job. Only the first call connects: PMIx cannot be relied on to start twice. */
struct launch launcher_join(const char *routine);

/* Gives every PE's `size` bytes to all. `all` has room for those of each. */
void launcher_exchange(const char *routine, const void *mine, void *all, size_t size);

void launcher_fence(const char *routine);
void launcher_abort(int status);
void launcher_leave(void);
