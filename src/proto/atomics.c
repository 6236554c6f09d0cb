#include "proto/atomics.h"

#include "base/copy.h"

#include <pthread.h>

/* Whether a kind of type (first) has the operations of a kind (second). */
#define IF_INTEGER_HAS_INTEGER(...) __VA_ARGS__
#define IF_INTEGER_HAS_REAL(...) __VA_ARGS__
#define IF_INTEGER_HAS_COMPLEX(...) __VA_ARGS__
#define IF_REAL_HAS_INTEGER(...)
#define IF_REAL_HAS_REAL(...) __VA_ARGS__
#define IF_REAL_HAS_COMPLEX(...) __VA_ARGS__
#define IF_COMPLEX_HAS_INTEGER(...)
#define IF_COMPLEX_HAS_REAL(...)
#define IF_COMPLEX_HAS_COMPLEX(...) __VA_ARGS__

/* Integer arithmetic is done unsigned, where overflow is defined. */
#define WRAPPING(value) ((arithmetic)(value))
#define ARITHMETIC_INTEGER(type) __uint128_t
#define ARITHMETIC_REAL(type) type
#define ARITHMETIC_COMPLEX(type) type

/* Elements may be unaligned. */
typedef void combine_function(enum atomic_op op, size_t count, void *target, const void *operands,
                              const void *compares);

/* With `op` a constant in each loop, the compiler drops the loads that it does not need. */
#define COMBINE_LOOP(op, type, new_value)                                           \
    for (size_t i = 0; i < count; i++) {                                            \
        type t = ((element *)target)[i].value;                                      \
        type v = atomic_has_operand(op) ? ((const element *)operands)[i].value : t; \
        type c = atomic_compares(op) ? ((const element *)compares)[i].value : t;    \
        (void)v, (void)c;                                                           \
        ((element *)target)[i].value = (type)(new_value);                           \
    }

#define COMBINE_CASE(name, least, new_value, type, kind) \
    IF_##kind##_HAS_##least(case ATOMIC_##name           \
                            : COMBINE_LOOP(ATOMIC_##name, type, new_value) break;)

#define DEFINE_COMBINE(name, type, kind)                                      \
    static void combine_##name(enum atomic_op op, size_t count, void *target, \
                               const void *operands, const void *compares)    \
    {                                                                         \
        typedef ARITHMETIC_##kind(type) arithmetic;                           \
        typedef struct PACKED {                                               \
            type value;                                                       \
        } element;                                                            \
        switch (op) {                                                         \
            ATOMIC_OPS(COMBINE_CASE, type, kind)                              \
        default:                                                              \
            break;                                                            \
        }                                                                     \
    }
ATOMIC_TYPES(DEFINE_COMBINE)

/* Of equal values, the lower index wins. */
#define DEFINE_PAIR_COMBINE(name, value_type, index_type)                              \
    static void combine_##name(enum atomic_op op, size_t count, void *target,          \
                               const void *operands, const void *compares)             \
    {                                                                                  \
        (void)compares;                                                                \
        struct PACKED pair {                                                           \
            value_type value;                                                          \
            index_type index;                                                          \
        } *t = target;                                                                 \
        for (const struct pair *v = operands; count > 0; count--, t++, v++)            \
            if (op == ATOMIC_WRITE || (v->value == t->value && v->index < t->index) || \
                (op == ATOMIC_MINLOC ? v->value < t->value : v->value > t->value))     \
                *t = *v;                                                               \
    }
ATOMIC_PAIRS(DEFINE_PAIR_COMBINE)

#define OP_BIT(name, least, new_value, kind) IF_##kind##_HAS_##least(| 1U << ATOMIC_##name)
#define DESCRIBE_TYPE(name, type, kind) {combine_##name, sizeof(type), 0 ATOMIC_OPS(OP_BIT, kind)},
#define PAIR_OPS \
    (1U << ATOMIC_READ | 1U << ATOMIC_WRITE | 1U << ATOMIC_MINLOC | 1U << ATOMIC_MAXLOC)
