#include "access/model.h"
#include "harness/random.h"

#include <complex.h>
#include <string.h>

typedef long double complex number;

static const struct {
    enum { UNSIGNED, SIGNED, REAL, COMPLEX } kind;
    size_t size;
} types[DATATYPES] = {
    [FI_INT8] = {SIGNED, 1},
    [FI_UINT8] = {UNSIGNED, 1},
    [FI_INT16] = {SIGNED, 2},
    [FI_UINT16] = {UNSIGNED, 2},
    [FI_INT32] = {SIGNED, 4},
    [FI_UINT32] = {UNSIGNED, 4},
    [FI_INT64] = {SIGNED, 8},
    [FI_UINT64] = {UNSIGNED, 8},
    [FI_INT128] = {SIGNED, 16},
    [FI_UINT128] = {UNSIGNED, 16},
    [FI_FLOAT] = {REAL, sizeof(float)},
    [FI_FLOAT_COMPLEX] = {COMPLEX, 2 * sizeof(float)},
    [FI_DOUBLE] = {REAL, sizeof(double)},
    [FI_DOUBLE_COMPLEX] = {COMPLEX, 2 * sizeof(double)},
    [FI_LONG_DOUBLE] = {REAL, sizeof(long double)},
    [FI_LONG_DOUBLE_COMPLEX] = {COMPLEX, 2 * sizeof(long double)},
};

/* An integer has only bits, and the other types have only a number. */
struct value {
    __uint128_t bits;
    number number;
};

/* A real number is laid out as the first half of a complex one. */
union element {
    __uint128_t bits;
    float complex narrow;
    double complex middle;
    number wide;
};

static bool is_integer(enum fi_datatype type)
{
    return types[type].kind <= SIGNED;
}

static size_t precision(enum fi_datatype type)
{
    return types[type].size / (types[type].kind == COMPLEX ? 2 : 1);
}

static struct value load(enum fi_datatype type, const void *from)
{
    union element element;
    memset(&element, 0, sizeof element);
    memcpy(&element, from, types[type].size);
    if (is_integer(type))
        return (struct value){.bits = element.bits};
    if (precision(type) == sizeof(float))
        return (struct value){.number = element.narrow};
    return (struct value){.number =
                              precision(type) == sizeof(double) ? element.middle : element.wide};
}

static void store(enum fi_datatype type, void *to, struct value value)
{
    union element element;
    memset(&element, 0, sizeof element);
    if (is_integer(type))
        element.bits = value.bits;
    else if (precision(type) == sizeof(float))
        element.narrow = (float complex)value.number;
    else if (precision(type) == sizeof(double))
        element.middle = (double complex)value.number;
    else
        element.wide = value.number;
    memcpy(to, &element, types[type].size);
}

static bool equal(struct value a, struct value b)
{
    return a.bits == b.bits && a.number == b.number;
}

static bool less(enum fi_datatype type, struct value a, struct value b)
{
    if (!is_integer(type))
        return creall(a.number) < creall(b.number);
    __uint128_t sign = (__uint128_t)(types[type].kind == SIGNED) << (8 * types[type].size - 1);
    return (a.bits ^ sign) < (b.bits ^ sign);
}

static bool is_true(struct value value)
{
    return value.bits != 0 || value.number != 0;
}

static struct value truth(bool holds)
{
    return (struct value){holds, holds};
}

static bool replaces(enum fi_op op, enum fi_datatype type, struct value target,
                     struct value operand, struct value compare)
{
    bool below = less(type, compare, target), same = equal(compare, target);
    const bool verdicts[OPERATIONS] = {
        [FI_MIN] = less(type, operand, target),
        [FI_MAX] = less(type, target, operand),
        [FI_ATOMIC_WRITE] = true,
        [FI_CSWAP] = same,
        [FI_CSWAP_NE] = !same,
        [FI_CSWAP_LE] = below || same,
        [FI_CSWAP_LT] = below,
        [FI_CSWAP_GE] = !below,
        [FI_CSWAP_GT] = !below && !same,
    };
    return verdicts[op];
}

static struct value combine(enum fi_op op, enum fi_datatype type, struct value a, struct value b,
                            struct value compare)
{
    switch (op) {
    case FI_SUM:
        return (struct value){a.bits + b.bits, a.number + b.number};
    case FI_PROD:
        return (struct value){a.bits * b.bits, a.number * b.number};
    case FI_LOR:
        return truth(is_true(a) || is_true(b));
    case FI_LAND:
        return truth(is_true(a) && is_true(b));
    case FI_LXOR:
        return truth(is_true(a) != is_true(b));
    case FI_BOR:
        return (struct value){.bits = a.bits | b.bits};
    case FI_BAND:
        return (struct value){.bits = a.bits & b.bits};
    case FI_BXOR:
        return (struct value){.bits = a.bits ^ b.bits};
    case FI_MSWAP:
        return (struct value){.bits = a.bits ^ ((a.bits ^ b.bits) & compare.bits)};
    default:
        return replaces(op, type, a, b, compare) ? b : a;
    }
}

size_t model_size(enum fi_datatype type)
{
    return types[type].size;
}

bool model_defines(enum fi_op op, enum fi_datatype type)
{
    if (op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP)
        return is_integer(type);
    bool needs_order = op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);
    return !needs_order || types[type].kind != COMPLEX;
}

void model_invent(enum fi_datatype type, void *element, uint64_t *seed)
{
    struct value value = {.bits = (__uint128_t)random_below(seed, 3) - 1};
    if (random_below(seed, 2)) {
        value.bits = (__uint128_t)random_next(seed) << 64;
        value.bits |= random_below(seed, 4) ? random_next(seed) : 0;
    }
    value.number = 1.5L * ((int)random_below(seed, 4) - 1);
    value.number += I * (int)random_below(seed, 2);
    store(type, element, value);
}

void model_apply(enum fi_op op, enum fi_datatype type, void *target, const void *operand,
                 const void *compare)
{
    store(type, target,
          combine(op, type, load(type, target), load(type, operand), load(type, compare)));
}

bool model_equal(enum fi_datatype type, const void *a, const void *b)
{
    return equal(load(type, a), load(type, b));
}
