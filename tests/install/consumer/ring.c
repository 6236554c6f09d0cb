/* Each PE writes its number to the next, and checks what the one before wrote. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    static int received = -1;
    shmem_init();
    int me = shmem_my_pe(), count = shmem_n_pes();
    shmem_int_p(&received, me, (me + 1) % count);
    shmem_barrier_all();
    if (received != (me + count - 1) % count)
        shmem_global_exit(EXIT_FAILURE);
    shmem_barrier_all();
    if (me == 0)
        printf("%d PEs, all correct\n", count);
    shmem_finalize();
    return EXIT_SUCCESS;
}
