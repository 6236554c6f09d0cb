/* Shared memory, as files with no name that are passed over a socket. */
#include "transport/shm/channel.h"

#include "base/fd.h"
#include "base/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int map(int fd, size_t size, void **memory)
{
    int flags = MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (mapped == MAP_FAILED)
        return -errno;
    madvise(mapped, size, MADV_DONTFORK);
    *memory = mapped;
    return 0;
}

/* A file that shrank would turn a load into SIGBUS. One that can be sealed against that must be,
 * and any other must have no name by which a stranger could reach it. */
static bool keeps_its_size(int fd, const struct stat *file)
{
    int seals = fcntl(fd, F_GET_SEALS);
    bool is_sealable = seals >= 0 && !(seals & F_SEAL_SEAL);
    return (seals >= 0 && seals & F_SEAL_SHRINK) || (!is_sealable && file->st_nlink == 0);
}

int shared_file_map(int fd, size_t size, void **memory)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || (size_t)file.st_size != size || !keeps_its_size(fd, &file))
        return -EPROTO;
    return map(fd, size, memory);
}

static int create_in_memory(size_t size)
{
    int fd = fd_open(memfd_create("weft", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0 || (ftruncate(fd, (off_t)size) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return fd;
    int error = errno;
    fd_close(fd);
    return -error;
}

/* Its blocks are allocated now: later, a full file system would raise SIGBUS. */
static int create_in_directory(const char *directory, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/weft-XXXXXX", directory);
    int fd = fd_track(mkostemp(path, O_CLOEXEC));
    if (fd < 0)
        return fd;
    int error = unlink(path) < 0 ? errno : EINTR;
    while (error == EINTR)
        error = posix_fallocate(fd, 0, (off_t)size);
    struct stat file;
    if (!error && (fstat(fd, &file) < 0 || !keeps_its_size(fd, &file)))
        error = EOPNOTSUPP; /* NFS renames a file that is removed while it is open */
    if (error)
        fd_close(fd);
    return error ? -error : fd;
}

/* Sandboxes may forbid memfd_create. */
static int create_file(size_t size)
{
    if (!file_size_is_allowed(size))
        return -EFBIG;
    const char *directories[] = {"/dev/shm", secure_getenv("TMPDIR"), "/tmp"};
    int fd = create_in_memory(size);
    for (size_t i = 0; fd < 0 && i < COUNT_OF(directories); i++)
        if (directories[i] && *directories[i])
            fd = create_in_directory(directories[i], size);
    return fd;
}

int shared_file_create(size_t size, void **memory, int *file)
{
    if (!file)
        return map(-1, size, memory);
    int fd = create_file(size);
    int status = fd < 0 ? fd : map(fd, size, memory);
    if (status < 0)
        fd_close(fd);
    else
        *file = fd;
    return status;
}
