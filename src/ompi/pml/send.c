#include "ompi/pml/request.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>

enum { MESSAGE = OP_TAGGED | OP_DATA };

static ALWAYS_INLINE bool is_small(const struct call *call)
{
    return is_contiguous(call->data) && size_of(call->data) <= INJECT_MAX &&
           call->mode != MCA_PML_BASE_SEND_SYNCHRONOUS;
}

enum injection {
    NOT_INJECTED, /* left to an operation, which also reports any error */
    INJECTED,
    INJECTED_IN_BURST, /* it may be waiting for its batch, which the next poll writes */
};

static ALWAYS_INLINE enum injection inject(const struct call *call)
{
    struct member to;
    if (unlikely(!is_small(call) || member_of(call->comm, call->rank, &to) != OMPI_SUCCESS))
        return NOT_INJECTED;
    struct worker *worker = front.worker;
    struct envelope envelope = {tag_of(context_of(call->comm), call->tag),
                                (uint32_t)call->comm->c_my_rank, MESSAGE};
    worker_lock(worker);
    int status = send_inject(front.endpoint, remote_of(to), envelope, start_of(call->data),
                             size_of(call->data));
    bool is_in_burst = worker_is_in_burst(worker);
    worker_unlock(worker);
    if (unlikely(status != 0))
        return NOT_INJECTED;
    return is_in_burst ? INJECTED_IN_BURST : INJECTED;
}

static int prepare(struct op *op, const struct call *call)
{
    op_init(op, front.endpoint,
            MESSAGE | (call->mode == MCA_PML_BASE_SEND_SYNCHRONOUS ? OP_MATCH : 0));
    struct member to;
    int status = member_of(call->comm, call->rank, &to);
    op->remote = remote_of(to);
    op->match.entry.tag = tag_of(context_of(call->comm), call->tag);
    op->data = (uint32_t)call->comm->c_my_rank;
    if (status == OMPI_SUCCESS && !describe_data(&op->buffer, call->data, PACKING))
        status = OMPI_ERR_OUT_OF_RESOURCE;
    return status;
}

static void start(struct op *op)
{
    worker_lock(front.worker);
    send_start(op);
    worker_unlock(front.worker);
}

/* Sends a copy in the attached buffer, by a request that nobody waits for. */
static int send_buffered(const struct call *call)
{
    struct request *request = request_new(call->comm, false);
    if (!request)
        return OMPI_ERR_OUT_OF_RESOURCE;
    struct buffer *buffer = &request->op.buffer;
    size_t size = size_of(call->data);
    int status = prepare(&request->op, call);
    if (status == OMPI_SUCCESS) {
        request->staged = mca_pml_base_bsend_request_alloc_buf(size);
        /* A failure has made progress, which may have freed an earlier send's room. */
        if (!request->staged)
            request->staged = mca_pml_base_bsend_request_alloc_buf(size);
        if (request->staged)
            buffer_read(buffer, 0, request->staged, size);
        release_data(buffer);
        status = request->staged ? OMPI_SUCCESS : OMPI_ERR_BUFFER;
    }
    if (status == OMPI_SUCCESS) {
        buffer_set(buffer, request->staged, size);
        request_activate(request);
        start(&request->op);
    }
    request_release(request);
    return status;
}

/* MPI leaves a send's status undefined, but Open MPI's one-sided layer reads the tag there. */
static void describe_send(struct request *request, const struct call *call)
{
    request->base.req_status = (ompi_status_public_t){
        .MPI_SOURCE = call->comm->c_my_rank, .MPI_TAG = call->tag, ._ucount = size_of(call->data)};
}

static int start_request(struct request *request, const struct call *call)
{
    describe_send(request, call);
    bool is_buffered = call->mode == MCA_PML_BASE_SEND_BUFFERED;
    int status = is_buffered ? send_buffered(call) : prepare(&request->op, call);
    if (status == OMPI_SUCCESS && is_buffered) {
        request_skip(request);
    } else if (status == OMPI_SUCCESS) {
        request_activate(request);
        start(&request->op);
    }
    return status;
}

static int restart_request(struct request *request, const struct call *call)
{
    enum injection injection = inject(call);
    if (injection == NOT_INJECTED)
        return start_request(request, call);
    describe_send(request, call);
    if (injection == INJECTED_IN_BURST)
        request_complete_at_next_poll(request);
    else
        request_skip(request);
    return OMPI_SUCCESS;
}

int pml_isend_init(const void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **made)
{
    struct call call = {{bytes, count, type}, comm, rank, tag, mode};
    return request_make_persistent(&call, false, restart_request, made);
}

static NOINLINE int send_by_request(struct call call, ompi_request_t **made)
{
    struct request *request = request_new(call.comm, false);
    int status = request ? start_request(request, &call) : OMPI_ERR_OUT_OF_RESOURCE;
    if (status == OMPI_SUCCESS)
        *made = &request->base;
    else if (request)
        request_release(request);
    return status;
}

/* So that a wait or a test polls. Without memory for a request, the batch goes now. */
static NOINLINE ompi_request_t *await_batch(struct call call)
{
    struct request *request = request_new(call.comm, false);
    if (unlikely(!request)) {
        front_poll();
        return &ompi_request_empty;
    }
    describe_send(request, &call);
    request_complete_at_next_poll(request);
    return &request->base;
}

int pml_isend(const void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
              mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **made)
{
    struct call call = {{bytes, count, type}, comm, rank, tag, mode};
    enum injection injection = inject(&call);
    if (unlikely(injection == NOT_INJECTED))
        return send_by_request(call, made);
    *made = likely(injection == INJECTED) ? &ompi_request_empty : await_batch(call);
    return OMPI_SUCCESS;
}

static NOINLINE int send_and_wait(struct call call)
{
    if (call.mode == MCA_PML_BASE_SEND_BUFFERED)
        return send_buffered(&call);
    struct waited_op waited;
    waited_op_init(&waited);
    int status = prepare(&waited.op, &call);
    if (status != OMPI_SUCCESS)
        return status;
    start(&waited.op);
    waited_op_wait(&waited, describe_send_wait);
    release_data(&waited.op.buffer);
    return error_of(&waited.op);
}

int pml_send(const void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
             mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    struct call call = {{bytes, count, type}, comm, rank, tag, mode};
    return likely(inject(&call) != NOT_INJECTED) ? OMPI_SUCCESS : send_and_wait(call);
}
