/* The environment variables of the OpenSHMEM specification. */
#pragma once

#include "base/settings.h"
#include "launch/launch.h"

struct heap_request {
    uint64_t asked; /* SHMEM_SYMMETRIC_SIZE, or its default */
    uint64_t size;  /* less, where the default does not fit this process's limits */
};

/* Applies SHMEM_DEBUG, and has PE 0 print what SHMEM_VERSION and SHMEM_INFO ask for. A wrong value
 * ends the job. */
struct heap_request environment_read(const char *routine, const struct launch *launch);
