/* The specification's tables of types, for the header and the library alike. Include <shmem.h>.
 *
 * A list calls X(TYPENAME, TYPE, op) for each of its types, and only hands `op` on. The DISTINCT
 * part of a list has no two names for one type, as a type-generic selection requires. */
#ifndef WEFT_SHMEM_TYPES_H
#define WEFT_SHMEM_TYPES_H

#include <stddef.h>
#include <stdint.h>

__extension__ typedef float _Complex weft_shmem_complexf;
__extension__ typedef double _Complex weft_shmem_complexd;

/* clang-format off */

/* ---- Atomics ---- */

#define WEFT_SHMEM_OLD_AMO_TYPES(X, op)     \
    X(int, int, op)                         \
    X(long, long, op)                       \
    X(longlong, long long, op)

#define WEFT_SHMEM_UNSIGNED_TYPES(X, op)    \
    X(uint, unsigned int, op)               \
    X(ulong, unsigned long, op)             \
    X(ulonglong, unsigned long long, op)

#define WEFT_SHMEM_FLOATING_TYPES(X, op)    \
    X(float, float, op)                     \
    X(double, double, op)

#define WEFT_SHMEM_DISTINCT_AMO_TYPES(X, op) \
    WEFT_SHMEM_OLD_AMO_TYPES(X, op)         \
    WEFT_SHMEM_UNSIGNED_TYPES(X, op)

#define WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(X, op) \
    WEFT_SHMEM_UNSIGNED_TYPES(X, op)        \
    X(int32, int32_t, op)                   \
    X(int64, int64_t, op)

#define WEFT_SHMEM_BITWISE_AMO_TYPES(X, op) \
    WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(X, op) \
    X(uint32, uint32_t, op)                 \
    X(uint64, uint64_t, op)

#define WEFT_SHMEM_AMO_TYPES(X, op)         \
    WEFT_SHMEM_OLD_AMO_TYPES(X, op)         \
    WEFT_SHMEM_BITWISE_AMO_TYPES(X, op)     \
    X(size, size_t, op)                     \
    X(ptrdiff, ptrdiff_t, op)

#define WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES(X, op) \
    WEFT_SHMEM_OLD_AMO_TYPES(X, op)         \
    WEFT_SHMEM_FLOATING_TYPES(X, op)

#define WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(X, op) \
    WEFT_SHMEM_DISTINCT_AMO_TYPES(X, op)    \
    WEFT_SHMEM_FLOATING_TYPES(X, op)

#define WEFT_SHMEM_EXTENDED_AMO_TYPES(X, op) \
    WEFT_SHMEM_AMO_TYPES(X, op)             \
    WEFT_SHMEM_FLOATING_TYPES(X, op)

/* ---- Waiting and testing ---- */

#define WEFT_SHMEM_SHORT_TYPES(X, op)       \
    X(short, short, op)                     \
    X(ushort, unsigned short, op)

#define WEFT_SHMEM_OLD_INTEGER_TYPES(X, op) \
    X(short, short, op)                     \
    WEFT_SHMEM_OLD_AMO_TYPES(X, op)

#define WEFT_SHMEM_DISTINCT_WAIT_TYPES(X, op) \
    WEFT_SHMEM_SHORT_TYPES(X, op)           \
    WEFT_SHMEM_DISTINCT_AMO_TYPES(X, op)

#define WEFT_SHMEM_WAIT_TYPES(X, op)        \
    WEFT_SHMEM_SHORT_TYPES(X, op)           \
    WEFT_SHMEM_AMO_TYPES(X, op)

/* ---- Put and get, the collectives that move data, and minimum and maximum ---- */

#define WEFT_SHMEM_CHARACTER_TYPES(X, op)   \
    X(char, char, op)                       \
    X(schar, signed char, op)               \
    X(uchar, unsigned char, op)

#define WEFT_SHMEM_REAL_TYPES(X, op)        \
    WEFT_SHMEM_FLOATING_TYPES(X, op)        \
    X(longdouble, long double, op)

#define WEFT_SHMEM_DISTINCT_RMA_TYPES(X, op) \
    WEFT_SHMEM_CHARACTER_TYPES(X, op)       \
    WEFT_SHMEM_DISTINCT_WAIT_TYPES(X, op)   \
    WEFT_SHMEM_REAL_TYPES(X, op)

#define WEFT_SHMEM_RMA_TYPES(X, op)         \
    WEFT_SHMEM_CHARACTER_TYPES(X, op)       \
    WEFT_SHMEM_WAIT_TYPES(X, op)            \
    WEFT_SHMEM_REAL_TYPES(X, op)            \
    X(int8, int8_t, op)                     \
    X(int16, int16_t, op)                   \
    X(uint8, uint8_t, op)                   \
    X(uint16, uint16_t, op)

/* These call X(bits, op). */
#define WEFT_SHMEM_ACTIVE_SET_SIZES(X, op) X(32, op) X(64, op)
#define WEFT_SHMEM_RMA_SIZES(X, op) X(8, op) X(16, op) X(32, op) X(64, op) X(128, op)

/* ---- The other reductions ---- */

#define WEFT_SHMEM_DISTINCT_BITWISE_REDUCE_TYPES(X, op) \
    WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(X, op) \
    X(uchar, unsigned char, op)             \
    X(ushort, unsigned short, op)           \
    X(int8, int8_t, op)                     \
    X(int16, int16_t, op)

#define WEFT_SHMEM_BITWISE_REDUCE_TYPES(X, op) \
    WEFT_SHMEM_DISTINCT_BITWISE_REDUCE_TYPES(X, op) \
    X(uint8, uint8_t, op)                   \
    X(uint16, uint16_t, op)                 \
    X(uint32, uint32_t, op)                 \
    X(uint64, uint64_t, op)                 \
    X(size, size_t, op)

#define WEFT_SHMEM_COMPLEX_TYPES(X, op)     \
    X(complexf, weft_shmem_complexf, op)    \
    X(complexd, weft_shmem_complexd, op)

#define WEFT_SHMEM_DISTINCT_ARITHMETIC_TYPES(X, op) \
    WEFT_SHMEM_DISTINCT_RMA_TYPES(X, op)    \
    WEFT_SHMEM_COMPLEX_TYPES(X, op)

#define WEFT_SHMEM_ARITHMETIC_TYPES(X, op)  \
    WEFT_SHMEM_RMA_TYPES(X, op)             \
    WEFT_SHMEM_COMPLEX_TYPES(X, op)

#define WEFT_SHMEM_OLD_ORDERED_TYPES(X, op) \
    WEFT_SHMEM_OLD_INTEGER_TYPES(X, op)     \
    WEFT_SHMEM_REAL_TYPES(X, op)

#define WEFT_SHMEM_OLD_ARITHMETIC_TYPES(X, op) \
    WEFT_SHMEM_OLD_ORDERED_TYPES(X, op)     \
    WEFT_SHMEM_COMPLEX_TYPES(X, op)

/* clang-format on */

#endif
