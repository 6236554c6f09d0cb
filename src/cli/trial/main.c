/* weft-trial LIBMPI   The MPI program of `weft doctor`: each rank passes messages round a ring.
 *
 * It loads the user's MPI, so that no compiler is needed. It is a program of its own because the
 * command's PMIx would take the place of the one that the MPI was built for. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A pointer in Open MPI, and an int in MPICH's binary interface. Both travel in one register. */
typedef uintptr_t handle;

enum { MPICH_WORLD = 0x44000000, MPICH_BYTE = 0x4c00010d, STATUS_MAX = 16, LARGE = 1 << 20 };

static void *library;

static _Noreturn __attribute__((format(printf, 1, 2))) void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("weft: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

static void *function(const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        fail("the MPI library has no %s", name);
    return symbol;
}

static handle predefined(const char *in_open_mpi, handle in_mpich)
{
    void *object = dlsym(library, in_open_mpi);
    return object ? (handle)object : in_mpich;
}

static void pass_on(handle world, int rank, int size, int length)
{
    static char out[LARGE], in[LARGE];
    int (*sendrecv)(const void *, int, handle, int, int, void *, int, handle, int, int, handle,
                    void *) = function("MPI_Sendrecv");
    handle byte = predefined("ompi_mpi_byte", MPICH_BYTE);
    uint64_t status[STATUS_MAX];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    memset(out, rank + 1, length);
    sendrecv(out, length, byte, next, 0, in, length, byte, previous, 0, world, status);
    memset(out, previous + 1, length);
    if (memcmp(in, out, length) != 0)
        fail("a message of %d bytes from rank %d to rank %d was damaged", length, previous, rank);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("this program is for weft doctor to start");
    library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        fail("cannot load the MPI library: %s", dlerror());
    int (*init)(int *, char ***) = function("MPI_Init");
    int (*comm_rank)(handle, int *) = function("MPI_Comm_rank");
    int (*comm_size)(handle, int *) = function("MPI_Comm_size");
    int (*finalize)(void) = function("MPI_Finalize");
    handle world = predefined("ompi_mpi_comm_world", MPICH_WORLD);

    int rank, size; /* an MPI's errors end the job by default */
    init(&argc, &argv);
    comm_rank(world, &rank);
    comm_size(world, &size);
    pass_on(world, rank, size, 1);
    pass_on(world, rank, size, LARGE);
    /* Now, since MPICH's launcher can drop what a rank prints just before it exits. */
    if (rank == 0)
        printf("ranks in the job: %d\n", size);
    fflush(stdout);
    finalize();
    _exit(EXIT_SUCCESS); /* a leak checker would report the MPI's leaks */
}
