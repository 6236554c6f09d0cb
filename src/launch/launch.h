/* The launcher, through PMIx. Without one, the job is this process alone.
 *
 * A call that can fail returns NULL, or a sentence that lasts until the next call. */
#pragma once

#include "base/compiler.h"

struct launch {
    int rank, size;
    int local_size; /* the ranks on this host; all, if the launcher does not say */
};

/* Only the first call connects: PMIx cannot be relied on to start twice. */
const char *launch_join(struct launch *launch);

/* Every rank of a job of several publishes together. Each may then fetch what any other published
 * last, and must know its size. */
const char *launch_publish(const void *mine, size_t size);
const char *launch_fetch(int rank, void *theirs, size_t size);

/* Gives every rank's `size` bytes to all. `all` has room for those of each. */
const char *launch_exchange(const void *mine, void *all, size_t size);

const char *launch_fence(void);
void launch_abort(int status, const char *reason);
void launch_leave(void);
