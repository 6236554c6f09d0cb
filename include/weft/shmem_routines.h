/* Every routine. Include <shmem.h>, or <pshmem.h>, which reads this again for the profiling names.
 */
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Declares shmem_NAME, and shmem_ctx_NAME, which takes a context first. */
#define WEFT_WITH_CTX(result, name, ...)        \
    result WEFT_API(shmem_##name)(__VA_ARGS__); \
    result WEFT_API(shmem_ctx_##name)(shmem_ctx_t ctx, __VA_ARGS__);

/* ---- Set-up and queries ---- */

void WEFT_API(shmem_init)(void);
int WEFT_API(shmem_init_thread)(int requested, int *provided);
void WEFT_API(shmem_finalize)(void);
__attribute__((__noreturn__)) void WEFT_API(shmem_global_exit)(int status);
void WEFT_API(shmem_query_initialized)(int *initialized);
void WEFT_API(shmem_query_thread)(int *provided);
int WEFT_API(shmem_my_pe)(void);
int WEFT_API(shmem_n_pes)(void);
int WEFT_API(shmem_pe_accessible)(int pe);
int WEFT_API(shmem_addr_accessible)(const void *addr, int pe);
void *WEFT_API(shmem_ptr)(const void *dest, int pe);
void WEFT_API(shmem_info_get_version)(int *major, int *minor);
void WEFT_API(shmem_info_get_name)(char *name);
void WEFT_API(shmem_pcontrol)(int level, ...);

/* ---- The symmetric heap ---- */

void *WEFT_API(shmem_malloc)(size_t size);
void *WEFT_API(shmem_malloc_with_hints)(size_t size, long hints);
void *WEFT_API(shmem_calloc)(size_t count, size_t size);
void *WEFT_API(shmem_align)(size_t alignment, size_t size);
void *WEFT_API(shmem_realloc)(void *ptr, size_t size);
void WEFT_API(shmem_free)(void *ptr);

/* ---- Teams ---- */

int WEFT_API(shmem_team_my_pe)(shmem_team_t team);
int WEFT_API(shmem_team_n_pes)(shmem_team_t team);
int WEFT_API(shmem_team_get_config)(shmem_team_t team, long config_mask,
                                    shmem_team_config_t *config);
int WEFT_API(shmem_team_translate_pe)(shmem_team_t src_team, int src_pe, shmem_team_t dest_team);
int WEFT_API(shmem_team_split_strided)(shmem_team_t parent_team, int start, int stride, int size,
                                       const shmem_team_config_t *config, long config_mask,
                                       shmem_team_t *new_team);
int WEFT_API(shmem_team_split_2d)(shmem_team_t parent_team, int xrange,
                                  const shmem_team_config_t *xaxis_config, long xaxis_mask,
                                  shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config,
                                  long yaxis_mask, shmem_team_t *yaxis_team);
void WEFT_API(shmem_team_destroy)(shmem_team_t team);
void *WEFT_API(shmem_team_ptr)(shmem_team_t team, const void *dest, int pe);

/* ---- Contexts ---- */

int WEFT_API(shmem_ctx_create)(long options, shmem_ctx_t *ctx);
int WEFT_API(shmem_team_create_ctx)(shmem_team_t team, long options, shmem_ctx_t *ctx);
void WEFT_API(shmem_ctx_destroy)(shmem_ctx_t ctx);
int WEFT_API(shmem_ctx_get_team)(shmem_ctx_t ctx, shmem_team_t *team);
void WEFT_API(shmem_ctx_session_start)(shmem_ctx_t ctx, long options,
                                       const shmem_ctx_session_config_t *config, long config_mask);
void WEFT_API(shmem_ctx_session_stop)(shmem_ctx_t ctx);

/* ---- Put and get: shmem_long_put, shmem_put64, shmem_putmem and so on ---- */

#define WEFT_CONTIGUOUS(put, get, T)                                                               \
    WEFT_WITH_CTX(void, put, T *dest, const T *source, size_t nelems, int pe)                      \
    WEFT_WITH_CTX(void, get, T *dest, const T *source, size_t nelems, int pe)                      \
    WEFT_WITH_CTX(void, put##_nbi, T *dest, const T *source, size_t nelems, int pe)                \
    WEFT_WITH_CTX(void, get##_nbi, T *dest, const T *source, size_t nelems, int pe)                \
    WEFT_WITH_CTX(void, put##_signal, T *dest, const T *source, size_t nelems, uint64_t *sig_addr, \
                  uint64_t signal, int sig_op, int pe)                                             \
    WEFT_WITH_CTX(void, put##_signal_nbi, T *dest, const T *source, size_t nelems,                 \
                  uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)

#define WEFT_STRIDED(elements, blocks, T)                                                 \
    WEFT_WITH_CTX(void, elements, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, \
                  size_t nelems, int pe)                                                  \
    WEFT_WITH_CTX(void, blocks, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst,   \
                  size_t bsize, size_t nblocks, int pe)

#define WEFT_TYPED_RMA(name, T, op)                         \
    WEFT_WITH_CTX(void, name##_p, T *dest, T value, int pe) \
    WEFT_WITH_CTX(T, name##_g, const T *source, int pe)     \
    WEFT_CONTIGUOUS(name##_put, name##_get, T)              \
    WEFT_STRIDED(name##_iput, name##_ibput, T)              \
    WEFT_STRIDED(name##_iget, name##_ibget, T)

#define WEFT_SIZED_RMA(bits, op)                \
    WEFT_CONTIGUOUS(put##bits, get##bits, void) \
    WEFT_STRIDED(iput##bits, ibput##bits, void) \
    WEFT_STRIDED(iget##bits, ibget##bits, void)

WEFT_SHMEM_RMA_TYPES(WEFT_TYPED_RMA, )
WEFT_SHMEM_RMA_SIZES(WEFT_SIZED_RMA, )
WEFT_CONTIGUOUS(putmem, getmem, void)

/* ---- Atomics ---- */

#define WEFT_EXTENDED_AMO(name, T, op)                                              \
    WEFT_WITH_CTX(T, name##_atomic_fetch, const T *source, int pe)                  \
    WEFT_WITH_CTX(void, name##_atomic_fetch_nbi, T *fetch, const T *source, int pe) \
    WEFT_WITH_CTX(void, name##_atomic_set, T *dest, T value, int pe)                \
    WEFT_WITH_CTX(T, name##_atomic_swap, T *dest, T value, int pe)                  \
    WEFT_WITH_CTX(void, name##_atomic_swap_nbi, T *fetch, T *dest, T value, int pe)

#define WEFT_STANDARD_AMO(name, T, op)                                                      \
    WEFT_WITH_CTX(T, name##_atomic_compare_swap, T *dest, T cond, T value, int pe)          \
    WEFT_WITH_CTX(void, name##_atomic_compare_swap_nbi, T *fetch, T *dest, T cond, T value, \
                  int pe)                                                                   \
    WEFT_WITH_CTX(void, name##_atomic_inc, T *dest, int pe)                                 \
    WEFT_WITH_CTX(T, name##_atomic_fetch_inc, T *dest, int pe)                              \
    WEFT_WITH_CTX(void, name##_atomic_fetch_inc_nbi, T *fetch, T *dest, int pe)

#define WEFT_COMBINING_AMO(name, T, op)                                 \
    WEFT_WITH_CTX(void, name##_atomic##op, T *dest, T value, int pe)    \
    WEFT_WITH_CTX(T, name##_atomic_fetch##op, T *dest, T value, int pe) \
    WEFT_WITH_CTX(void, name##_atomic_fetch##op##_nbi, T *fetch, T *dest, T value, int pe)

WEFT_SHMEM_EXTENDED_AMO_TYPES(WEFT_EXTENDED_AMO, )
WEFT_SHMEM_AMO_TYPES(WEFT_STANDARD_AMO, )
WEFT_SHMEM_AMO_TYPES(WEFT_COMBINING_AMO, _add)
WEFT_SHMEM_BITWISE_AMO_TYPES(WEFT_COMBINING_AMO, _and)
WEFT_SHMEM_BITWISE_AMO_TYPES(WEFT_COMBINING_AMO, _or)
WEFT_SHMEM_BITWISE_AMO_TYPES(WEFT_COMBINING_AMO, _xor)

/* ---- Signals ---- */

WEFT_WITH_CTX(void, signal_add, uint64_t *sig_addr, uint64_t signal, int pe)
WEFT_WITH_CTX(void, signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
uint64_t WEFT_API(shmem_signal_fetch)(const uint64_t *sig_addr);
uint64_t WEFT_API(shmem_signal_wait_until)(uint64_t *sig_addr, int cmp, uint64_t cmp_value);

/* ---- Waiting and testing ---- */

#define WEFT_WATCH_ONE(name, T, op)                                           \
    void WEFT_API(shmem_##name##_wait_until)(T * ivar, int cmp, T cmp_value); \
    int WEFT_API(shmem_##name##_test)(T * ivar, int cmp, T cmp_value);

#define WEFT_WATCH_SET(wait, test, form, T, against)                                               \
    void WEFT_API(wait##_all##form)(T * ivars, size_t nelems, const int *status, int cmp,          \
                                    against);                                                      \
    size_t WEFT_API(wait##_any##form)(T * ivars, size_t nelems, const int *status, int cmp,        \
                                      against);                                                    \
    size_t WEFT_API(wait##_some##form)(T * ivars, size_t nelems, size_t * indices,                 \
                                       const int *status, int cmp, against);                       \
    int WEFT_API(test##_all##form)(T * ivars, size_t nelems, const int *status, int cmp, against); \
    size_t WEFT_API(test##_any##form)(T * ivars, size_t nelems, const int *status, int cmp,        \
                                      against);                                                    \
    size_t WEFT_API(test##_some##form)(T * ivars, size_t nelems, size_t * indices,                 \
                                       const int *status, int cmp, against);

#define WEFT_WATCH_MANY(name, T, op)                                                 \
    WEFT_WATCH_SET(shmem_##name##_wait_until, shmem_##name##_test, , T, T cmp_value) \
    WEFT_WATCH_SET(shmem_##name##_wait_until, shmem_##name##_test, _vector, T, const T *cmp_values)

WEFT_SHMEM_WAIT_TYPES(WEFT_WATCH_ONE, )
WEFT_SHMEM_WAIT_TYPES(WEFT_WATCH_MANY, )

/* ---- Ordering and locks ---- */

void WEFT_API(shmem_fence)(void);
void WEFT_API(shmem_ctx_fence)(shmem_ctx_t ctx);
void WEFT_API(shmem_quiet)(void);
void WEFT_API(shmem_ctx_quiet)(shmem_ctx_t ctx);
WEFT_WITH_CTX(void, pe_quiet, const int *target_pes, size_t npes)

void WEFT_API(shmem_set_lock)(long *lock);
int WEFT_API(shmem_test_lock)(long *lock);
void WEFT_API(shmem_clear_lock)(long *lock);

/* ---- Collectives ---- */

void WEFT_API(shmem_barrier_all)(void);
void WEFT_API(shmem_sync_all)(void);
int WEFT_API(shmem_team_sync)(shmem_team_t team);

#define WEFT_MOVING(prefix, suffix, T)                                                     \
    int WEFT_API(prefix##_broadcast##suffix)(shmem_team_t team, T * dest, const T *source, \
                                             size_t nelems, int PE_root);                  \
    int WEFT_API(prefix##_collect##suffix)(shmem_team_t team, T * dest, const T *source,   \
                                           size_t nelems);                                 \
    int WEFT_API(prefix##_fcollect##suffix)(shmem_team_t team, T * dest, const T *source,  \
                                            size_t nelems);                                \
    int WEFT_API(prefix##_alltoall##suffix)(shmem_team_t team, T * dest, const T *source,  \
                                            size_t nelems);                                \
    int WEFT_API(prefix##_alltoalls##suffix)(shmem_team_t team, T * dest, const T *source, \
                                             ptrdiff_t dst, ptrdiff_t sst, size_t nelems);

#define WEFT_TYPED_MOVING(name, T, op) WEFT_MOVING(shmem_##name, , T)

WEFT_SHMEM_RMA_TYPES(WEFT_TYPED_MOVING, )
WEFT_MOVING(shmem, mem, void)

#define WEFT_REDUCTION(name, T, op) \
    int WEFT_API(shmem_##name##op)(shmem_team_t team, T * dest, const T *source, size_t nreduce);

#define WEFT_SCAN(name, T, op) \
    int WEFT_API(shmem_##name##op)(shmem_team_t team, T * dest, const T *source, size_t nelems);

WEFT_SHMEM_BITWISE_REDUCE_TYPES(WEFT_REDUCTION, _and_reduce)
WEFT_SHMEM_BITWISE_REDUCE_TYPES(WEFT_REDUCTION, _or_reduce)
WEFT_SHMEM_BITWISE_REDUCE_TYPES(WEFT_REDUCTION, _xor_reduce)
WEFT_SHMEM_RMA_TYPES(WEFT_REDUCTION, _max_reduce)
WEFT_SHMEM_RMA_TYPES(WEFT_REDUCTION, _min_reduce)
WEFT_SHMEM_ARITHMETIC_TYPES(WEFT_REDUCTION, _sum_reduce)
WEFT_SHMEM_ARITHMETIC_TYPES(WEFT_REDUCTION, _prod_reduce)
WEFT_SHMEM_ARITHMETIC_TYPES(WEFT_SCAN, _sum_inscan)
WEFT_SHMEM_ARITHMETIC_TYPES(WEFT_SCAN, _sum_exscan)

/* ---- Deprecated: collectives over an active set ---- */

void WEFT_API(shmem_barrier)(int PE_start, int logPE_stride, int PE_size, long *pSync);
void WEFT_API(shmem_sync)(int PE_start, int logPE_stride, int PE_size, long *pSync);

#define WEFT_OLD_MOVING(bits, op)                                                                  \
    void WEFT_API(shmem_broadcast##bits)(void *dest, const void *source, size_t nelems,            \
                                         int PE_root, int PE_start, int logPE_stride, int PE_size, \
                                         long *pSync);                                             \
    void WEFT_API(shmem_collect##bits)(void *dest, const void *source, size_t nelems,              \
                                       int PE_start, int logPE_stride, int PE_size, long *pSync);  \
    void WEFT_API(shmem_fcollect##bits)(void *dest, const void *source, size_t nelems,             \
                                        int PE_start, int logPE_stride, int PE_size, long *pSync); \
    void WEFT_API(shmem_alltoall##bits)(void *dest, const void *source, size_t nelems,             \
                                        int PE_start, int logPE_stride, int PE_size, long *pSync); \
    void WEFT_API(shmem_alltoalls##bits)(void *dest, const void *source, ptrdiff_t dst,            \
                                         ptrdiff_t sst, size_t nelems, int PE_start,               \
                                         int logPE_stride, int PE_size, long *pSync);

#define WEFT_OLD_REDUCTION(name, T, op)                                                   \
    void WEFT_API(shmem_##name##op)(T * dest, const T *source, int nreduce, int PE_start, \
                                    int logPE_stride, int PE_size, T *pWrk, long *pSync);

WEFT_SHMEM_ACTIVE_SET_SIZES(WEFT_OLD_MOVING, )
WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_OLD_REDUCTION, _and_to_all)
WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_OLD_REDUCTION, _or_to_all)
WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_OLD_REDUCTION, _xor_to_all)
WEFT_SHMEM_OLD_ORDERED_TYPES(WEFT_OLD_REDUCTION, _max_to_all)
WEFT_SHMEM_OLD_ORDERED_TYPES(WEFT_OLD_REDUCTION, _min_to_all)
WEFT_SHMEM_OLD_ARITHMETIC_TYPES(WEFT_OLD_REDUCTION, _sum_to_all)
WEFT_SHMEM_OLD_ARITHMETIC_TYPES(WEFT_OLD_REDUCTION, _prod_to_all)

/* ---- Deprecated: older names ---- */

void WEFT_API(start_pes)(int npes);
int WEFT_API(_my_pe)(void);
int WEFT_API(_num_pes)(void);
void *WEFT_API(shmalloc)(size_t size);
void *WEFT_API(shmemalign)(size_t alignment, size_t size);
void *WEFT_API(shrealloc)(void *ptr, size_t size);
void WEFT_API(shfree)(void *ptr);
void WEFT_API(shmem_wait)(long *ivar, long cmp_value);
void WEFT_API(shmem_wait_until)(long *ivar, int cmp, long cmp_value);
long WEFT_API(shmem_swap)(long *dest, long value, int pe);

#define WEFT_OLD_WAIT(name, T, op) void WEFT_API(shmem_##name##_wait)(T * ivar, T cmp_value);

#define WEFT_OLD_EXTENDED_AMO(name, T, op)                        \
    T WEFT_API(shmem_##name##_fetch)(const T *source, int pe);    \
    void WEFT_API(shmem_##name##_set)(T * dest, T value, int pe); \
    T WEFT_API(shmem_##name##_swap)(T * dest, T value, int pe);

#define WEFT_OLD_AMO(name, T, op)                                        \
    T WEFT_API(shmem_##name##_cswap)(T * dest, T cond, T value, int pe); \
    void WEFT_API(shmem_##name##_inc)(T * dest, int pe);                 \
    T WEFT_API(shmem_##name##_finc)(T * dest, int pe);                   \
    void WEFT_API(shmem_##name##_add)(T * dest, T value, int pe);        \
    T WEFT_API(shmem_##name##_fadd)(T * dest, T value, int pe);

WEFT_SHMEM_OLD_INTEGER_TYPES(WEFT_OLD_WAIT, )
WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES(WEFT_OLD_EXTENDED_AMO, )
WEFT_SHMEM_OLD_AMO_TYPES(WEFT_OLD_AMO, )

/* Removed in 1.5. They do nothing, since caches are coherent. */
void WEFT_API(shmem_clear_cache_inv)(void);
void WEFT_API(shmem_set_cache_inv)(void);
void WEFT_API(shmem_udcflush)(void);
void WEFT_API(shmem_clear_cache_line_inv)(void *dest);
void WEFT_API(shmem_set_cache_line_inv)(void *dest);
void WEFT_API(shmem_udcflush_line)(void *dest);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
