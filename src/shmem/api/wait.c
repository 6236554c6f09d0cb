/* Waiting for this PE's variables to meet a condition, and testing whether they do. */
#include "engine/survey/member.h"
#include "shmem/api/arguments.h"
#include "shmem/export.h"
#include "shmem/memory.h"
#include "shmem/types.h"

enum outcome { LESS = 1, EQUAL = 2, GREATER = 4 };
enum patience { TEST, WAIT };

struct watch {
    const char *ivars;
    size_t count, size;
    bool is_signed;
    const int *status;  /* null, or non-zero for each variable to leave out */
    unsigned accepted;  /* a set of outcomes */
    const char *values; /* to compare with */
    size_t value_step;  /* 0 if one value serves for all */
};

static ALWAYS_INLINE unsigned outcomes_of(const char *routine, int cmp)
{
    static const unsigned char outcomes[] = {
        [SHMEM_CMP_EQ] = EQUAL,   [SHMEM_CMP_NE] = LESS | GREATER,
        [SHMEM_CMP_GT] = GREATER, [SHMEM_CMP_GE] = GREATER | EQUAL,
        [SHMEM_CMP_LT] = LESS,    [SHMEM_CMP_LE] = LESS | EQUAL,
    };
    if (unlikely(cmp < SHMEM_CMP_EQ || cmp > SHMEM_CMP_LE))
        fatal(routine, "cmp (%d) is not one of the SHMEM_CMP_ constants", cmp);
    return outcomes[cmp];
}

static ALWAYS_INLINE const char *symmetric(const char *routine, const char *argument,
                                           const void *address, size_t count, size_t size)
{
    size_t bytes = size_in_bytes(routine, "nelems", count, size);
    if (unlikely(!in_mapped_heap(address, bytes, job.me)))
        require_symmetric(routine, argument, address, bytes);
    return address;
}

/* A word that compares, unsigned, as the integer does. For uint64_t it is the value. */
static ALWAYS_INLINE uint64_t load_key(const struct watch *watch, const void *integer)
{
    uint64_t bits = watch->size == 8 ? __atomic_load_n((const uint64_t *)integer, __ATOMIC_ACQUIRE)
                    : watch->size == 4
                        ? __atomic_load_n((const uint32_t *)integer, __ATOMIC_ACQUIRE)
                        : __atomic_load_n((const uint16_t *)integer, __ATOMIC_ACQUIRE);
    return bits ^ (uint64_t)watch->is_signed << (8 * watch->size - 1);
}

static ALWAYS_INLINE bool accepts(const struct watch *watch, uint64_t key, uint64_t against)
{
    return watch->accepted & (key == against ? EQUAL : key < against ? LESS : GREATER);
}

static ALWAYS_INLINE bool is_met(const struct watch *watch, size_t i)
{
    return accepts(watch, load_key(watch, watch->ivars + i * watch->size),
                   load_key(watch, watch->values + i * watch->value_step));
}

static bool is_included(const struct watch *watch, size_t i)
{
    return !watch->status || watch->status[i] == 0;
}

/* By its first variable that fails the condition. */
static void describe_watch(const void *subject, struct status *status)
{
    static const char comparisons[][3] = {
        [LESS] = "<",    [LESS | EQUAL] = "<=",    [EQUAL] = "==",
        [GREATER] = ">", [GREATER | EQUAL] = ">=", [LESS | GREATER] = "!="};
    const struct watch *watch = subject;
    size_t i = 0;
    while (i + 1 < watch->count && (!is_included(watch, i) || is_met(watch, i)))
        i++;
    struct status_item item = {.kind = ITEM_VARIABLE,
                               .peer = ANY_RANK,
                               .scope = (uintptr_t)(watch->ivars + i * watch->size)};
    uint64_t sign = (uint64_t)watch->is_signed << (8 * watch->size - 1);
    item.value = load_key(watch, watch->values + i * watch->value_step) - sign;
    memcpy(item.detail, comparisons[watch->accepted], sizeof *comparisons);
    status_await(status, item);
}

/* After a look in vain. Even a test serves other PEs and yields, since it may be in a loop. */
static ALWAYS_INLINE bool looks_again(enum patience patience, unsigned *spins)
{
    if (patience == WAIT)
        wait_a_little(spins);
    else
        make_progress();
    return patience == WAIT;
}

/* Returns the key that met the condition. */
static ALWAYS_INLINE uint64_t wait_for_one(const struct watch *watch)
{
    uint64_t against = load_key(watch, watch->values);
    uint64_t key = load_key(watch, watch->ivars);
    if (accepts(watch, key, against))
        return key;
    struct watch copy = *watch; /* so that the loop keeps its constants */
    struct blocked_call call;
    blocked_call_begin(&call, describe_watch, &copy);
    for (unsigned spins = 0; !accepts(watch, key = load_key(watch, watch->ivars), against);)
        wait_a_little(&spins);
    blocked_call_end(&call);
    return key;
}

static NOINLINE bool watch_all(const struct watch *watch, enum patience patience)
{
    struct blocked_call call;
    unsigned spins = 0;
    if (patience == WAIT)
        blocked_call_begin(&call, describe_watch, watch);
    for (size_t i = 0; i < watch->count; i++)
        while (is_included(watch, i) && !is_met(watch, i))
            if (!looks_again(patience, &spins))
                return false;
    if (patience == WAIT)
        blocked_call_end(&call);
    return true;
}

