/* stuck SCENE RELEASE: four PEs that are stuck, or held up until the file RELEASE exists. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static long turnstile;
static int go;

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    shmem_init();
    int me = shmem_my_pe();
    if (strcmp(argv[1], "lock") == 0 && me == 2)
        shmem_set_lock(&turnstile);
    shmem_barrier_all();
    if (me == 0 && puts("ready") >= 0)
        fflush(stdout);

    if (strcmp(argv[1], "wait") == 0 && me == 1)
        shmem_int_wait_until(&go, SHMEM_CMP_LT, -3);
    while (strcmp(argv[1], "wait") != 0 && me == 2 && access(argv[2], F_OK) != 0)
        usleep(100000);
    if (strcmp(argv[1], "lock") == 0 && me != 2)
        shmem_set_lock(&turnstile);
    if (strcmp(argv[1], "lock") == 0)
        shmem_clear_lock(&turnstile);
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
