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

#define OVER_ACTIVE_SET(name, parameters, ...)                                      \
    ROUTINE(void, name, UNBRACKET parameters, long *pSync)                          \
    {                                                                               \
        struct group *set =                                                         \
            active_set_enter(THIS_ROUTINE, PE_start, logPE_stride, PE_size, pSync); \
        __VA_ARGS__;                                                                \
    }

#define ACTIVE_SET int PE_start, int logPE_stride, int PE_size
#define OPERANDS(count, width) ((struct operands){dest, source, count, width})

OVER_ACTIVE_SET(shmem_sync, (ACTIVE_SET), group_sync(set))
OVER_ACTIVE_SET(shmem_barrier, (ACTIVE_SET), quiet(THIS_ROUTINE), group_sync(set))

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
                    group_broadcast(set, OPERANDS(nelems, bits / 8), PE_root, ROOT_KEEPS_DEST))    \
    OVER_ACTIVE_SET(shmem_collect##bits,                                                           \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_collect(set, OPERANDS(nelems, bits / 8)))                                \
    OVER_ACTIVE_SET(shmem_fcollect##bits,                                                          \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_fcollect(set, OPERANDS(nelems, bits / 8)))                               \
    OVER_ACTIVE_SET(shmem_alltoall##bits,                                                          \
                    (void *dest, const void *source, size_t nelems, ACTIVE_SET),                   \
                    group_alltoall(set, OPERANDS(nelems, bits / 8), 1, 1))                         \
    OVER_ACTIVE_SET(                                                                               \
        shmem_alltoalls##bits,                                                                     \
        (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, ACTIVE_SET), \
        group_alltoall(set, OPERANDS(nelems, bits / 8), dst, sst))

RMA_TYPES(TYPED_MOVING, )
MOVING(shmem, mem, void, 1)
ACTIVE_SET_SIZES(OLD_MOVING, )

/* ---- Reductions and scans ---- */

/* Integer types follow each other by size, and each signed one precedes its unsigned one. */
#define INTEGER_TYPE(T) (TYPE_INT8 + 2 * __builtin_ctz(sizeof(T)) + ((long double)(T)-1 > 0))

#define TYPE_OF(T)                                 \
    _Generic((T)0, float                           \
             : TYPE_FLOAT, double                  \
             : TYPE_DOUBLE, long double            \
             : TYPE_LONG_DOUBLE, float _Complex    \
             : TYPE_FLOAT_COMPLEX, double _Complex \
             : TYPE_DOUBLE_COMPLEX, default        \
             : INTEGER_TYPE(T))

#define OP_and ATOMIC_BAND
#define OP_or ATOMIC_BOR
#define OP_xor ATOMIC_BXOR
#define OP_max ATOMIC_MAX
#define OP_min ATOMIC_MIN
#define OP_sum ATOMIC_SUM
#define OP_prod ATOMIC_PROD

#define COMBINING(name, T, op, kind)                                         \
    OVER_TEAM(name, (T * dest, const T *source, size_t count), group_reduce, \
              OPERANDS(count, sizeof(T)), kind, OP##op, TYPE_OF(T))

#define REDUCTION(name, T, op) COMBINING(shmem_##name##op##_reduce, T, op, COLL_ALLREDUCE)

#define SCANS(name, T, op)                                 \
    COMBINING(shmem_##name##op##_inscan, T, op, COLL_SCAN) \
    COMBINING(shmem_##name##op##_exscan, T, op, COLL_EXSCAN)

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

#define OLD_REDUCTION(name, T, op)                                                               \
    OVER_ACTIVE_SET(shmem_##name##op##_to_all,                                                   \
                    (T * dest, const T *source, int nreduce, ACTIVE_SET, T *pWrk), (void)pWrk,   \
                    group_reduce(set, OPERANDS(checked_count(THIS_ROUTINE, nreduce), sizeof(T)), \
                                 COLL_ALLREDUCE, OP##op, TYPE_OF(T)))

OLD_INTEGER_TYPES(OLD_REDUCTION, _and)
OLD_INTEGER_TYPES(OLD_REDUCTION, _or)
OLD_INTEGER_TYPES(OLD_REDUCTION, _xor)
OLD_ORDERED_TYPES(OLD_REDUCTION, _max)
OLD_ORDERED_TYPES(OLD_REDUCTION, _min)
OLD_ARITHMETIC_TYPES(OLD_REDUCTION, _sum)
OLD_ARITHMETIC_TYPES(OLD_REDUCTION, _prod)
