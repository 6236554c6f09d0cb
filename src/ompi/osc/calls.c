/* The calls that move data. Each is checked here, before anything is touched. */
#include "ompi/osc/access.h"

#include "ompi/osc/transfer.h"

#include <ompi/request/request.h>

/* Of a target whose base is an offset into a window of that size. */
static ALWAYS_INLINE bool is_inside(struct typed_data data, uint64_t size)
{
    const opal_datatype_t *type = &data.type->super;
    __int128_t base = (intptr_t)data.base;
    __int128_t last = (__int128_t)(int64_t)(data.count - 1) * (type->ub - type->lb);
    return base + type->true_lb + (last < 0 ? last : 0) >= 0 &&
           base + type->true_ub + (last > 0 ? last : 0) <= size;
}

/* The data that moves must fit wherever it goes. */
static ALWAYS_INLINE int measure(struct access *access)
{
    size_t room = size_of(access->target);
    access->size = access->origin.type ? size_of(access->origin) : room;
    if (access->result.type)
        room = min_u64(room, size_of(access->result));
    if (unlikely(access->size > room))
        return MPI_ERR_TRUNCATE;
    bool splits_element = access->kind == ACCUMULATE && access->size != room &&
                          access->size % atomic_type_size(access->type) != 0;
    return unlikely(splits_element) ? MPI_ERR_TYPE : MPI_SUCCESS;
}

static ALWAYS_INLINE int locate(const struct target *target, ptrdiff_t displacement,
                                struct access *access)
{
    ptrdiff_t offset;
    bool overflows = __builtin_mul_overflow(displacement, target->card.unit, &offset);
    access->target.base = (void *)offset;
    bool is_right = access->size == 0 || target->window->is_dynamic ||
                    (!overflows && is_inside(access->target, target->card.size));
    return likely(is_right) ? MPI_SUCCESS : MPI_ERR_RMA_RANGE;
}

static ALWAYS_INLINE int start(struct target *target, const struct access *access)
{
    if (target->guard)
        return access_mapped(target, access);
    worker_lock(front.worker);
    int status = access_remote(target, access);
    target_limit_backlog(target);
    worker_unlock(front.worker);
    return status;
}

static ALWAYS_INLINE int perform(ompi_win_t *win, int rank, ptrdiff_t displacement,
                                 struct access *access)
{
    struct target *target;
    int status = target_of(window_of(win), rank, &target);
    if (likely(status == MPI_SUCCESS))
        status = measure(access);
    if (likely(status == MPI_SUCCESS))
        status = locate(target, displacement, access);
    if (unlikely(status != MPI_SUCCESS))
        return status;
    bool has_ridden = false;
    if (unlikely(atomic_load_explicit(&target->state, memory_order_acquire) != TARGET_OPEN))
        status = epoch_admit(target, access, &has_ridden);
    return unlikely(status != MPI_SUCCESS || has_ridden || access->size == 0)
               ? status
               : start(target, access);
}

/* Open MPI reports a request's error to its window. */
static NOINLINE int perform_with_request(ompi_win_t *win, int rank, ptrdiff_t displacement,
                                         struct access *access, ompi_request_t **request)
{
    access->request = request;
    *request = &ompi_request_empty;
    int status = perform(win, rank, displacement, access);
    if (*request != &ompi_request_empty)
        (*request)->req_mpi_object.win = win;
    return status;
}

static ALWAYS_INLINE struct typed_data typed(const void *base, int count, ompi_datatype_t *type)
{
    return (struct typed_data){base, (size_t)count, type};
}

/* ---- Puts and gets ---- */

int osc_put(const void *origin, int count, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
            int target_count, ompi_datatype_t *target_type, ompi_win_t *win)
{
    struct access access = {PUT, .target = typed(NULL, target_count, target_type),
                            .origin = typed(origin, count, type)};
    return perform(win, rank, displacement, &access);
}

int osc_rput(const void *origin, int count, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
             int target_count, ompi_datatype_t *target_type, ompi_win_t *win,
             ompi_request_t **request)
{
    struct access access = {PUT, .target = typed(NULL, target_count, target_type),
                            .origin = typed(origin, count, type)};
    return perform_with_request(win, rank, displacement, &access, request);
}

