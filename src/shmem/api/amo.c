/* Atomic memory operations. */
#include "shmem/context.h"
#include "shmem/memory.h"
#include "shmem/types.h"

#include "base/tuning.h"

static _Thread_local unsigned polls __attribute__((tls_model("initial-exec")));

static ALWAYS_INLINE uint64_t bits_of(const void *value, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    return bits;
}

static ALWAYS_INLINE bool changed_nothing(struct amo amo, uint64_t old)
{
    switch (amo.op) {
    case ATOMIC_READ:
        return true;
    case ATOMIC_CSWAP:
        return old != amo.compare || old == amo.operand;
    case ATOMIC_WRITE:
        return old == amo.operand;
    case ATOMIC_BAND:
        return (old & amo.operand) == old;
    case ATOMIC_BOR:
        return (old | amo.operand) == old;
    default:
        return amo.operand == 0;
    }
}

/* A program that repeats an atomic which changes nothing is waiting for another PE. That PE may
 * need this core, or an answer from the engine. */
static ALWAYS_INLINE uint64_t fetch_mapped(void *mapped, struct amo amo)
{
    uint64_t old = apply_amo(mapped, amo);
    if (changed_nothing(amo, old) && unlikely(++polls >= tuning.secondary_poll_period)) {
        polls = 0;
        make_progress();
    }
    return old;
}

/* Out of line, so that the mapped path keeps the result in a register. */
static NOINLINE uint64_t fetch_remote(const char *routine, void *dest, uint64_t operand,
                                      uint64_t compare, int pe, enum atomic_op op, size_t size)
{
    uint64_t old = 0;
    remote_atomic(routine, dest, (struct amo){op, size, operand, compare}, &old, pe, BLOCKING);
    return old;
}

static ALWAYS_INLINE uint64_t fetch_now(const char *routine, const void *dest, struct amo amo,
                                        int pe)
{
    void *mapped = in_mapped_heap(dest, amo.size, pe);
    if (likely(mapped && (uintptr_t)dest % amo.size == 0))
        return fetch_mapped(mapped, amo);
    return fetch_remote(routine, (void *)dest, amo.operand, amo.compare, pe, amo.op, amo.size);
}

static ALWAYS_INLINE void fetch_later(const char *routine, void *fetch, const void *dest,
                                      struct amo amo, int pe)
{
    void *mapped = in_mapped_heap(dest, amo.size, pe);
    if (likely(mapped && (uintptr_t)dest % amo.size == 0))
        memcpy(fetch, &(uint64_t){fetch_mapped(mapped, amo)}, amo.size);
    else
        remote_atomic(routine, (void *)dest, amo, fetch, pe, DEFERRED);
}

/* ---- The three bodies of a routine ---- */

#define BITS(T, value) bits_of(&(T){value}, sizeof(T))
#define AMO(T, op, operand, compare) \
    ((struct amo){op, sizeof(T), BITS(T, operand), BITS(T, compare)})

#define UPDATE(amo) atomic_bytes(THIS_ROUTINE, dest, amo, NULL, pe, BLOCKING)
#define FETCH_LATER(target, amo) fetch_later(THIS_ROUTINE, fetch, target, amo, pe)
#define RETURN_FETCHED(T, target, amo)                                               \
    T old;                                                                           \
    memcpy(&old, &(uint64_t){fetch_now(THIS_ROUTINE, target, amo, pe)}, sizeof old); \
    return old

/* ---- The routines ---- */

