/* Replaces some routines, and prints how often each was called. */
#include <pshmem.h>

#include <stdio.h>

static int puts_seen, barriers_seen, level_seen;

void shmem_long_put(long *dest, const long *source, size_t nelems, int pe)
{
    puts_seen++;
    pshmem_long_put(dest, source, nelems, pe);
}

void shmem_barrier_all(void)
{
    barriers_seen++;
    pshmem_barrier_all();
}

void shmem_pcontrol(int level, ...)
{
    level_seen = level;
}

int main(void)
{
    const long value = 5;
    shmem_init();
    long *heap = shmem_malloc(sizeof *heap);
    shmem_pcontrol(2);
    shmem_put(heap, &value, 1, 0);
    shmem_barrier_all();
    printf("value %ld, ", *heap);
    shmem_free(heap);
    shmem_finalize();
    printf("%d put, %d barrier, level %d\n", puts_seen, barriers_seen, level_seen);
    return 0;
}