int osc_get(void *result, int count, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
            int target_count, ompi_datatype_t *target_type, ompi_win_t *win)
{
    struct access access = {GET, .target = typed(NULL, target_count, target_type),
                            .result = typed(result, count, type)};
    return perform(win, rank, displacement, &access);
}

int osc_rget(void *result, int count, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
             int target_count, ompi_datatype_t *target_type, ompi_win_t *win,
             ompi_request_t **request)
{
    struct access access = {GET, .target = typed(NULL, target_count, target_type),
                            .result = typed(result, count, type)};
    return perform_with_request(win, rank, displacement, &access, request);
}

/* ---- Accumulates ---- */

/* MPI_NO_OP ignores the origin, and without a result has nothing to do. */
static ALWAYS_INLINE int prepare_accumulate(struct access *access, MPI_Op op)
{
    if (op == MPI_NO_OP) {
        access->origin.type = NULL;
        if (!access->result.type)
            access->target.count = 0;
    }
    return choose_reduction(access, op);
}

int osc_accumulate(const void *origin, int count, ompi_datatype_t *type, int rank,
                   ptrdiff_t displacement, int target_count, ompi_datatype_t *target_type,
                   MPI_Op op, ompi_win_t *win)
{
    struct access access = {ACCUMULATE, .target = typed(NULL, target_count, target_type),
                            .origin = typed(origin, count, type)};
    int status = prepare_accumulate(&access, op);
    return status != MPI_SUCCESS ? status : perform(win, rank, displacement, &access);
}

int osc_raccumulate(const void *origin, int count, ompi_datatype_t *type, int rank,
                    ptrdiff_t displacement, int target_count, ompi_datatype_t *target_type,
                    MPI_Op op, ompi_win_t *win, ompi_request_t **request)
{
    return osc_rget_accumulate(origin, count, type, NULL, 0, NULL, rank, displacement, target_count,
                               target_type, op, win, request);
}

int osc_get_accumulate(const void *origin, int count, ompi_datatype_t *type, void *result,
                       int result_count, ompi_datatype_t *result_type, int rank,
                       ptrdiff_t displacement, int target_count, ompi_datatype_t *target_type,
                       MPI_Op op, ompi_win_t *win)
{
    struct access access = {ACCUMULATE, .target = typed(NULL, target_count, target_type),
                            .origin = typed(origin, count, type),
                            .result = typed(result, result_count, result_type)};
    int status = prepare_accumulate(&access, op);
    return status != MPI_SUCCESS ? status : perform(win, rank, displacement, &access);
}

int osc_rget_accumulate(const void *origin, int count, ompi_datatype_t *type, void *result,
                        int result_count, ompi_datatype_t *result_type, int rank,
                        ptrdiff_t displacement, int target_count, ompi_datatype_t *target_type,
                        MPI_Op op, ompi_win_t *win, ompi_request_t **request)
{
    struct access access = {ACCUMULATE, .target = typed(NULL, target_count, target_type),
                            .origin = typed(origin, count, type),
                            .result = typed(result, result_count, result_type)};
    int status = prepare_accumulate(&access, op);
    return status != MPI_SUCCESS ? status
                                 : perform_with_request(win, rank, displacement, &access, request);
}

int osc_fetch_and_op(const void *origin, void *result, ompi_datatype_t *type, int rank,
                     ptrdiff_t displacement, MPI_Op op, ompi_win_t *win)
{
    struct access access = {ACCUMULATE, .target = typed(NULL, 1, type),
                            .origin = typed(origin, 1, type), .result = typed(result, 1, type)};
    int status = prepare_accumulate(&access, op);
    return status != MPI_SUCCESS ? status : perform(win, rank, displacement, &access);
}

int osc_compare_and_swap(const void *origin, const void *compare, void *result,
                         ompi_datatype_t *type, int rank, ptrdiff_t displacement, ompi_win_t *win)
{
    struct access access = {ACCUMULATE, .target = typed(NULL, 1, type),
                            .origin = typed(origin, 1, type), .result = typed(result, 1, type),
                            .compare = start_of(typed(compare, 1, type))};
    int status = choose_swap(&access);
    return status != MPI_SUCCESS ? status : perform(win, rank, displacement, &access);
}
