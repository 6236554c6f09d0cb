/* The typed names of the collectives, over teams and over the deprecated active sets. */
#include "shmem/collectives.h"
#include "shmem/context.h"
#include "shmem/teams.h"
#include "shmem/types.h"

/* The arguments after the parameters are those of `collective`, after its group. */
#define OVER_TEAM(name, parameters, collective, ...)             \
    ROUTINE(int, name, shmem_team_t team, UNBRACKET parameters)  \
    {                                                            \
        collective(team_enter(THIS_ROUTINE, team), __VA_ARGS__); \
        return 0;                                                \
    }

#define OVER_ACTIVE_SET(name, parameters, ...)                                                    \
    ROUTINE(void, name, UNBRACKET parameters, long *pSync)                                        \
    {                                                                                             \
        struct group set = active_set_open(THIS_ROUTINE, PE_start, logPE_stride, PE_size, pSync); \
        __VA_ARGS__;                                                                              \
        active_set_close(&set);                                                                   \
    }

#define ACTIVE_SET int PE_start, int logPE_stride, int PE_size
#define OPERANDS(count, width) ((struct operands){dest, source, count, width})

OVER_ACTIVE_SET(shmem_sync, (ACTIVE_SET), group_sync(&set))
OVER_ACTIVE_SET(shmem_barrier, (ACTIVE_SET), quiet(THIS_ROUTINE), group_sync(&set))

/* ---- Moving data ---- */

#define MOVING(prefix, suffix, T, width)                                                           \
    OVER_TEAM(prefix##_broadcast##suffix, (T * dest, const T *source, size_t nelems, int PE_root), \
              group_broadcast, OPERANDS(nelems, width), PE_root, ROOT_COPIES)                      \
    OVER_TEAM(prefix##_collect##suffix, (T * dest, const T *source, size_t nelems), group_collect, \
              OPERANDS(nelems, width))                                                             \
    OVER_TEAM(prefix##_fcollect##suffix, (T * dest, const T *source, size_t nelems),               \
              group_fcollect, OPERANDS(nelems, width))                                             \
    OVER_TEAM(prefix##_alltoall##suffix, (T * dest, const T *source, size_t nelems),               \
              group_alltoall, OPERANDS(nelems, width), 1, 1)                                       \
    OVER_TEAM(prefix##_alltoalls##suffix,                                                          \
              (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),            \
              group_alltoall, OPERANDS(nelems, width), dst, sst)

#define TYPED_MOVING(name, T, op) MOVING(shmem_##name, , T, sizeof(T))

#define OLD_MOVING(bits, op)                                                                       \
    OVER_ACTIVE_SET(shmem_broadcast##bits,                                                         \
                    (void *dest, const void *source, size_t nelems, int PE_root, ACTIVE_SET),      \
                    group_broadcast(&set, OPERANDS(nelems, bits / 8), PE_root, ROOT_KEEPS_DEST))   \
    OVER_ACTIVE_SET(shmem_collect##bits,                                                           \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_collect(&set, OPERANDS(nelems, bits / 8)))                               \
    OVER_ACTIVE_SET(shmem_fcollect##bits,                                                          \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_fcollect(&set, OPERANDS(nelems, bits / 8)))                              \
    OVER_ACTIVE_SET(shmem_alltoall##bits,                                                          \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_alltoall(&set, OPERANDS(nelems, bits / 8), 1, 1))                        \
    OVER_ACTIVE_SET(                                                                               \
        shmem_alltoalls##bits,                                                                     \
        (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, ACTIVE_SET), \
        group_alltoall(&set, OPERANDS(nelems, bits / 8), dst, sst))

RMA_TYPES(TYPED_MOVING, )
MOVING(shmem, mem, void, 1)
ACTIVE_SET_SIZES(OLD_MOVING, )

/* ---- Reductions and scans ---- */

/* Integers wrap round, as unsigned ones, where overflow would be undefined. */
#define WRAPPING(x)                 \
    _Generic((x), float             \
             : (x), double          \
             : (x), long double     \
             : (x), float _Complex  \
             : (x), double _Complex \
             : (x), default         \
             : (unsigned long long)(x))

#define APPLY_and(a, b) ((a) & (b))
#define APPLY_or(a, b) ((a) | (b))
#define APPLY_xor(a, b) ((a) ^ (b))
#define APPLY_max(a, b) ((a) < (b) ? (b) : (a))
#define APPLY_min(a, b) ((b) < (a) ? (b) : (a))
#define APPLY_sum(a, b) (WRAPPING(a) + WRAPPING(b))
#define APPLY_prod(a, b) (WRAPPING(a) * WRAPPING(b))

#define COMBINER(name, T, op)                                                         \
    static void name##op(void *restrict into, const void *restrict from, size_t size) \
    {                                                                                 \
        T *ours = into;                                                               \
        const T *theirs = from;                                                       \
        for (size_t i = 0; i < size / sizeof(T); i++)                                 \
            ours[i] = (T)APPLY##op(ours[i], theirs[i]);                               \
    }

#define REDUCTION(name, T, op)                                                        \
    COMBINER(name, T, op)                                                             \
    OVER_TEAM(shmem_##name##op##_reduce, (T * dest, const T *source, size_t nreduce), \
              group_reduce, OPERANDS(nreduce, sizeof(T)), name##op)

#define SCANS(name, T, op)                                                                       \
    OVER_TEAM(shmem_##name##op##_inscan, (T * dest, const T *source, size_t nelems), group_scan, \
              OPERANDS(nelems, sizeof(T)), name##op, INCLUSIVE)                                  \
    OVER_TEAM(shmem_##name##op##_exscan, (T * dest, const T *source, size_t nelems), group_scan, \
              OPERANDS(nelems, sizeof(T)), name##op, EXCLUSIVE)

BITWISE_REDUCE_TYPES(REDUCTION, _and)
BITWISE_REDUCE_TYPES(REDUCTION, _or)
BITWISE_REDUCE_TYPES(REDUCTION, _xor)
RMA_TYPES(REDUCTION, _max)
RMA_TYPES(REDUCTION, _min)
ARITHMETIC_TYPES(REDUCTION, _sum)
ARITHMETIC_TYPES(REDUCTION, _prod)
ARITHMETIC_TYPES(SCANS, _sum)

static size_t checked_count(const char *routine, int nreduce)
{
    if (nreduce < 0)
        fatal(routine, "nreduce (%d) is negative", nreduce);
    return (size_t)nreduce;
}

#define OLD_REDUCTION(name, T, op)                                                                \
    OVER_ACTIVE_SET(                                                                              \
        shmem_##name##op##_to_all, (T * dest, const T *source, int nreduce, ACTIVE_SET, T *pWrk), \
        (void)pWrk,                                                                               \
        group_reduce(&set, OPERANDS(checked_count(THIS_ROUTINE, nreduce), sizeof(T)), name##op))

/* Only active sets have bitwise reductions under these types' names. */
#define OLD_BITWISE_REDUCTION(name, T, op) COMBINER(name, T, op) OLD_REDUCTION(name, T, op)

OLD_INTEGER_TYPES(OLD_BITWISE_REDUCTION, _and)
OLD_INTEGER_TYPES(OLD_BITWISE_REDUCTION, _or)
OLD_INTEGER_TYPES(OLD_BITWISE_REDUCTION, _xor)
OLD_ORDERED_TYPES(OLD_REDUCTION, _max)
OLD_ORDERED_TYPES(OLD_REDUCTION, _min)
OLD_ARITHMETIC_TYPES(OLD_REDUCTION, _sum)
OLD_ARITHMETIC_TYPES(OLD_REDUCTION, _prod)
