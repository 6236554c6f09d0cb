/* The names of this process's functions and variables. */
#pragma once

#include "base/compiler.h"

/* Names what lies at `address`, as far as it fits. In a stripped file it gives the file and the
 * offset, as addr2line takes them. It reads that file, and takes the loader's lock. */
void symbol_name(const void *address, char *name, size_t size);
