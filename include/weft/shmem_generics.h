/* The type-generic forms of C11. Include <shmem.h>. */
#if !defined(__cplusplus) && defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

#define WEFT_FIRST(first, ...) (first)
#define WEFT_SECOND(first, second, ...) (second)
#define WEFT_CASE(name, T, op) , T : shmem_##name##op
#define WEFT_CTX_CASE(name, T, op) , T : shmem_ctx_##name##op

/* An error that points here means that the routine does not take a pointer to that type. */
#define WEFT_SELECT(TYPES, CASE, op, pointer) _Generic(*pointer TYPES(CASE, op))

#define WEFT_IF_CTX(with, without, ...) \
    _Generic(WEFT_FIRST(__VA_ARGS__), shmem_ctx_t : with, default : without)
#define WEFT_AFTER_CTX(...) \
    WEFT_IF_CTX(WEFT_SECOND(__VA_ARGS__, 0), WEFT_FIRST(__VA_ARGS__), __VA_ARGS__)

/* Each selects by the first pointer: after nothing, after a team, or after an optional context. */
#define WEFT_CALL(types, op, ...) \
    WEFT_SELECT(WEFT_SHMEM_##types##_TYPES, WEFT_CASE, op, WEFT_FIRST(__VA_ARGS__))(__VA_ARGS__)
#define WEFT_TEAM_CALL(types, op, ...) \
    WEFT_SELECT(WEFT_SHMEM_##types##_TYPES, WEFT_CASE, op, WEFT_SECOND(__VA_ARGS__))(__VA_ARGS__)
#define WEFT_CTX_CALL(types, op, ...)                                                            \
    WEFT_IF_CTX(                                                                                 \
        WEFT_SELECT(WEFT_SHMEM_##types##_TYPES, WEFT_CTX_CASE, op, WEFT_AFTER_CTX(__VA_ARGS__)), \
        WEFT_SELECT(WEFT_SHMEM_##types##_TYPES, WEFT_CASE, op, WEFT_AFTER_CTX(__VA_ARGS__)),     \
        __VA_ARGS__)                                                                             \
    (__VA_ARGS__)

/* With a team, or with the four arguments of an active set. */
#define WEFT_FIFTH(first, second, third, fourth, fifth, ...) fifth
#define shmem_sync(...) WEFT_FIFTH(__VA_ARGS__, shmem_sync, , , shmem_team_sync, )(__VA_ARGS__)

/* ---- Put and get ---- */

#define shmem_p(...) WEFT_CTX_CALL(DISTINCT_RMA, _p, __VA_ARGS__)
#define shmem_g(...) WEFT_CTX_CALL(DISTINCT_RMA, _g, __VA_ARGS__)
#define shmem_put(...) WEFT_CTX_CALL(DISTINCT_RMA, _put, __VA_ARGS__)
#define shmem_get(...) WEFT_CTX_CALL(DISTINCT_RMA, _get, __VA_ARGS__)
#define shmem_put_nbi(...) WEFT_CTX_CALL(DISTINCT_RMA, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) WEFT_CTX_CALL(DISTINCT_RMA, _get_nbi, __VA_ARGS__)
#define shmem_iput(...) WEFT_CTX_CALL(DISTINCT_RMA, _iput, __VA_ARGS__)
#define shmem_iget(...) WEFT_CTX_CALL(DISTINCT_RMA, _iget, __VA_ARGS__)
#define shmem_ibput(...) WEFT_CTX_CALL(DISTINCT_RMA, _ibput, __VA_ARGS__)
#define shmem_ibget(...) WEFT_CTX_CALL(DISTINCT_RMA, _ibget, __VA_ARGS__)
#define shmem_put_signal(...) WEFT_CTX_CALL(DISTINCT_RMA, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) WEFT_CTX_CALL(DISTINCT_RMA, _put_signal_nbi, __VA_ARGS__)

/* ---- Atomics ---- */

#define shmem_atomic_fetch(...) WEFT_CTX_CALL(DISTINCT_EXTENDED_AMO, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_EXTENDED_AMO, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) WEFT_CTX_CALL(DISTINCT_EXTENDED_AMO, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) WEFT_CTX_CALL(DISTINCT_EXTENDED_AMO, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_EXTENDED_AMO, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) \
    WEFT_CTX_CALL(DISTINCT_AMO, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_AMO, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) WEFT_CTX_CALL(DISTINCT_AMO, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) WEFT_CTX_CALL(DISTINCT_AMO, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_AMO, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) WEFT_CTX_CALL(DISTINCT_AMO, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) WEFT_CTX_CALL(DISTINCT_AMO, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_AMO, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) \
    WEFT_CTX_CALL(DISTINCT_BITWISE_AMO, _atomic_fetch_xor_nbi, __VA_ARGS__)

/* ---- Signals ---- */

#define shmem_signal_add(...) \
    WEFT_IF_CTX(shmem_ctx_signal_add, shmem_signal_add, __VA_ARGS__)(__VA_ARGS__)
#define shmem_signal_set(...) \
    WEFT_IF_CTX(shmem_ctx_signal_set, shmem_signal_set, __VA_ARGS__)(__VA_ARGS__)

/* ---- Waiting and testing ---- */

#define shmem_wait_until(...) WEFT_CALL(DISTINCT_WAIT, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) WEFT_CALL(DISTINCT_WAIT, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_any(...) WEFT_CALL(DISTINCT_WAIT, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_some(...) WEFT_CALL(DISTINCT_WAIT, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) \
    WEFT_CALL(DISTINCT_WAIT, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) \
    WEFT_CALL(DISTINCT_WAIT, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) \
    WEFT_CALL(DISTINCT_WAIT, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) WEFT_CALL(DISTINCT_WAIT, _test, __VA_ARGS__)
#define shmem_test_all(...) WEFT_CALL(DISTINCT_WAIT, _test_all, __VA_ARGS__)
#define shmem_test_any(...) WEFT_CALL(DISTINCT_WAIT, _test_any, __VA_ARGS__)
#define shmem_test_some(...) WEFT_CALL(DISTINCT_WAIT, _test_some, __VA_ARGS__)
#define shmem_test_all_vector(...) WEFT_CALL(DISTINCT_WAIT, _test_all_vector, __VA_ARGS__)
#define shmem_test_any_vector(...) WEFT_CALL(DISTINCT_WAIT, _test_any_vector, __VA_ARGS__)
#define shmem_test_some_vector(...) WEFT_CALL(DISTINCT_WAIT, _test_some_vector, __VA_ARGS__)

/* ---- Collectives ---- */

#define shmem_broadcast(...) WEFT_TEAM_CALL(DISTINCT_RMA, _broadcast, __VA_ARGS__)
#define shmem_collect(...) WEFT_TEAM_CALL(DISTINCT_RMA, _collect, __VA_ARGS__)
#define shmem_fcollect(...) WEFT_TEAM_CALL(DISTINCT_RMA, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) WEFT_TEAM_CALL(DISTINCT_RMA, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) WEFT_TEAM_CALL(DISTINCT_RMA, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) WEFT_TEAM_CALL(DISTINCT_RMA, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) WEFT_TEAM_CALL(DISTINCT_RMA, _min_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) WEFT_TEAM_CALL(DISTINCT_BITWISE_REDUCE, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) WEFT_TEAM_CALL(DISTINCT_BITWISE_REDUCE, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) WEFT_TEAM_CALL(DISTINCT_BITWISE_REDUCE, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) WEFT_TEAM_CALL(DISTINCT_ARITHMETIC, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) WEFT_TEAM_CALL(DISTINCT_ARITHMETIC, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) WEFT_TEAM_CALL(DISTINCT_ARITHMETIC, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) WEFT_TEAM_CALL(DISTINCT_ARITHMETIC, _sum_exscan, __VA_ARGS__)

/* ---- Deprecated ---- */

#define shmem_fetch(...) WEFT_CALL(OLD_EXTENDED_AMO, _fetch, __VA_ARGS__)
#define shmem_set(...) WEFT_CALL(OLD_EXTENDED_AMO, _set, __VA_ARGS__)
#define shmem_swap(...) WEFT_CALL(OLD_EXTENDED_AMO, _swap, __VA_ARGS__)
#define shmem_cswap(...) WEFT_CALL(OLD_AMO, _cswap, __VA_ARGS__)
#define shmem_inc(...) WEFT_CALL(OLD_AMO, _inc, __VA_ARGS__)
#define shmem_finc(...) WEFT_CALL(OLD_AMO, _finc, __VA_ARGS__)
#define shmem_add(...) WEFT_CALL(OLD_AMO, _add, __VA_ARGS__)
#define shmem_fadd(...) WEFT_CALL(OLD_AMO, _fadd, __VA_ARGS__)

#endif