#define DESCRIBE_PAIR(name, value, index) {combine_##name, sizeof(value) + sizeof(index), PAIR_OPS},

static const struct type {
    combine_function *combine;
    uint32_t size, ops;
} types[] = {ATOMIC_TYPES(DESCRIBE_TYPE) ATOMIC_PAIRS(DESCRIBE_PAIR)};

bool atomic_is_valid(unsigned op, unsigned type)
{
    return type < ATOMIC_TYPE_COUNT && op < ATOMIC_OP_COUNT && types[type].ops >> op & 1;
}

size_t atomic_type_size(enum atomic_type type)
{
    return types[type].size;
}

ALWAYS_INLINE void atomic_combine(enum atomic_op op, enum atomic_type type, size_t count,
                                  struct atomic_arrays arrays)
{
    if (arrays.old_values)
        copy_short(arrays.old_values, arrays.target, count * types[type].size);
    if (op != ATOMIC_READ) /* the memory may be read-only */
        types[type].combine(op, count, arrays.target, arrays.operands, arrays.compares);
}

/* Both ends are little-endian, so a short element is the low part of a word. */
#define BY_SIZE(size, expression)                   \
    ((size) == 8   ? (uint64_t)expression(uint64_t) \
     : (size) == 4 ? (uint64_t)expression(uint32_t) \
     : (size) == 2 ? (uint64_t)expression(uint16_t) \
                   : (uint64_t)expression(uint8_t))

static uint64_t apply_to_word(enum atomic_op op, const struct type *type,
                              struct atomic_arrays element)
{
#define LOAD(word) __atomic_load_n((word *)element.target, __ATOMIC_SEQ_CST)
#define SWAP(word) __sync_val_compare_and_swap((word *)element.target, (word)old, (word)next)
    for (uint64_t old = BY_SIZE(type->size, LOAD), seen;; old = seen) {
        uint64_t next = old;
        if (op != ATOMIC_READ)
            type->combine(op, 1, &next, element.operands, element.compares);
        if (next == old || (seen = BY_SIZE(type->size, SWAP)) == old)
            return old;
    }
}

static void apply_under_lock(enum atomic_op op, enum atomic_type type, struct atomic_arrays element)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    atomic_combine(op, type, 1, element);
    pthread_mutex_unlock(&mutex);
}

static NOINLINE void apply_to_each(enum atomic_op op, enum atomic_type type_name, size_t count,
                                   struct atomic_arrays arrays)
{
    const struct type *type = &types[type_name];
    bool fits_word = 8 % type->size == 0 && (uintptr_t)arrays.target % type->size == 0;
    for (size_t at = 0; at < count * type->size; at += type->size) {
        struct atomic_arrays element = {
            .target = (char *)arrays.target + at,
            .operands = atomic_has_operand(op) ? (const char *)arrays.operands + at : NULL,
            .compares = atomic_compares(op) ? (const char *)arrays.compares + at : NULL,
            .old_values = arrays.old_values ? (char *)arrays.old_values + at : NULL};
        if (!fits_word) {
            apply_under_lock(op, type_name, element);
            continue;
        }
        uint64_t old = apply_to_word(op, type, element);
        if (element.old_values)
            memcpy(element.old_values, &old, type->size);
    }
}

ALWAYS_INLINE void atomic_apply(enum atomic_op op, enum atomic_type type, size_t count,
                                struct atomic_arrays arrays)
{
    bool is_counter = op == ATOMIC_SUM && (type == TYPE_UINT64 || type == TYPE_INT64) &&
                      count == 1 && (uintptr_t)arrays.target % sizeof(uint64_t) == 0;
    if (!is_counter) {
        apply_to_each(op, type, count, arrays);
        return;
    }
    uint64_t word;
    memcpy(&word, arrays.operands, sizeof word);
    word = __atomic_fetch_add((uint64_t *)arrays.target, word, __ATOMIC_SEQ_CST);
    if (arrays.old_values)
        memcpy(arrays.old_values, &word, sizeof word);
}
