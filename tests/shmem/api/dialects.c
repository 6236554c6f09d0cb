/* One program that is C99, C11 and C++. It prints "ok" on every PE. */
#include <mpp/pshmem.h>
#include <mpp/shmem.h>
#include <mpp/shmemx.h>

#include <stdio.h>

#define CHECK(condition)                               \
    if (!(condition)) {                                \
        printf("line %d: %s\n", __LINE__, #condition); \
        shmem_global_exit(1);                          \
    }

static long number;
static shmem_team_t team = SHMEM_TEAM_WORLD;

#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
static void use_generic_forms(int me)
{
    static double real, sum;
    static uint32_t bits;
    static uint64_t signal;
    static long sync_array[SHMEM_SYNC_SIZE];
    const double *constant = &real;
    size_t index = 1;
    shmem_p(&real, 1.5, me);
    shmem_atomic_or(SHMEM_CTX_DEFAULT, &bits, 6, me);
    CHECK(shmem_g(constant, me) == 1.5);
    CHECK(shmem_g(SHMEM_CTX_DEFAULT, &bits, me) == 6);
    CHECK(shmem_test_all(&bits, 1, NULL, SHMEM_CMP_EQ, 6));
    CHECK(shmem_wait_until_some(&bits, 1, &index, NULL, SHMEM_CMP_GT, 5) == 1 && index == 0);
    CHECK(shmem_fadd(&number, 1, me) == 7);
    shmem_wait_until(&number, SHMEM_CMP_EQ, 8);
    shmem_signal_set(&signal, 2, me);
    shmem_signal_add(SHMEM_CTX_DEFAULT, &signal, 3, me);
    CHECK(shmem_signal_fetch(&signal) == 5);
    CHECK(shmem_sync(team) == 0);
    shmem_sync(0, 0, shmem_n_pes(), sync_array);
    shmem_sum_reduce(team, &sum, &real, 1);
    CHECK(sum == 1.5 * shmem_n_pes());
}
#define HAS_GENERIC_FORMS
#endif

int main(void)
{
    start_pes(0);
    shmem_long_p(&number, 7, (_my_pe() + 1) % _num_pes());
    shmem_barrier_all();
    shmem_wait_until(&number, _SHMEM_CMP_EQ, 7);
    CHECK(shmem_team_my_pe(team) == pshmem_my_pe());
#ifdef HAS_GENERIC_FORMS
    use_generic_forms(shmem_my_pe());
#endif
    puts("ok");
    return 0;
}
