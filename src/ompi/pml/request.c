#include "ompi/pml/request.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>
#include <opal/class/opal_free_list.h>

enum { REQUESTS_AT_A_TIME = 64 };

/* With threads, each of Open MPI's counts and lists costs a locked instruction, while the worker's
 * lock costs none as long as one thread has its bias. So that lock guards a request's references,
 * the spare requests, and a count of its communicator's requests. */
static opal_free_list_t request_memory;
static struct request *spare_requests;

static ALWAYS_INLINE void lock_if_threaded(void)
{
    if (unlikely(opal_using_threads()))
        worker_lock(front.worker);
}

static ALWAYS_INLINE void unlock_if_threaded(void)
{
    if (unlikely(opal_using_threads()))
        worker_unlock(front.worker);
}

static struct request *request_of(ompi_request_t *base)
{
    return CONTAINER_OF(base, struct request, base);
}

static NOINLINE ompi_datatype_t *forget_arguments(struct request *request)
{
    request->base.req_persistent = false;
    return request->call.data.type;
}

/* The last release of a type or a communicator may call the application. */
ALWAYS_INLINE void request_release(struct request *request)
{
    ompi_communicator_t *comm = NULL;
    ompi_datatype_t *type = NULL;
    lock_if_threaded();
    if (--request->references == 0) {
        if (unlikely(request->base.req_persistent))
            type = forget_arguments(request);
        if (--communicator_of(request->base.req_mpi_object.comm)->requests == 0)
            comm = request->base.req_mpi_object.comm;
        OMPI_REQUEST_FINI(&request->base)
        request->next_spare = spare_requests;
        spare_requests = request;
    }
    unlock_if_threaded();
    if (unlikely(type))
        OBJ_RELEASE(type);
    if (unlikely(comm))
        OBJ_RELEASE(comm);
}

static int free_request(ompi_request_t **base)
{
    struct request *request = request_of(*base);
    *base = MPI_REQUEST_NULL;
    request_release(request);
    return OMPI_SUCCESS;
}

/* MPI lets the cancelling of a send fail, and it always does. */
static int cancel_request(ompi_request_t *base, int unused)
{
    (void)unused;
    if (request_of(base)->is_receive) {
        worker_lock(front.worker);
        recv_cancel(front.endpoint, base);
        worker_unlock(front.worker);
    }
    return OMPI_SUCCESS;
}

/* A receive that has gone well, and whose completion can neither call back nor free it. */
static ALWAYS_INLINE bool is_plain(const struct request *request)
{
    return request->is_receive && !request->op.error && !buffer_is_generic(&request->op.buffer) &&
           !request->base.req_complete_cb && request->references > 1;
}

/* As ompi_request_complete(), for a request with no callback. */
static ALWAYS_INLINE void complete_plainly(ompi_request_t *base)
{
    void *waiter = (void *)base->req_complete;
    if (opal_using_threads())
        waiter =
            (void *)__atomic_exchange_n(&base->req_complete, REQUEST_COMPLETED, __ATOMIC_ACQ_REL);
    else
        base->req_complete = REQUEST_COMPLETED;
    if (waiter != REQUEST_PENDING)
        wait_sync_update(waiter, 1, OMPI_SUCCESS);
}

static void on_ended(struct op *op)
{
    struct request *request = CONTAINER_OF(op, struct request, op);
    if (unlikely(!front.is_polled_by_mpi || !is_plain(request))) {
        list_append(&front.completions, &request->completion.link);
        return;
    }
    describe_message(op, op->length, &request->base.req_status);
    request->base.req_status.MPI_ERROR = MPI_SUCCESS;
    request->references--;
    complete_plainly(&request->base);
}

static void complete_request(struct completion *completion)
{
    struct request *request = CONTAINER_OF(completion, struct request, completion);
    struct op *op = &request->op;
    ompi_status_public_t *status = &request->base.req_status;
    if (request->is_receive) {
        describe_message(op, min_u64(op->length, op->buffer.size), status);
    } else if (unlikely(request->staged)) {
        mca_pml_base_bsend_request_free(request->staged);
        request->staged = NULL;
    }
    status->MPI_ERROR = error_of(op);
    release_data(&op->buffer);
    ompi_request_complete(&request->base, true);
    request_release(request);
}

/* What never changes is set once. */
static int construct_request(opal_free_list_item_t *item, void *unused)
{
    (void)unused;
    struct request *request = request_of(CONTAINER_OF(item, ompi_request_t, super));
    request->base.req_type = OMPI_REQUEST_PML;
    request->base.req_start = pml_start;
    request->base.req_free = free_request;
    request->base.req_cancel = cancel_request;
    request->base.req_persistent = false;
    request->op.complete = on_ended;
    request->completion.run = complete_request;
    request->op.context = &request->base;
    return OMPI_SUCCESS;
}

