/* Checks of arguments that several families of routines share. */
#pragma once

#include "shmem/job.h"

static ALWAYS_INLINE size_t size_in_bytes(const char *routine, const char *argument, size_t count,
                                          size_t element_size)
{
    if (unlikely(count > PTRDIFF_MAX / element_size))
        fatal(routine, "%s (%zu) is more than memory can hold", argument, count);
    return count * element_size;
}
