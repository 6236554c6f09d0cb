/* mistakes NAME: the last PE makes that mistake, while the others wait for it. */
#include <shmem.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *chosen;
static long global;
static const long constant = 1;

#define MISTAKE(name, call)        \
    if (strcmp(chosen, name) == 0) \
    (void)(call)

static void outside_the_job(void)
{
    MISTAKE("early-put", shmem_long_p(&global, 1, 0));
    MISTAKE("early-atomic", shmem_long_atomic_fetch_inc(&global, 0));
    MISTAKE("early-wait", shmem_long_wait_until(&global, SHMEM_CMP_EQ, 0));
    MISTAKE("early-query", shmem_my_pe());
    MISTAKE("early-malloc", shmem_malloc(1));
    MISTAKE("early-barrier", shmem_barrier_all());
    MISTAKE("early-quiet", shmem_quiet());
    MISTAKE("early-lock", shmem_set_lock(&global));
    MISTAKE("early-finalize", shmem_finalize());
    MISTAKE("thread-level", shmem_init_thread(9, &(int){0}));
}

static void with_addresses(long *heap)
{
    long local = 0;
    MISTAKE("stack-put", shmem_long_put(&local, heap, 1, 0));
    MISTAKE("stack-get", shmem_long_g(&local, 0));
    MISTAKE("stack-strided", shmem_long_iput(&local, heap, 2, 1, 1, 0));
    MISTAKE("stack-atomic", shmem_long_atomic_add(&local, 1, 0));
    MISTAKE("stack-signal", shmem_signal_set((uint64_t *)&local, 1, 0));
    MISTAKE("stack-wait", shmem_long_wait_until(&local, SHMEM_CMP_EQ, 1));
    MISTAKE("stack-test", shmem_long_test_any(&local, 1, NULL, SHMEM_CMP_EQ, 1));
    MISTAKE("stack-lock", shmem_set_lock(&local));
    MISTAKE("null", shmem_long_p(NULL, 1, 0));
    MISTAKE("constant", shmem_long_p((long *)&constant, 1, 0));
    MISTAKE("overrun", shmem_putmem(heap, heap, (size_t)1 << 40, 0));
    MISTAKE("strided-overrun", shmem_long_iget(heap, heap, 1, (ptrdiff_t)1 << 40, 2, 0));
    MISTAKE("misaligned", shmem_long_atomic_fetch_inc((long *)((char *)heap + 4), 0));
}

static void with_numbers(long *heap, shmem_ctx_t ctx)
{
    int count = shmem_n_pes();
    MISTAKE("pe-high", shmem_long_p(heap, 1, count));
    MISTAKE("pe-negative", shmem_long_atomic_fetch(heap, -1));
    MISTAKE("pe-strided", shmem_long_iget(heap, heap, 2, 2, 1, count));
    MISTAKE("pe-quiet", shmem_pe_quiet(&count, 1));
    MISTAKE("pe-context", shmem_ctx_long_p(ctx, heap, 1, count));
    MISTAKE("context", shmem_ctx_long_p(SHMEM_CTX_INVALID, heap, 1, 0));
    MISTAKE("nelems", shmem_long_put(heap, heap, SIZE_MAX / sizeof *heap + 2, 0));
    MISTAKE("stride", shmem_long_iput(heap, heap, PTRDIFF_MAX, 1, 2, 0));
    MISTAKE("cmp", shmem_long_test(heap, 0, 0));
    MISTAKE("sig-op", shmem_long_put_signal(heap, heap, 1, (uint64_t *)heap + 1, 1, 0, 0));
    MISTAKE("alignment", shmem_align(24, 1));
}

static void with_order(long *heap)
{
    MISTAKE("free-inside", shmem_free(heap + 1));
    MISTAKE("free-twice", (shmem_free(heap), shmem_free(heap)));
    MISTAKE("lock-twice", (shmem_set_lock(heap), shmem_set_lock(heap)));
    MISTAKE("unlock", shmem_clear_lock(heap));
    MISTAKE("late-put", (shmem_finalize(), shmem_long_p(heap, 1, 0)));
    MISTAKE("no-finalize", exit(0));
    MISTAKE("death", raise(SIGKILL));
    MISTAKE("global-exit", shmem_global_exit(42));
}

int main(int argc, char **argv)
{
    chosen = argc > 1 ? argv[1] : "";
    outside_the_job();
    shmem_init();
    long *heap = shmem_calloc(4, sizeof *heap);
    shmem_ctx_t ctx;
    shmem_ctx_create(0, &ctx);
    puts("output so far");
    if (shmem_my_pe() == shmem_n_pes() - 1) {
        with_addresses(heap);
        with_numbers(heap, ctx);
        with_order(heap);
    }
    shmem_finalize();
    return 0;
}
