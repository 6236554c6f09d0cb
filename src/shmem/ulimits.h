/* What `ulimit -v` and `ulimit -f` leave for the heaps. */
#pragma once

#include "base/compiler.h"

/* The largest heap of at most `size` that suits the limits, where a host has so many PEs. */
size_t ulimits_fit_heap(size_t size, int local_pes);

/* Whether mapping so many more heaps would leave the program some address space of its own. */
bool ulimits_allow_mapping(size_t size, int count);