/* Defines the blocking form and the non-blocking one. */
#define DEFINE_FETCHING(name, T, target, amo, ...)                                   \
    ROUTINE_WITH_CTX(T, name, (__VA_ARGS__, int pe), RETURN_FETCHED(T, target, amo)) \
    ROUTINE_WITH_CTX(void, name##_nbi, (T * fetch, __VA_ARGS__, int pe), FETCH_LATER(target, amo))

#define DEFINE_COMBINING(name, T, verb, amo, ...)                                    \
    ROUTINE_WITH_CTX(void, name##_atomic_##verb, (__VA_ARGS__, int pe), UPDATE(amo)) \
    DEFINE_FETCHING(name##_atomic_fetch_##verb, T, dest, amo, __VA_ARGS__)

#define DEFINE_EXTENDED(name, T, op)                                                            \
    ROUTINE_WITH_CTX(void, name##_atomic_set, (T * dest, T value, int pe),                      \
                     UPDATE(AMO(T, ATOMIC_WRITE, value, 0)))                                    \
    DEFINE_FETCHING(name##_atomic_fetch, T, source, AMO(T, ATOMIC_READ, 0, 0), const T *source) \
    DEFINE_FETCHING(name##_atomic_swap, T, dest, AMO(T, ATOMIC_WRITE, value, 0), T *dest, T value)

#define DEFINE_STANDARD(name, T, op)                                                        \
    DEFINE_COMBINING(name, T, inc, AMO(T, ATOMIC_SUM, 1, 0), T *dest)                       \
    DEFINE_COMBINING(name, T, add, AMO(T, ATOMIC_SUM, value, 0), T *dest, T value)          \
    DEFINE_FETCHING(name##_atomic_compare_swap, T, dest, AMO(T, ATOMIC_CSWAP, value, cond), \
                    T *dest, T cond, T value)

#define DEFINE_BITWISE(name, T, op)                                                 \
    DEFINE_COMBINING(name, T, and, AMO(T, ATOMIC_BAND, value, 0), T *dest, T value) \
    DEFINE_COMBINING(name, T, or, AMO(T, ATOMIC_BOR, value, 0), T * dest, T value)  \
    DEFINE_COMBINING(name, T, xor, AMO(T, ATOMIC_BXOR, value, 0), T *dest, T value)

EXTENDED_AMO_TYPES(DEFINE_EXTENDED, )
AMO_TYPES(DEFINE_STANDARD, )
BITWISE_AMO_TYPES(DEFINE_BITWISE, )

/* ---- Their deprecated names ---- */

#define DEFINE_OLD_UPDATE(name, amo, ...)    \
    ROUTINE(void, name, __VA_ARGS__, int pe) \
    {                                        \
        UPDATE(amo);                         \
    }

#define DEFINE_OLD_FETCHING(name, T, target, amo, ...) \
    ROUTINE(T, name, __VA_ARGS__, int pe)              \
    {                                                  \
        RETURN_FETCHED(T, target, amo);                \
    }

#define DEFINE_OLD_EXTENDED(name, T, op)                                                       \
    DEFINE_OLD_UPDATE(shmem_##name##_set, AMO(T, ATOMIC_WRITE, value, 0), T *dest, T value)    \
    DEFINE_OLD_FETCHING(shmem_##name##_fetch, T, source, AMO(T, ATOMIC_READ, 0, 0),            \
                        const T *source)                                                       \
    DEFINE_OLD_FETCHING(shmem_##name##_swap, T, dest, AMO(T, ATOMIC_WRITE, value, 0), T *dest, \
                        T value)

#define DEFINE_OLD_STANDARD(name, T, op)                                                           \
    DEFINE_OLD_UPDATE(shmem_##name##_inc, AMO(T, ATOMIC_SUM, 1, 0), T *dest)                       \
    DEFINE_OLD_UPDATE(shmem_##name##_add, AMO(T, ATOMIC_SUM, value, 0), T *dest, T value)          \
    DEFINE_OLD_FETCHING(shmem_##name##_finc, T, dest, AMO(T, ATOMIC_SUM, 1, 0), T *dest)           \
    DEFINE_OLD_FETCHING(shmem_##name##_fadd, T, dest, AMO(T, ATOMIC_SUM, value, 0), T *dest,       \
                        T value)                                                                   \
    DEFINE_OLD_FETCHING(shmem_##name##_cswap, T, dest, AMO(T, ATOMIC_CSWAP, value, cond), T *dest, \
                        T cond, T value)

OLD_EXTENDED_AMO_TYPES(DEFINE_OLD_EXTENDED, )
OLD_AMO_TYPES(DEFINE_OLD_STANDARD, )
DEFINE_OLD_FETCHING(shmem_swap, long, dest, AMO(long, ATOMIC_WRITE, value, 0), long *dest,
                    long value)
