/* The type-generic forms, as overloads for C++11 and later. Include <shmem.h>. */
#if defined(__cplusplus) && __cplusplus >= 201103L
extern "C++" {

/* Spells out the parameters as far as the pointer that selects the routine, or one that may be
 * NULL, and leaves the others to the routine's own prototype. */
#define WEFT_OVERLOAD(generic, routine, parameters, ...)         \
    template <class... Rest>                                     \
    inline auto generic(WEFT_UNBRACKET parameters, Rest... rest) \
        ->decltype(routine(__VA_ARGS__, rest...))                \
    {                                                            \
        return routine(__VA_ARGS__, rest...);                    \
    }
#define WEFT_UNBRACKET(...) __VA_ARGS__

#define WEFT_PLAIN(name, T, op) WEFT_OVERLOAD(shmem##op, shmem_##name##op, (T * first), first)
#define WEFT_CONST(name, T, op) WEFT_OVERLOAD(shmem##op, shmem_##name##op, (const T *first), first)
#define WEFT_TEAM(name, T, op) \
    WEFT_OVERLOAD(shmem##op, shmem_##name##op, (shmem_team_t team, T * dest), team, dest)
#define WEFT_CTX(name, T, op)                                      \
    WEFT_OVERLOAD(shmem##op, shmem_##name##op, (T * first), first) \
    WEFT_OVERLOAD(shmem##op, shmem_ctx_##name##op, (shmem_ctx_t ctx, T * first), ctx, first)
#define WEFT_CTX_CONST(name, T, op)                                     \
    WEFT_OVERLOAD(shmem##op, shmem_##name##op, (const T *first), first) \
    WEFT_OVERLOAD(shmem##op, shmem_ctx_##name##op, (shmem_ctx_t ctx, const T *first), ctx, first)
#define WEFT_MASKED(name, T, op)                                                              \
    WEFT_OVERLOAD(shmem##op, shmem_##name##op, (T * ivars, size_t nelems, const int *status), \
                  ivars, nelems, status)
#define WEFT_INDEXED(name, T, op)                                                                 \
    WEFT_OVERLOAD(shmem##op, shmem_##name##op,                                                    \
                  (T * ivars, size_t nelems, size_t * indices, const int *status), ivars, nelems, \
                  indices, status)

inline int shmem_sync(shmem_team_t team)
{
    return shmem_team_sync(team);
}

/* ---- Put and get ---- */

WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _p)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX_CONST, _g)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _put)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _get)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _put_nbi)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _get_nbi)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _iput)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _iget)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _ibput)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _ibget)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _put_signal)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_CTX, _put_signal_nbi)

/* ---- Atomics ---- */

WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(WEFT_CTX_CONST, _atomic_fetch)
WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(WEFT_CTX, _atomic_fetch_nbi)
WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(WEFT_CTX, _atomic_set)
WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(WEFT_CTX, _atomic_swap)
WEFT_SHMEM_DISTINCT_EXTENDED_AMO_TYPES(WEFT_CTX, _atomic_swap_nbi)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_compare_swap)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_compare_swap_nbi)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_inc)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_fetch_inc)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_fetch_inc_nbi)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_add)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_fetch_add)
WEFT_SHMEM_DISTINCT_AMO_TYPES(WEFT_CTX, _atomic_fetch_add_nbi)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_and)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_and)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_and_nbi)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_or)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_or)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_or_nbi)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_xor)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_xor)
WEFT_SHMEM_DISTINCT_BITWISE_AMO_TYPES(WEFT_CTX, _atomic_fetch_xor_nbi)

/* ---- Signals ---- */

WEFT_OVERLOAD(shmem_signal_add, shmem_ctx_signal_add, (shmem_ctx_t ctx), ctx)
WEFT_OVERLOAD(shmem_signal_set, shmem_ctx_signal_set, (shmem_ctx_t ctx), ctx)

/* ---- Waiting and testing ---- */

WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_PLAIN, _wait_until)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _wait_until_all)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _wait_until_any)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_INDEXED, _wait_until_some)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _wait_until_all_vector)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _wait_until_any_vector)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_INDEXED, _wait_until_some_vector)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_PLAIN, _test)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _test_all)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _test_any)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_INDEXED, _test_some)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _test_all_vector)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_MASKED, _test_any_vector)
WEFT_SHMEM_DISTINCT_WAIT_TYPES(WEFT_INDEXED, _test_some_vector)

/* ---- Collectives ---- */

WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _broadcast)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _collect)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _fcollect)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _alltoall)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _alltoalls)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _max_reduce)
WEFT_SHMEM_DISTINCT_RMA_TYPES(WEFT_TEAM, _min_reduce)
WEFT_SHMEM_DISTINCT_BITWISE_REDUCE_TYPES(WEFT_TEAM, _and_reduce)
WEFT_SHMEM_DISTINCT_BITWISE_REDUCE_TYPES(WEFT_TEAM, _or_reduce)
WEFT_SHMEM_DISTINCT_BITWISE_REDUCE_TYPES(WEFT_TEAM, _xor_reduce)
WEFT_SHMEM_DISTINCT_ARITHMETIC_TYPES(WEFT_TEAM, _sum_reduce)
WEFT_SHMEM_DISTINCT_ARITHMETIC_TYPES(WEFT_TEAM, _prod_reduce)
WEFT_SHMEM_DISTINCT_ARITHMETIC_TYPES(WEFT_TEAM, _sum_inscan)
WEFT_SHMEM_DISTINCT_ARITHMETIC_TYPES(WEFT_TEAM, _sum_exscan)

/* ---- Deprecated ---- */

WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES(WEFT_CONST, _fetch)
WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES(WEFT_PLAIN, _set)
WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES(WEFT_PLAIN, _swap)
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_PLAIN, _cswap)
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_PLAIN, _inc)
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_PLAIN, _finc)
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_PLAIN, _add)
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_PLAIN, _fadd)
}
#endif
