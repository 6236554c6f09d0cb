/* The predefined reductions. No element depends on its neighbours, so the width of the vectors does
 * not change a result. */
#include "coll/reduction.h"

#include <string.h>

#define ORDER_OPS(X, ...)              \
    X(MIN, b < a ? b : a, __VA_ARGS__) \
    X(MAX, b > a ? b : a, __VA_ARGS__)

/* 1U keeps short integers from becoming signed, where overflow is undefined. */
#define REAL_OPS(X, ...)       \
    ORDER_OPS(X, __VA_ARGS__)  \
    X(SUM, a + b, __VA_ARGS__) \
    X(PROD, 1U * a * b, __VA_ARGS__)

#define INTEGER_OPS(X, ...)                    \
    REAL_OPS(X, __VA_ARGS__)                   \
    X(LOR, (a != 0) | (b != 0), __VA_ARGS__)   \
    X(LAND, (a != 0) & (b != 0), __VA_ARGS__)  \
    X(LXOR, (a != 0) != (b != 0), __VA_ARGS__) \
    X(BOR, a | b, __VA_ARGS__)                 \
    X(BAND, (a & b), __VA_ARGS__)              \
    X(BXOR, a ^ b, __VA_ARGS__)

#define KERNELS(X, ...)                           \
    ORDER_OPS(X, INT8, int8_t, __VA_ARGS__)       \
    ORDER_OPS(X, INT16, int16_t, __VA_ARGS__)     \
    ORDER_OPS(X, INT32, int32_t, __VA_ARGS__)     \
    ORDER_OPS(X, INT64, int64_t, __VA_ARGS__)     \
    INTEGER_OPS(X, UINT8, uint8_t, __VA_ARGS__)   \
    INTEGER_OPS(X, UINT16, uint16_t, __VA_ARGS__) \
    INTEGER_OPS(X, UINT32, uint32_t, __VA_ARGS__) \
    INTEGER_OPS(X, UINT64, uint64_t, __VA_ARGS__) \
    REAL_OPS(X, FLOAT, float, __VA_ARGS__)        \
    REAL_OPS(X, DOUBLE, double, __VA_ARGS__)

#define DEFINE_KERNEL(op, value, name, type, isa, attributes)                                    \
    static attributes void isa##_##op##_##name(const struct reduction *reduction, void *out,     \
                                               const void *left, const void *right, size_t size) \
    {                                                                                            \
        (void)reduction;                                                                         \
        typedef type __attribute__((aligned(1), may_alias)) element;                             \
        size_t count = size / sizeof(type);                                                      \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                   \
        {                                                                                        \
            type a = ((const element *)left)[i], b = ((const element *)right)[i];                \
            ((element *)out)[i] = (type)(value);                                                 \
        }                                                                                        \
    }

#define LIST_KERNEL(op, value, name, type, isa) [TYPE_##name][ATOMIC_##op] = isa##_##op##_##name,

#define DEFINE_KERNELS(isa, attributes)                                               \
    KERNELS(DEFINE_KERNEL, isa, attributes)                                           \
    static reduce_function *const isa##_kernels[TYPE_DOUBLE + 1][ATOMIC_BXOR + 1] = { \
        KERNELS(LIST_KERNEL, isa)};

DEFINE_KERNELS(baseline, )
#ifdef __x86_64__
DEFINE_KERNELS(avx2, __attribute__((target("avx2"))))
#endif

/* Null for the rarer ones. */
static ALWAYS_INLINE reduce_function *kernel_for(enum atomic_op op, enum atomic_type type)
{
    _Static_assert(TYPE_INT8 == 0 && TYPE_UINT64 == 7,
                   "each signed type precedes its unsigned one");
    if (type <= TYPE_UINT64 && op != ATOMIC_MIN && op != ATOMIC_MAX)
        type |= 1; /* the sign makes no difference */
    else if (op == ATOMIC_SUM && (type == TYPE_FLOAT_COMPLEX || type == TYPE_DOUBLE_COMPLEX))
        type = type == TYPE_FLOAT_COMPLEX ? TYPE_FLOAT : TYPE_DOUBLE;
    if (type > TYPE_DOUBLE || op > ATOMIC_BXOR)
        return NULL;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return avx2_kernels[type][op];
#endif
    return baseline_kernels[type][op];
}

/* The operands keep their sides, which can decide the sign of a zero. */
static void combine(const struct reduction *reduction, void *out, const void *left,
                    const void *right, size_t size)
{
    char part[4 * KIB];
    size_t most = sizeof part / reduction->unit * reduction->unit;
    for (size_t at = 0; at < size; at += most) {
        size_t length = min_u64(most, size - at);
        memcpy(part, (const char *)left + at, length);
        atomic_combine(
            reduction->op, reduction->type, length / reduction->unit,
            (struct atomic_arrays){.target = part, .operands = (const char *)right + at});
        memcpy((char *)out + at, part, length);
    }
}

ALWAYS_INLINE void reduction_init(struct reduction *reduction, enum atomic_op op,
                                  enum atomic_type type)
{
    reduce_function *kernel = kernel_for(op, type);
    reduction->apply = kernel ? kernel : combine;
    reduction->unit = atomic_type_size(type);
    reduction->is_commutative = true;
    reduction->is_foreign = false;
    reduction->op = op;
    reduction->type = type;
}