/* Finds up to `limit` variables that meet the condition, looking round from index `first`. */
static NOINLINE size_t watch_some(const struct watch *watch, enum patience patience, size_t first,
                                  size_t *indices, size_t limit)
{
    size_t found = 0;
    bool is_empty = true;
    struct blocked_call call;
    unsigned spins = 0;
    if (patience == WAIT)
        blocked_call_begin(&call, describe_watch, watch);
    do {
        for (size_t seen = 0; seen < watch->count && found < limit; seen++) {
            size_t i = first + seen - (first + seen < watch->count ? 0 : watch->count);
            if (!is_included(watch, i))
                continue;
            is_empty = false;
            if (is_met(watch, i))
                indices[found++] = i;
        }
    } while (found == 0 && !is_empty && looks_again(patience, &spins));
    if (patience == WAIT)
        blocked_call_end(&call);
    return found;
}

/* Each call starts a golden section further round. Unlike steps of one, that reaches every index
 * soon, whatever the rhythm in which calls on different arrays alternate. */
static NOINLINE size_t watch_any(const struct watch *watch, enum patience patience)
{
    static _Thread_local uint64_t turn;
    turn += UINT64_C(0x9e3779b97f4a7c15);
    size_t index = SIZE_MAX;
    watch_some(watch, patience, (size_t)((__uint128_t)turn * watch->count >> 64), &index, 1);
    return index;
}

/* ---- The routines ---- */

#define WATCH(T, variables, nelems, mask, comparison, against, step)                \
    (&(const struct watch){                                                         \
        .ivars = symmetric(THIS_ROUTINE, #variables, variables, nelems, sizeof(T)), \
        .count = nelems,                                                            \
        .size = sizeof(T),                                                          \
        .is_signed = (T)-1 < 1,                                                     \
        .status = mask,                                                             \
        .accepted = outcomes_of(THIS_ROUTINE, comparison),                          \
        .values = (const char *)(against),                                          \
        .value_step = step,                                                         \
    })
#define ONE(T, variable, cmp) WATCH(T, variable, 1, NULL, cmp, &cmp_value, 0)
#define SET(T) WATCH(T, ivars, nelems, status, cmp, &cmp_value, 0)
#define VECTOR(T) WATCH(T, ivars, nelems, status, cmp, cmp_values, sizeof(T))

#define DEFINE_WAIT_UNTIL(name, T)                     \
    ROUTINE(void, name, T *ivar, int cmp, T cmp_value) \
    {                                                  \
        wait_for_one(ONE(T, ivar, cmp));               \
    }

#define DEFINE_ANY_AND_SOME(verb, form, patience, T, watch, against)                       \
    ROUTINE(size_t, verb##_any##form, T *ivars, size_t nelems, const int *status, int cmp, \
            against)                                                                       \
    {                                                                                      \
        return watch_any(watch, patience);                                                 \
    }                                                                                      \
    ROUTINE(size_t, verb##_some##form, T *ivars, size_t nelems, size_t *indices,           \
            const int *status, int cmp, against)                                           \
    {                                                                                      \
        return watch_some(watch, patience, 0, indices, nelems);                            \
    }

#define DEFINE_SET(wait, test, form, T, watch, against)                                           \
    ROUTINE(void, wait##_all##form, T *ivars, size_t nelems, const int *status, int cmp, against) \
    {                                                                                             \
        watch_all(watch, WAIT);                                                                   \
    }                                                                                             \
    ROUTINE(int, test##_all##form, T *ivars, size_t nelems, const int *status, int cmp, against)  \
    {                                                                                             \
        return watch_all(watch, TEST);                                                            \
    }                                                                                             \
    DEFINE_ANY_AND_SOME(wait, form, WAIT, T, watch, against)                                      \
    DEFINE_ANY_AND_SOME(test, form, TEST, T, watch, against)

#define DEFINE_TYPED(name, T, op)                                                        \
    DEFINE_WAIT_UNTIL(shmem_##name##_wait_until, T)                                      \
    ROUTINE(int, shmem_##name##_test, T *ivar, int cmp, T cmp_value)                     \
    {                                                                                    \
        return watch_all(ONE(T, ivar, cmp), TEST);                                       \
    }                                                                                    \
    DEFINE_SET(shmem_##name##_wait_until, shmem_##name##_test, , T, SET(T), T cmp_value) \
    DEFINE_SET(shmem_##name##_wait_until, shmem_##name##_test, _vector, T, VECTOR(T),    \
               const T *cmp_values)

WAIT_TYPES(DEFINE_TYPED, )

ROUTINE(uint64_t, shmem_signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value)
{
    return wait_for_one(ONE(uint64_t, sig_addr, cmp));
}

ROUTINE(uint64_t, shmem_signal_fetch, const uint64_t *sig_addr)
{
    require_symmetric(THIS_ROUTINE, "sig_addr", sig_addr, sizeof *sig_addr);
    make_progress();
    return __atomic_load_n(sig_addr, __ATOMIC_ACQUIRE);
}

/* ---- Their deprecated names ---- */

#define DEFINE_WAIT(name, T)                      \
    ROUTINE(void, name, T *ivar, T cmp_value)     \
    {                                             \
        wait_for_one(ONE(T, ivar, SHMEM_CMP_NE)); \
    }
#define DEFINE_TYPED_WAIT(name, T, op) DEFINE_WAIT(shmem_##name##_wait, T)

OLD_INTEGER_TYPES(DEFINE_TYPED_WAIT, )
DEFINE_WAIT(shmem_wait, long)
DEFINE_WAIT_UNTIL(shmem_wait_until, long)
