#include "base/memfd.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_size_is_allowed(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

static int create(const char *name, size_t size, struct stat *status)
{
    if (!file_size_is_allowed(size))
        return -EFBIG;
    int fd = fd_open(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0 || (ftruncate(fd, (off_t)size) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
                   fstat(fd, status) == 0))
        return fd;
    int error = errno;
    fd_close(fd);
    return -error;
}

int memfd_new(const char *name, size_t size, struct memfd *file)
{
    struct stat status = {0};
    int fd = create(name, size, &status);
    *file = (struct memfd){size, status.st_dev, status.st_ino, getpid(), fd};
    return fd;
}

/* Through /proc, which asks only for the same user. In another pid namespace the path leads to some
 * other file, so that is looked at before it is opened. */
void *memfd_map(const struct memfd *file, size_t size)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", file->pid, file->fd);
    if (file->fd < 0 || stat(path, &status) < 0 || status.st_dev != file->device ||
        status.st_ino != file->inode || (uint64_t)status.st_size < size)
        return NULL;
    int fd = fd_open(open(path, O_RDWR | O_CLOEXEC));
    void *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    fd_close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}
