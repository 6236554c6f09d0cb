/* Put and get of contiguous data, and signals. */
#include "shmem/api/arguments.h"
#include "shmem/context.h"
#include "shmem/memory.h"
#include "shmem/types.h"

static struct amo signal_update(const char *routine, int sig_op, uint64_t signal)
{
    if (unlikely(sig_op != SHMEM_SIGNAL_SET && sig_op != SHMEM_SIGNAL_ADD))
        fatal(routine, "sig_op (%d) is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", sig_op);
    return (struct amo){.op = sig_op == SHMEM_SIGNAL_SET ? ATOMIC_WRITE : ATOMIC_SUM,
                        .size = sizeof signal,
                        .operand = signal};
}

/* Only the remote branch takes a value's address, so the mapped one keeps it in a register. */
#define DEFINE_ELEMENTAL(name, T)                                                 \
    ROUTINE_WITH_CTX(void, name##_p, (T * dest, T value, int pe), {               \
        void *mapped = in_mapped_heap(dest, sizeof(T), pe);                       \
        if (likely(mapped))                                                       \
            copy_elements(mapped, &value, sizeof(T));                             \
        else                                                                      \
            remote_put(THIS_ROUTINE, dest, &(T){value}, sizeof(T), pe, BLOCKING); \
    })                                                                            \
    ROUTINE_WITH_CTX(T, name##_g, (const T *source, int pe), {                    \
        const volatile T *mapped = in_mapped_heap(source, sizeof(T), pe);         \
        if (likely(mapped))                                                       \
            return *mapped;                                                       \
        T value;                                                                  \
        remote_get(THIS_ROUTINE, &value, source, sizeof(T), pe, BLOCKING);        \
        return value;                                                             \
    })

#define DEFINE_COPY(name, copy, T, size, completion)                                   \
    ROUTINE_WITH_CTX(void, name, (T * dest, const T *source, size_t nelems, int pe), { \
        size_t bytes = size_in_bytes(THIS_ROUTINE, "nelems", nelems, size);            \
        copy(THIS_ROUTINE, dest, source, bytes, pe, completion);                       \
    })

#define DEFINE_PUT_SIGNAL(name, T, size, completion)                                              \
    ROUTINE_WITH_CTX(void, name,                                                                  \
                     (T * dest, const T *source, size_t nelems, uint64_t *sig_addr,               \
                      uint64_t signal, int sig_op, int pe),                                       \
                     {                                                                            \
                         size_t bytes = size_in_bytes(THIS_ROUTINE, "nelems", nelems, size);      \
                         struct amo update = signal_update(THIS_ROUTINE, sig_op, signal);         \
                         put_with_signal(THIS_ROUTINE, dest, source, bytes, sig_addr, update, pe, \
                                         completion);                                             \
                     })

#define DEFINE_CONTIGUOUS(put, get, T, size)             \
    DEFINE_COPY(put, put_bytes, T, size, BLOCKING)       \
    DEFINE_COPY(get, get_bytes, T, size, BLOCKING)       \
    DEFINE_COPY(put##_nbi, put_bytes, T, size, DEFERRED) \
    DEFINE_COPY(get##_nbi, get_bytes, T, size, DEFERRED) \
    DEFINE_PUT_SIGNAL(put##_signal, T, size, BLOCKING)   \
    DEFINE_PUT_SIGNAL(put##_signal_nbi, T, size, DEFERRED)

#define DEFINE_TYPED(name, T, op) \
    DEFINE_ELEMENTAL(name, T)     \
    DEFINE_CONTIGUOUS(name##_put, name##_get, T, sizeof(T))

#define DEFINE_SIZED(bits, op) DEFINE_CONTIGUOUS(put##bits, get##bits, void, (bits) / 8)

#define DEFINE_SIGNAL(name, sig_op)                                                   \
    ROUTINE_WITH_CTX(void, name, (uint64_t * sig_addr, uint64_t signal, int pe), {    \
        struct amo update = signal_update(THIS_ROUTINE, sig_op, signal);              \
        put_with_signal(THIS_ROUTINE, NULL, NULL, 0, sig_addr, update, pe, BLOCKING); \
    })

RMA_TYPES(DEFINE_TYPED, )
RMA_SIZES(DEFINE_SIZED, )
DEFINE_CONTIGUOUS(putmem, getmem, void, 1)
DEFINE_SIGNAL(signal_set, SHMEM_SIGNAL_SET)
DEFINE_SIGNAL(signal_add, SHMEM_SIGNAL_ADD)
