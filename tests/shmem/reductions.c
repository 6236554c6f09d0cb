/* Every reduction and scan on every type, against a loop over the PEs. */
#include "checks.h"

#include <complex.h>

enum { COUNT = 3 };

/* Small enough for exact products in any type. Unsigned types see -1 as their largest value. */
#define TERM(T, pe, i) ((T)(((pe) + (i)) % 4 == 0 ? -1 : ((pe)*2 + (i)) % 3 + 1))

#define FOLD_and(a, b) ((a) & (b))
#define FOLD_or(a, b) ((a) | (b))
#define FOLD_xor(a, b) ((a) ^ (b))
#define FOLD_max(a, b) ((a) > (b) ? (a) : (b))
#define FOLD_min(a, b) ((a) < (b) ? (a) : (b))
#define FOLD_sum(a, b) ((a) + (b))
#define FOLD_prod(a, b) (1UL * (a) * (b))

#define DEFINE(function, T, op, terms, call)                      \
    static void function(void)                                    \
    {                                                             \
        T *source = symmetric(COUNT * sizeof(T));                 \
        T *dest = symmetric((COUNT + 1) * sizeof(T));             \
        for (int i = 0; i < COUNT; i++)                           \
            source[i] = TERM(T, me, i);                           \
        call;                                                     \
        for (int i = 0; i < COUNT; i++) {                         \
            T expected = (terms) > 0 ? TERM(T, 0, i) : 0;         \
            for (int pe = 1; pe < (terms); pe++)                  \
                expected = (T)FOLD##op(expected, TERM(T, pe, i)); \
            CHECK(dest[i] == expected);                           \
        }                                                         \
        CHECK(dest[COUNT] == 0);                                  \
    }

#define OVER_WORLD(routine) CHECK(routine(SHMEM_TEAM_WORLD, dest, source, COUNT) == 0)
#define DEFINE_reduce(name, T, op) \
    DEFINE(name##op##_reduce, T, op, pes, OVER_WORLD(shmem_##name##op##_reduce))
#define DEFINE_inscan(name, T, op) \
    DEFINE(name##op##_inscan, T, op, me + 1, OVER_WORLD(shmem_##name##op##_inscan))
#define DEFINE_exscan(name, T, op) \
    DEFINE(name##op##_exscan, T, op, me, OVER_WORLD(shmem_##name##op##_exscan))
#define DEFINE_to_all(name, T, op)                                                        \
    DEFINE(name##op##_to_all, T, op, pes,                                                 \
           shmem_##name##op##_to_all(dest, source, COUNT, 0, 0, pes,                      \
                                     symmetric(sizeof(T[SHMEM_REDUCE_MIN_WRKDATA_SIZE])), \
                                     symmetric(sizeof(long[SHMEM_REDUCE_SYNC_SIZE]))))

#define CALL_reduce(name, T, op) name##op##_reduce();
#define CALL_inscan(name, T, op) name##op##_inscan();
#define CALL_exscan(name, T, op) name##op##_exscan();
#define CALL_to_all(name, T, op) name##op##_to_all();

/* clang-format off */
#define EVERY_REDUCTION(DO)                              \
    WEFT_SHMEM_BITWISE_REDUCE_TYPES(DO##_reduce, _and)   \
    WEFT_SHMEM_BITWISE_REDUCE_TYPES(DO##_reduce, _or)    \
    WEFT_SHMEM_BITWISE_REDUCE_TYPES(DO##_reduce, _xor)   \
    WEFT_SHMEM_RMA_TYPES(DO##_reduce, _max)              \
    WEFT_SHMEM_RMA_TYPES(DO##_reduce, _min)              \
    WEFT_SHMEM_ARITHMETIC_TYPES(DO##_reduce, _sum)       \
    WEFT_SHMEM_ARITHMETIC_TYPES(DO##_reduce, _prod)      \
    WEFT_SHMEM_ARITHMETIC_TYPES(DO##_inscan, _sum)       \
    WEFT_SHMEM_ARITHMETIC_TYPES(DO##_exscan, _sum)       \
    WEFT_SHMEM_OLD_INTEGER_TYPES(DO##_to_all, _and)      \
    WEFT_SHMEM_OLD_INTEGER_TYPES(DO##_to_all, _or)       \
    WEFT_SHMEM_OLD_INTEGER_TYPES(DO##_to_all, _xor)      \
    WEFT_SHMEM_OLD_ORDERED_TYPES(DO##_to_all, _max)      \
    WEFT_SHMEM_OLD_ORDERED_TYPES(DO##_to_all, _min)      \
    WEFT_SHMEM_OLD_ARITHMETIC_TYPES(DO##_to_all, _sum)   \
    WEFT_SHMEM_OLD_ARITHMETIC_TYPES(DO##_to_all, _prod)
/* clang-format on */

EVERY_REDUCTION(DEFINE)

void check_typed_reductions(void)
{
    EVERY_REDUCTION(CALL)
    double complex *turn = symmetric(sizeof *turn);
    *turn = I;
    shmem_prod_reduce(SHMEM_TEAM_WORLD, turn, turn, 1);
    CHECK(*turn == ((double complex[]){1, I, -1, -I})[pes % 4]);
}

static void check_agreement(const double *values, double *copy, size_t count)
{
    shmem_double_broadcast(SHMEM_TEAM_WORLD, copy, values, count, 0);
    CHECK(memcmp((const char *)values, (const char *)copy, count * sizeof *copy) == 0);
}

/* These sums round differently in each order, and the maximum of 0 and -0 is either. */
void check_same_bits(void)
{
    static const size_t counts[] = {100, 300007};
    double *values = symmetric(counts[1] * sizeof *values);
    double *copy = symmetric(counts[1] * sizeof *copy);
    for (const size_t *count = counts; count < counts + COUNT_OF(counts); count++) {
        for (size_t i = 0; i < *count; i++)
            values[i] = 1.0 / (me + 3) + (double)i;
        shmem_sum_reduce(SHMEM_TEAM_WORLD, values, values, *count);
        for (size_t i = 0; i < *count; i++)
            CHECK(values[i] > (double)i * pes && values[i] < (double)(i + 1) * pes);
        check_agreement(values, copy, *count);
    }
    values[0] = me % 2 ? 0.0 : -0.0;
    shmem_max_reduce(SHMEM_TEAM_WORLD, values, values, 1);
    check_agreement(values, copy, 1);
}
