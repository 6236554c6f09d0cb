/* The profiling interface: every routine again, with a "p" in front of its name. A tool defines
 * shmem_long_put, say, and reaches the library's through pshmem_long_put. */
#ifndef WEFT_PSHMEM_H
#define WEFT_PSHMEM_H

#include "shmem.h"

#define WEFT_API(routine) p##routine
#include "shmem_routines.h"
#undef WEFT_API

#endif
