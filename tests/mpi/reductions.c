/* Accumulates and allreduces, for every operation and predefined type, against MPI_Reduce_local. */
#include "checks.h"
#include "window.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT_MAX = 700, EXTENT_MAX = 32, ROOM = COUNT_MAX * EXTENT_MAX };
enum family { SUMS = 1, ORDERS = 2, LOGIC = 4, BITS = 8, LOCATIONS = 16 };
enum { INTEGER = SUMS | ORDERS | LOGIC | BITS, REAL = SUMS | ORDERS };

/* X(handle, families, C type, value). Values are small, since some MPIs saturate 8-bit sums. */
#define PAIR(first, second) \
    struct {                \
        first value;        \
        second index;       \
    }
#define TYPES(X)                                                             \
    X(SIGNED_CHAR, INTEGER, signed char, a - 3)                              \
    X(UNSIGNED_CHAR, INTEGER, unsigned char, a)                              \
    X(SHORT, INTEGER, short, a - 3)                                          \
    X(UNSIGNED_SHORT, INTEGER, unsigned short, a)                            \
    X(INT, INTEGER, int, a - 3)                                              \
    X(UNSIGNED, INTEGER, unsigned, a - 3)                                    \
    X(LONG, INTEGER, long, a - 3)                                            \
    X(UNSIGNED_LONG, INTEGER, unsigned long, a)                              \
    X(LONG_LONG, INTEGER, long long, a - 3)                                  \
    X(UINT64_T, INTEGER, uint64_t, a - 3)                                    \
    X(AINT, SUMS | ORDERS | BITS, MPI_Aint, a - 3)                           \
    X(BYTE, BITS, char, a)                                                   \
    X(C_BOOL, LOGIC, bool, a % 2)                                            \
    X(FLOAT, REAL, float, a - 2.5)                                           \
    X(DOUBLE, REAL, double, a - 2.5)                                         \
    X(LONG_DOUBLE, REAL, long double, a - 2.5)                               \
    X(C_FLOAT_COMPLEX, SUMS, float complex, a + 1 + (b + 1) * I)             \
    X(C_DOUBLE_COMPLEX, SUMS, double complex, a + 1 + (b + 1) * I)           \
    X(C_LONG_DOUBLE_COMPLEX, SUMS, long double complex, a + 1 + (b + 1) * I) \
    X(INTEGER, SUMS | ORDERS | BITS, int, a - 3)                             \
    X(DOUBLE_PRECISION, REAL, double, a - 2.5)                               \
    X(DOUBLE_COMPLEX, SUMS, double complex, a + 1 + (b + 1) * I)

/* X(handle, type of the value, type of the index) */
#define PAIRS(X)                         \
    X(2INT, int, int)                    \
    X(SHORT_INT, short, int)             \
    X(LONG_INT, long, int)               \
    X(FLOAT_INT, float, int)             \
    X(DOUBLE_INT, double, int)           \
    X(LONG_DOUBLE_INT, long double, int) \
    X(2INTEGER, int, int)                \
    X(2REAL, float, float)               \
    X(2DOUBLE_PRECISION, double, double)

/* Padding, also inside a long double, is left out of the comparison. */
#define DEFINE_TYPE(name, families, type, value)                       \
    static void set_##name(void *array, int i, int a, int b)           \
    {                                                                  \
        (void)b;                                                       \
        ((type *)array)[i] = (type)(value);                            \
    }                                                                  \
    static bool same_##name(const void *one, const void *other, int i) \
    {                                                                  \
        return ((const type *)one)[i] == ((const type *)other)[i];     \
    }
