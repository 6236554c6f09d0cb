/* Memory that other processes of this host can map, with no name in any file system. */
#pragma once

#include "base/compiler.h"

/* What another process needs to find it. */
struct memfd {
    uint64_t size, device, inode;
    int32_t pid, fd;
};

/* By `ulimit -f`. Trying would raise SIGXFSZ. */
bool file_size_is_allowed(size_t size);

/* The file is sealed at that size. On failure `fd` is a negative errno, which is also returned.
 * Close it with fd_close() once the others have mapped it. */
int memfd_new(const char *name, size_t size, struct memfd *file);

/* Maps its first `size` bytes, in any process. Null if that cannot be done from here. */
void *memfd_map(const struct memfd *file, size_t size);
