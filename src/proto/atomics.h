/* Atomic operations on the memory of this process, for every type that a front offers. */
#pragma once

#include "base/compiler.h"

typedef float quad __attribute__((mode(TF)));
typedef _Complex float quad_complex __attribute__((mode(TC)));

/* X(name, C type, kind), in libfabric's order up to UINT128. Each kind has the operations of the
 * one before it. */
#define ATOMIC_TYPES(X)                                   \
    X(INT8, int8_t, INTEGER)                              \
    X(UINT8, uint8_t, INTEGER)                            \
    X(INT16, int16_t, INTEGER)                            \
    X(UINT16, uint16_t, INTEGER)                          \
    X(INT32, int32_t, INTEGER)                            \
    X(UINT32, uint32_t, INTEGER)                          \
    X(INT64, int64_t, INTEGER)                            \
    X(UINT64, uint64_t, INTEGER)                          \
    X(FLOAT, float, REAL)                                 \
    X(DOUBLE, double, REAL)                               \
    X(FLOAT_COMPLEX, float _Complex, COMPLEX)             \
    X(DOUBLE_COMPLEX, double _Complex, COMPLEX)           \
    X(LONG_DOUBLE, long double, REAL)                     \
    X(LONG_DOUBLE_COMPLEX, long double _Complex, COMPLEX) \
    X(INT128, __int128_t, INTEGER)                        \
    X(UINT128, __uint128_t, INTEGER)                      \
    X(QUAD, quad, REAL)                                   \
    X(QUAD_COMPLEX, quad_complex, COMPLEX)

/* X(name, type of the value, type of the index that follows it with no padding). These can be read
 * and written, and have MINLOC and MAXLOC. */
#define ATOMIC_PAIRS(X)                  \
    X(SHORT_INT, short, int)             \
    X(INT_INT, int, int)                 \
    X(LONG_INT, long, int)               \
    X(FLOAT_INT, float, int)             \
    X(DOUBLE_INT, double, int)           \
    X(LONG_DOUBLE_INT, long double, int) \
    X(LONG_LONG, long, long)             \
    X(FLOAT_FLOAT, float, float)         \
    X(DOUBLE_DOUBLE, double, double)

/* X(name, the least kind that has it, the new value), in libfabric's order. `t` is the target's
 * value, `v` the operand and `c` the value to compare with. */
#define ATOMIC_OPS(X, ...)                              \
    X(MIN, REAL, v < t ? v : t, __VA_ARGS__)            \
    X(MAX, REAL, v > t ? v : t, __VA_ARGS__)            \
    X(SUM, COMPLEX, WRAPPING(t) + v, __VA_ARGS__)       \
    X(PROD, COMPLEX, WRAPPING(t) * v, __VA_ARGS__)      \
    X(LOR, COMPLEX, t != 0 || v != 0, __VA_ARGS__)      \
    X(LAND, COMPLEX, t != 0 && v != 0, __VA_ARGS__)     \
    X(BOR, INTEGER, t | v, __VA_ARGS__)                 \
    X(BAND, INTEGER, (t & v), __VA_ARGS__)              \
    X(LXOR, COMPLEX, (t != 0) != (v != 0), __VA_ARGS__) \
    X(BXOR, INTEGER, t ^ v, __VA_ARGS__)                \
    X(READ, COMPLEX, t, __VA_ARGS__)                    \
    X(WRITE, COMPLEX, v, __VA_ARGS__)                   \
    X(CSWAP, COMPLEX, c == t ? v : t, __VA_ARGS__)      \
    X(CSWAP_NE, COMPLEX, c != t ? v : t, __VA_ARGS__)   \
    X(CSWAP_LE, REAL, c <= t ? v : t, __VA_ARGS__)      \
    X(CSWAP_LT, REAL, c < t ? v : t, __VA_ARGS__)       \
    X(CSWAP_GE, REAL, c >= t ? v : t, __VA_ARGS__)      \
    X(CSWAP_GT, REAL, c > t ? v : t, __VA_ARGS__)       \
    X(MSWAP, INTEGER, (v & c) | (t & ~c), __VA_ARGS__)  \
    X(DIFF, COMPLEX, WRAPPING(t) - v, __VA_ARGS__)

#define AS_TYPE_NAME(name, ...) TYPE_##name,
#define AS_OP_NAME(name, ...) ATOMIC_##name,
enum atomic_type { ATOMIC_TYPES(AS_TYPE_NAME) ATOMIC_PAIRS(AS_TYPE_NAME) ATOMIC_TYPE_COUNT };
enum atomic_op { ATOMIC_OPS(AS_OP_NAME, ) ATOMIC_MINLOC, ATOMIC_MAXLOC, ATOMIC_OP_COUNT };
#undef AS_TYPE_NAME
#undef AS_OP_NAME

/* Both may come from a peer. */
bool atomic_is_valid(unsigned op, unsigned type);

size_t atomic_type_size(enum atomic_type type);

static inline bool atomic_has_operand(enum atomic_op op)
{
    return op != ATOMIC_READ;
}

static inline bool atomic_compares(enum atomic_op op)
{
    return op >= ATOMIC_CSWAP && op <= ATOMIC_MSWAP;
}

struct atomic_arrays {
    void *target;
    const void *operands, *compares; /* as the operation needs them */
    void *old_values;                /* may be null */
};

/* Not atomic: the caller keeps others out. */
void atomic_combine(enum atomic_op op, enum atomic_type type, size_t count,
                    struct atomic_arrays arrays);

/* Each element is atomic by itself. Aligned ones of up to 8 bytes use the processor's atomics, and
 * so agree with another process's; the rest share a lock within this process. */
void atomic_apply(enum atomic_op op, enum atomic_type type, size_t count,
                  struct atomic_arrays arrays);