#define DEFINE_PAIR(name, first, second)                                      \
    typedef PAIR(first, second) pair_##name;                                  \
    static void set_##name(void *array, int i, int a, int b)                  \
    {                                                                         \
        ((pair_##name *)array)[i] = (pair_##name){(first)(a - 3), (second)b}; \
    }                                                                         \
    static bool same_##name(const void *one, const void *other, int i)        \
    {                                                                         \
        const pair_##name *x = one, *y = other;                               \
        return x[i].value == y[i].value && x[i].index == y[i].index;          \
    }
TYPES(DEFINE_TYPE)
PAIRS(DEFINE_PAIR)

struct type {
    const char *name;
    MPI_Datatype handle;
    unsigned families;
    void (*set)(void *array, int i, int a, int b);
    bool (*same)(const void *one, const void *other, int i);
};

static void *make_array(const struct type *type, int count, uint64_t seed)
{
    void *array = allocate(ROOM);
    for (int i = 0; i < count; i++)
        type->set(array, i, (int)(mix(seed + i) % 7), (int)(mix(seed + i) >> 40 & 3));
    return array;
}

static void try_accumulate(const struct window *window, const struct type *type, MPI_Op op,
                           int count)
{
    int next = (rank + 1) % ranks;
    MPI_Win handle = window->handle;
    MPI_Datatype element = type->handle;
    char *values = make_array(type, count, (uint64_t)count), *old = allocate(ROOM);
    char *operands = make_array(type, count, ROOM), *after = allocate(ROOM);
    MPI_Accumulate(values, count, element, next, 0, count, element, MPI_REPLACE, handle);
    if (count == 1)
        MPI_Fetch_and_op(operands, old, element, next, 0, op, handle);
    else
        MPI_Get_accumulate(operands, count, element, old, count, element, next, 0, count, element,
                           op, handle);
    MPI_Get_accumulate(NULL, 0, element, after, count, element, next, 0, count, element, MPI_NO_OP,
                       handle);
    MPI_Win_flush(next, handle);
    MPI_Reduce_local(values, operands, count, element, op);
    for (int i = 0; i < count; i++)
        EXPECT(type->same(old, values, i) && type->same(after, operands, i),
               "element %d of %d MPI_%s is wrong", i, count, type->name);
    free(values);
    free(old);
    free(operands);
    free(after);
}

static void try_allreduce(const struct window *unused, const struct type *type, MPI_Op op,
                          int count)
{
    (void)unused;
    char *own = make_array(type, count, (uint64_t)rank * ROOM), *result = allocate(ROOM);
    char *right = make_array(type, count, 0);
    MPI_Allreduce(own, result, count, type->handle, op, WORLD);
    for (int other = 1; other < ranks; other++) {
        char *operands = make_array(type, count, (uint64_t)other * ROOM);
        MPI_Reduce_local(operands, right, count, type->handle, op);
        free(operands);
    }
    for (int i = 0; i < count; i++)
        EXPECT(type->same(result, right, i), "element %d of %d MPI_%s is wrong", i, count,
               type->name);
    free(own);
    free(result);
    free(right);
}

typedef void trial(const struct window *window, const struct type *type, MPI_Op op, int count);

static void try_type(trial *try_reduction, const struct window *window, const struct type *type)
{
    const struct {
        MPI_Op op;
        enum family family;
    } ops[] = {{MPI_SUM, SUMS},   {MPI_PROD, SUMS},        {MPI_MIN, ORDERS},
               {MPI_MAX, ORDERS}, {MPI_LAND, LOGIC},       {MPI_LOR, LOGIC},
               {MPI_LXOR, LOGIC}, {MPI_BAND, BITS},        {MPI_BOR, BITS},
               {MPI_BXOR, BITS},  {MPI_MINLOC, LOCATIONS}, {MPI_MAXLOC, LOCATIONS}};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        if (type->families & ops[i].family) {
            try_reduction(window, type, ops[i].op, 1);
            try_reduction(window, type, ops[i].op, COUNT_MAX);
        }
    }
}

static void try_all_types(trial *try_reduction, const struct window *window)
{
#define LIST_TYPE(name, families, ...) {#name, MPI_##name, families, set_##name, same_##name},
#define LIST_PAIR(name, ...) {#name, MPI_##name, LOCATIONS, set_##name, same_##name},
    const struct type types[] = {TYPES(LIST_TYPE) PAIRS(LIST_PAIR)};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        try_type(try_reduction, window, &types[i]);
}

void check_reductions(void)
{
    for (enum flavour flavour = CREATED; flavour <= ALLOCATED; flavour++) {
        struct window window = open_window(flavour, ROOM, MPI_INFO_NULL);
        begin_epoch(&window, LOCK);
        try_all_types(try_accumulate, &window);
        end_epoch(&window, LOCK);
        close_window(&window);
    }
}

void check_predefined_reductions(void)
{
    try_all_types(try_allreduce, NULL);
}
