/* Atomics and locks. A cell has a neighbour on each side, which must stay as it is. */
#include "checks.h"

#define NEW_CELL(T) ((T *)symmetric(3 * sizeof(T)) + 1)
#define CHECK_CELL(cell, value) \
    shmem_barrier_all();        \
    CHECK(cell[-1] == 0 && cell[0] == (value) && cell[1] == 0)

#define MOVING(name, T, op)                                                                  \
    static void name##op(void)                                                               \
    {                                                                                        \
        T *cell = NEW_CELL(T);                                                               \
        T old[2] = {0};                                                                      \
        shmem_##name##_atomic_set(cell, (T)-5, next);                                        \
        shmem_fence();                                                                       \
        CHECK(shmem_##name##_atomic_fetch(cell, next) == (T)-5);                             \
        CHECK(shmem_ctx_##name##_atomic_swap(SHMEM_CTX_DEFAULT, cell, (T)6, next) == (T)-5); \
        shmem_##name##_atomic_fetch_nbi(&old[0], cell, next);                                \
        shmem_quiet();                                                                       \
        shmem_##name##_atomic_swap_nbi(&old[1], cell, 7, next);                              \
        CHECK_CELL(cell, 7);                                                                 \
        CHECK(old[0] == 6 && old[1] == 6);                                                   \
    }

#define COUNTING(name, T, op)                                                \
    static void name##op(void)                                               \
    {                                                                        \
        T *cell = NEW_CELL(T);                                               \
        T old[3] = {0};                                                      \
        shmem_##name##_atomic_inc(cell, next);                               \
        shmem_##name##_atomic_add(cell, (T)-3, next);                        \
        shmem_fence();                                                       \
        CHECK(shmem_##name##_atomic_fetch_add(cell, 12, next) == (T)-2);     \
        CHECK(shmem_##name##_atomic_fetch_inc(cell, next) == 10);            \
        CHECK(shmem_##name##_atomic_compare_swap(cell, 10, 50, next) == 11); \
        CHECK(shmem_##name##_atomic_compare_swap(cell, 11, 20, next) == 11); \
        shmem_##name##_atomic_fetch_inc_nbi(&old[0], cell, next);            \
        shmem_quiet();                                                       \
        shmem_##name##_atomic_fetch_add_nbi(&old[1], cell, 9, next);         \
        shmem_quiet();                                                       \
        shmem_##name##_atomic_compare_swap_nbi(&old[2], cell, 30, 40, next); \
        CHECK_CELL(cell, 40);                                                \
        CHECK(old[0] == 20 && old[1] == 21 && old[2] == 30);                 \
    }

#define MASKING(name, T, op)                                              \
    static void name##op(void)                                            \
    {                                                                     \
        T *cell = NEW_CELL(T);                                            \
        T old = 0;                                                        \
        shmem_##name##_atomic_or(cell, 0x3c, next);                       \
        shmem_fence();                                                    \
        shmem_##name##_atomic_and(cell, 0x0f, next);                      \
        shmem_fence();                                                    \
        shmem_##name##_atomic_xor(cell, 0x05, next);                      \
        shmem_fence();                                                    \
        CHECK(shmem_##name##_atomic_fetch_or(cell, 0x31, next) == 0x09);  \
        CHECK(shmem_##name##_atomic_fetch_and(cell, 0x1e, next) == 0x39); \
        CHECK(shmem_##name##_atomic_fetch_xor(cell, 0x11, next) == 0x18); \
        shmem_##name##_atomic_fetch_or_nbi(&old, cell, 0x03, next);       \
        CHECK_CELL(cell, 0x0b);                                           \
        CHECK(old == 0x09);                                               \
    }

#define DEPRECATED(name, T, op)                             \
    static void name##op(void)                              \
    {                                                       \
        T *cell = NEW_CELL(T);                              \
        shmem_##name##_set(cell, 1, next);                  \
        shmem_fence();                                      \
        shmem_##name##_inc(cell, next);                     \
        shmem_##name##_add(cell, 2, next);                  \
        shmem_fence();                                      \
        CHECK(shmem_##name##_finc(cell, next) == 4);        \
        CHECK(shmem_##name##_fadd(cell, 3, next) == 5);     \
        CHECK(shmem_##name##_cswap(cell, 8, 9, next) == 8); \
        CHECK(shmem_##name##_swap(cell, 10, next) == 9);    \
        CHECK(shmem_##name##_fetch(cell, next) == 10);      \
        CHECK_CELL(cell, 10);                               \
    }

#define CALL(name, T, op) name##op();

WEFT_SHMEM_EXTENDED_AMO_TYPES(MOVING, _moving)
WEFT_SHMEM_AMO_TYPES(COUNTING, _counting)
WEFT_SHMEM_BITWISE_AMO_TYPES(MASKING, _masking)
WEFT_SHMEM_OLD_AMO_TYPES(DEPRECATED, _deprecated)

void check_typed_atomics(void)
{
    WEFT_SHMEM_EXTENDED_AMO_TYPES(CALL, _moving)
    WEFT_SHMEM_AMO_TYPES(CALL, _counting)
    WEFT_SHMEM_BITWISE_AMO_TYPES(CALL, _masking)
    WEFT_SHMEM_OLD_AMO_TYPES(CALL, _deprecated)
}

/* Near and far PEs share words, and every update counts exactly once. */
void check_contention(void)
{
    enum { TICKETS = 40, ADDS = 5000 };
    long *ticket = symmetric(sizeof *ticket);
    long *sum = symmetric(sizeof *sum);
    int *drawn = symmetric((size_t)pes * TICKETS * sizeof *drawn);
    for (int i = 0; i < TICKETS; i++)
        shmem_int_atomic_inc(&drawn[shmem_long_atomic_fetch_inc(ticket, 0)], pes - 1);
    for (int i = 0; i < ADDS * pes; i++)
        shmem_long_atomic_add(sum, me + 1, i % pes);
    shmem_barrier_all();
    CHECK(*sum == (long)ADDS * pes * (pes + 1) / 2);
    for (int i = 0; me == pes - 1 && i < pes * TICKETS; i++)
        CHECK(drawn[i] == 1);
}

void check_locks(void)
{
    enum { ROUNDS = 10 };
    long *lock = symmetric(sizeof *lock);
    long *count = symmetric(sizeof *count);
    if (me == 0)
        CHECK(shmem_test_lock(lock) == 0);
    shmem_barrier_all();
    if (me != 0)
        CHECK(shmem_test_lock(lock) == 1);
    shmem_barrier_all();
    if (me == 0)
        shmem_clear_lock(lock);
    for (int round = 0; round < ROUNDS; round++) {
        shmem_set_lock(lock);
        shmem_long_p(count, shmem_long_g(count, pes - 1) + 1, pes - 1);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    CHECK(shmem_long_g(count, pes - 1) == (long)ROUNDS * pes);
}