int requests_start(void)
{
    OBJ_CONSTRUCT(&request_memory, opal_free_list_t);
    return opal_free_list_init(&request_memory, sizeof(struct request), CACHE_LINE,
                               OBJ_CLASS(ompi_request_t), 0, 0, 0, -1, REQUESTS_AT_A_TIME, NULL, 0,
                               NULL, construct_request, NULL);
}

void requests_finish(void)
{
    for (; spare_requests; spare_requests = spare_requests->next_spare)
        opal_free_list_return(&request_memory, &spare_requests->base.super);
    OBJ_DESTRUCT(&request_memory);
}

static NOINLINE struct request *request_from_memory(void)
{
    opal_free_list_item_t *item = opal_free_list_get(&request_memory);
    return item ? request_of(CONTAINER_OF(item, ompi_request_t, super)) : NULL;
}

ALWAYS_INLINE struct request *request_new(ompi_communicator_t *comm, bool is_receive)
{
    lock_if_threaded();
    struct request *request = spare_requests;
    if (likely(request))
        spare_requests = request->next_spare;
    else
        request = request_from_memory();
    if (likely(request)) {
        if (communicator_of(comm)->requests++ == 0)
            OBJ_RETAIN(comm); /* its id must not be reused while the request can still match */
        request->base.req_mpi_object.comm = comm;
        request->base.req_complete_cb = NULL;
        request->staged = NULL;
        request->references = 1;
        request->is_receive = is_receive;
    }
    unlock_if_threaded();
    return request;
}

/* Another thread may still be ending a persistent one's last operation. */
ALWAYS_INLINE void request_activate(struct request *request)
{
    bool is_shared = request->base.req_persistent;
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    if (unlikely(is_shared))
        lock_if_threaded();
    request->references++;
    if (unlikely(is_shared))
        unlock_if_threaded();
}

void request_skip(struct request *request)
{
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    ompi_request_complete(&request->base, true);
}

ALWAYS_INLINE void request_complete_at_next_poll(struct request *request)
{
    request->op.error = 0;
    request->op.remote.peer = NULL;
    buffer_set(&request->op.buffer, NULL, 0);
    request_activate(request);
    worker_lock(front.worker);
    list_append(&front.completions, &request->completion.link);
    worker_unlock(front.worker);
}

/* ---- Persistent requests ---- */

int request_make_persistent(const struct call *call, bool is_receive,
                            int (*start)(struct request *, const struct call *),
                            ompi_request_t **made)
{
    struct request *request = request_new(call->comm, is_receive);
    if (!request)
        return OMPI_ERR_OUT_OF_RESOURCE;
    OMPI_REQUEST_INIT(&request->base, true)
    OBJ_RETAIN(call->data.type);
    request->base.req_status = ompi_status_empty;
    request->call = *call;
    request->start = start;
    *made = &request->base;
    return OMPI_SUCCESS;
}

int pml_start(size_t count, ompi_request_t **requests)
{
    int status = OMPI_SUCCESS;
    for (size_t i = 0; i < count && status == OMPI_SUCCESS; i++) {
        if (requests[i] && requests[i]->req_type == OMPI_REQUEST_PML) {
            struct request *request = request_of(requests[i]);
            status = request->start(request, &request->call);
        }
    }
    return status;
}

/* ---- Blocking calls ---- */

static void on_waited_op_ended(struct op *op)
{
    atomic_store_explicit(&CONTAINER_OF(op, struct waited_op, op)->is_done, true,
                          memory_order_release);
}

ALWAYS_INLINE void waited_op_init(struct waited_op *waited)
{
    waited->op.complete = on_waited_op_ended;
    waited->op.context = NULL;
    atomic_init(&waited->is_done, false);
}

ALWAYS_INLINE void waited_op_wait(struct waited_op *waited, describe_wait *describe)
{
    if (atomic_load_explicit(&waited->is_done, memory_order_acquire))
        return;
    struct blocked_call call;
    unsigned polls = 0;
    blocked_call_begin(&call, describe, &waited->op);
    do
        front_wait_a_little(&polls);
    while (!atomic_load_explicit(&waited->is_done, memory_order_acquire));
    blocked_call_end(&call);
}

/* ---- What they wait for ---- */

void describe_receive_wait(const void *op, struct status *status)
{
    status_await(status, item_for_message(ITEM_RECEIVE, op));
}

void describe_send_wait(const void *op, struct status *status)
{
    status_await(status, item_for_message(ITEM_SEND, op));
}

bool pml_request_describe(ompi_request_t *base, struct status *status)
{
    if (base->req_free != free_request)
        return false;
    const struct request *request = request_of(base);
    (request->is_receive ? describe_receive_wait : describe_send_wait)(&request->op, status);
    return true;
}
