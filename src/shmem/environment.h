/* The environment variables of the OpenSHMEM specification. */
#pragma once

#include "base/settings.h"

/* Applies SHMEM_DEBUG, has PE 0 print what SHMEM_VERSION and SHMEM_INFO ask for, and returns
 * SHMEM_SYMMETRIC_SIZE. A wrong value ends the job. */
size_t environment_read(const char *routine, bool speaks);
