/* Access to symmetric memory, as bytes. `pe` is a number in the world team.
 *
 * A neighbour's heap is mapped here, so the inline part is a plain instruction. All else goes
 * through the engine, in remote.c, which also names any mistake, after the call's `routine`. */
#pragma once

#include "base/barrier.h"
#include "base/copy.h"
#include "proto/atomics.h"
#include "shmem/job.h"

/* One element of 4 or 8 bytes, in the low part of each word. Floating-point values pass as bits. */
struct amo {
    enum atomic_op op; /* READ, WRITE, SUM, BAND, BOR, BXOR or CSWAP */
    size_t size;
    uint64_t operand, compare;
};

enum completion {
    BLOCKING, /* a source is free, or a result is in place, on return */
    DEFERRED, /* that happens by the next quiet */
};

void remote_put(const char *routine, void *dest, const void *source, size_t size, int pe,
                enum completion completion);
void remote_get(const char *routine, void *dest, const void *source, size_t size, int pe,
                enum completion completion);
void remote_atomic(const char *routine, void *dest, struct amo amo, void *old_value, int pe,
                   enum completion completion);

/* The signal follows the data. `signal` is a WRITE or a SUM of 8 bytes. */
void put_with_signal(const char *routine, void *dest, const void *source, size_t size,
                     uint64_t *signal_address, struct amo signal, int pe,
                     enum completion completion);

/* The same for collectives, whose receiver always waits for the signal: blocking, with a size that
 * may be 0, and leaving no work for the next quiet. */
void notify(void *dest, const void *source, size_t size, uint64_t *signal_address,
            struct amo signal, int pe);

void fence(const char *routine);
void quiet(const char *routine);
void quiet_pes(const char *routine, const int *pes, size_t count);

/* The body of every wait loop: serves other PEs, and yields if crowded. `spins` starts at 0. */
void wait_a_little(unsigned *spins);

/* For routines that test without waiting, and may be called in a loop. */
void make_progress(void);

/* Null unless loads and stores here reach that address on that PE. Neither ends the job. */
void *symmetric_pointer(const void *address, int pe);
bool is_symmetric(const void *address, size_t size);

/* Ends the job unless it is. */
void require_symmetric(const char *routine, const char *argument, const void *address, size_t size);

static ALWAYS_INLINE void *in_mapped_heap(const void *address, size_t size, int pe)
{
    size_t offset = (uintptr_t)address - (uintptr_t)job.heap;
    if (unlikely((unsigned)pe >= (unsigned)job.count || offset >= job.heap_size ||
                 size > job.heap_size - offset || !job.heaps[pe]))
        return NULL;
    char *mapped = job.heaps[pe] + offset;
    if (!mapped)
        __builtin_unreachable(); /* spares the caller a second test */
    return mapped;
}

static ALWAYS_INLINE void copy_elements(void *to, const void *from, size_t size)
{
    if (__builtin_constant_p(size))
        memcpy(to, from, size);
    else
        memmove(to, from, size);
    barrier_light(); /* another process may be watching: the compiler must not defer the store */
}

static ALWAYS_INLINE void put_bytes(const char *routine, void *dest, const void *source,
                                    size_t size, int pe, enum completion completion)
{
    void *mapped = in_mapped_heap(dest, size, pe);
    if (unlikely(!mapped))
        remote_put(routine, dest, source, size, pe, completion);
    else if (!copy_word(mapped, source, size))
        copy_elements(mapped, source, size);
}

static ALWAYS_INLINE void get_bytes(const char *routine, void *dest, const void *source,
                                    size_t size, int pe, enum completion completion)
{
    const void *mapped = in_mapped_heap(source, size, pe);
    if (likely(mapped))
        copy_elements(dest, mapped, size);
    else
        remote_get(routine, dest, source, size, pe, completion);
}

#define APPLY_AMO(word)                                                                           \
    switch (amo.op) {                                                                             \
    case ATOMIC_READ:                                                                             \
        return __atomic_load_n((word *)target, __ATOMIC_ACQUIRE);                                 \
    case ATOMIC_WRITE:                                                                            \
        return __atomic_exchange_n((word *)target, (word)amo.operand, __ATOMIC_ACQ_REL);          \
    case ATOMIC_SUM:                                                                              \
        return __atomic_fetch_add((word *)target, (word)amo.operand, __ATOMIC_ACQ_REL);           \
    case ATOMIC_BAND:                                                                             \
        return __atomic_fetch_and((word *)target, (word)amo.operand, __ATOMIC_ACQ_REL);           \
    case ATOMIC_BOR:                                                                              \
        return __atomic_fetch_or((word *)target, (word)amo.operand, __ATOMIC_ACQ_REL);            \
    case ATOMIC_BXOR:                                                                             \
        return __atomic_fetch_xor((word *)target, (word)amo.operand, __ATOMIC_ACQ_REL);           \
    default:                                                                                      \
        return __sync_val_compare_and_swap((word *)target, (word)amo.compare, (word)amo.operand); \
    }

static ALWAYS_INLINE uint64_t apply_amo(void *target, struct amo amo)
{
    if (amo.size == sizeof(uint64_t))
        APPLY_AMO(uint64_t)
    APPLY_AMO(uint32_t)
}

/* `old_value` is null for an atomic that fetches nothing. */
static ALWAYS_INLINE void atomic_bytes(const char *routine, void *dest, struct amo amo,
                                       void *old_value, int pe, enum completion completion)
{
    void *mapped = in_mapped_heap(dest, amo.size, pe);
    if (unlikely(!mapped || (uintptr_t)dest % amo.size != 0)) {
        /* A copy, or the compiler would store `amo` on the mapped path too. */
        struct amo copy = {amo.op, amo.size, amo.operand, amo.compare};
        remote_atomic(routine, dest, copy, old_value, pe, completion);
    } else if (old_value) {
        uint64_t old = apply_amo(mapped, amo);
        memcpy(old_value, &old, amo.size);
    } else if (amo.op == ATOMIC_WRITE && amo.size == sizeof(uint64_t)) {
        __atomic_store_n((uint64_t *)mapped, amo.operand, __ATOMIC_RELEASE);
    } else {
        apply_amo(mapped, amo);
    }
}
