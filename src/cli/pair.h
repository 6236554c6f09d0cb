/* Two ranks joined by the engine, for `weft bench`. Failures end the process. */
#pragma once

#include "base/compiler.h"

#include <limits.h>

struct pair {
    bool leads;
    char hosts[2][HOST_NAME_MAX + 1]; /* the leader's first */
};

/* Under a launcher these are the job's two ranks. Otherwise it forks, and returns in both. */
struct pair pair_open(void);

/* A forked rank exits here. */
void pair_close(void);

/* These start an operation. Its buffer is free again after pair_wait(). */
void pair_send(const void *bytes, size_t size);
void pair_receive(void *bytes, size_t size);
void pair_wait(void);
