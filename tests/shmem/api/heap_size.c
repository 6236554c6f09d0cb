/* heap_size BYTES...: says of each size whether the heap has room for it. */
#include <shmem.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    shmem_init();
    for (int i = 1; i < argc; i++) {
        size_t size = strtoull(argv[i], NULL, 10);
        char *block = shmem_calloc(size, 1);
        if (block)
            shmem_char_p(&block[size - 1], 1, (shmem_my_pe() + 1) % shmem_n_pes());
        puts(block ? "room" : "full");
        shmem_free(block);
    }
    shmem_finalize();
    return 0;
}
