/* The specification requires this header for extensions. weft has none. */
#include "shmem.h"
