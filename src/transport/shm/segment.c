#include "transport/shm/channel.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int segment_map(int fd, size_t size, void **memory)
{
    /* A file that could shrink would turn a load into SIGBUS. */
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 ||
        (size_t)status.st_size != size)
        return -EPROTO;
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return -errno;
    madvise(mapped, size, MADV_DONTFORK);
    *memory = mapped;
    return 0;
}

int segment_create(size_t size, void **memory)
{
    int fd = fd_track(memfd_create("weft", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0)
        return fd;
    bool sealed = ftruncate(fd, (off_t)size) == 0 &&
                  fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    int status = sealed ? segment_map(fd, size, memory) : -errno;
    if (status < 0)
        fd_close(fd);
    return status < 0 ? status : fd;
}
