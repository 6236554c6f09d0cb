/* Waits and tests, and targets that do neither. */
#include "checks.h"

#define WAITING(name, T, op)                                              \
    static void wait_##name(void)                                         \
    {                                                                     \
        T *cell = symmetric(sizeof(T));                                   \
        shmem_##name##_p(cell, (T)-2, next);                              \
        shmem_##name##_wait_until(cell, SHMEM_CMP_NE, 0);                 \
        CHECK(shmem_##name##_test(cell, SHMEM_CMP_EQ, (T)-2));            \
        CHECK(shmem_##name##_test(cell, SHMEM_CMP_GT, 1) == ((T)-2 > 1)); \
        CHECK(shmem_##name##_test(cell, SHMEM_CMP_LT, (T)-1) &&           \
              !shmem_##name##_test(cell, SHMEM_CMP_LT, (T)-2));           \
        CHECK(shmem_##name##_test(cell, SHMEM_CMP_LE, (T)-2) &&           \
              !shmem_##name##_test(cell, SHMEM_CMP_GE, (T)-1));           \
    }
#define CALL_WAITING(name, T, op) wait_##name();

WEFT_SHMEM_WAIT_TYPES(WAITING, )

void check_waits(void)
{
    WEFT_SHMEM_WAIT_TYPES(CALL_WAITING, )
    long *cell = symmetric(sizeof *cell);
    shmem_long_atomic_set(cell, 3, next);
    shmem_long_wait(cell, 0);
    CHECK(*cell == 3);
}

static void check_settled_set(int *flags, const int *values, int *status, size_t *indices)
{
    size_t count = (size_t)pes;
    memset(status, 0, count * sizeof *status);
    shmem_int_wait_until_all(flags, count, NULL, SHMEM_CMP_GT, 0);
    shmem_int_wait_until_all_vector(flags, count, status, SHMEM_CMP_EQ, values);
    CHECK(shmem_int_test_all(flags, count, NULL, SHMEM_CMP_EQ, 1) == (pes == 1));
    CHECK(shmem_int_test_all_vector(flags, count, NULL, SHMEM_CMP_EQ, values));
    CHECK(shmem_int_test_any(flags, count, NULL, SHMEM_CMP_EQ, pes) == count - 1);
    CHECK(shmem_int_test_any_vector(flags, count, NULL, SHMEM_CMP_NE, values) == SIZE_MAX);
    CHECK(shmem_int_wait_until_any_vector(flags, count, NULL, SHMEM_CMP_EQ, values) < count);
    CHECK(shmem_int_test_some(flags, count, indices, NULL, SHMEM_CMP_GT, 1) == count - 1);
    status[0] = 1;
    CHECK(shmem_int_test_some_vector(flags, count, indices, status, SHMEM_CMP_EQ, values) ==
          count - 1);
    CHECK(shmem_int_wait_until_some_vector(flags, count, indices, NULL, SHMEM_CMP_GE, values) ==
          count);
}

void check_wait_sets(void)
{
    size_t count = (size_t)pes;
    int *flags = symmetric(count * sizeof *flags);
    int *values = symmetric(count * sizeof *values);
    int *status = symmetric(count * sizeof *status);
    size_t *indices = symmetric(count * sizeof *indices);
    for (int pe = 0; pe < pes; pe++) {
        values[pe] = pe + 1;
        shmem_int_atomic_set(&flags[me], me + 1, pe);
    }
    size_t first = shmem_int_wait_until_any(flags, count, status, SHMEM_CMP_NE, 0);
    CHECK(first < count && flags[first] == values[first]);
    status[first] = 1;
    for (size_t seen = 1; seen < count;) {
        size_t found = shmem_int_wait_until_some(flags, count, indices, status, SHMEM_CMP_NE, 0);
        CHECK(found > 0);
        for (size_t i = 0; i < found; i++, seen++)
            CHECK(status[indices[i]]++ == 0 && flags[indices[i]] == values[indices[i]]);
    }
    CHECK(shmem_int_wait_until_any(flags, count, status, SHMEM_CMP_NE, 0) == SIZE_MAX);
    check_settled_set(flags, values, status, indices);
}

static void spin_until_set(const long *flag)
{
    double deadline = seconds_now() + 30;
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0)
        CHECK(seconds_now() < deadline);
}

/* The target never calls the library while it is served, and nor does PE 0 after its last put. */
void check_busy_target(void)
{
    enum { SIZE = 500000 };
    long *flag = symmetric(sizeof *flag);
    long *count = symmetric(sizeof *count);
    char *data = symmetric(SIZE);
    char *mine = symmetric(SIZE);
    int target = pes - 1;
    if (me == 0) {
        fill(mine, SIZE, 1);
        shmem_putmem(data, mine, SIZE, target);
        shmem_quiet();
        memset(mine, 0, SIZE);
        shmem_getmem(mine, data, SIZE, target);
        CHECK(is_filled(mine, SIZE, 1));
        for (long i = 0; i < 5; i++)
            CHECK(shmem_long_atomic_fetch_inc(count, target) == i);
        shmem_long_p(flag, 1, target);
        spin_until_set(flag);
    }
    if (me == target) {
        spin_until_set(flag);
        CHECK(*count == 5 && is_filled(data, SIZE, 1));
        shmem_long_p(flag, 1, 0);
    }
}
