#include "ompi/pml/request.h"

#include <ompi/message/message.h>

/* Negative tags are Open MPI's own, and MPI_ANY_TAG must not match them. */
enum { ANY_USER_TAG = INT32_MAX };

static ALWAYS_INLINE int source_of(ompi_communicator_t *comm, int rank, struct remote *source)
{
    struct member member = {0};
    int status = rank == MPI_ANY_SOURCE ? OMPI_SUCCESS : member_of(comm, rank, &member);
    *source = remote_of(member);
    return status;
}

static ALWAYS_INLINE void aim(struct op *op, ompi_communicator_t *comm, struct remote source,
                              int tag)
{
    op_init(op, front.endpoint, OP_TAGGED);
    op->match.entry.tag = tag_of(context_of(comm), tag == MPI_ANY_TAG ? 0 : tag);
    op->match.ignore = tag == MPI_ANY_TAG ? ANY_USER_TAG : 0;
    op->remote = source;
}

/* With `claimed`, it is that message which is received, and the call names none. */
static ALWAYS_INLINE int prepare(struct op *op, const struct call *call, struct message *claimed,
                                 struct remote *source)
{
    int status = source_of(call->comm, claimed ? MPI_ANY_SOURCE : call->rank, source);
    if (likely(status == OMPI_SUCCESS) && !describe_data(&op->buffer, call->data, UNPACKING))
        status = OMPI_ERR_OUT_OF_RESOURCE;
    return status;
}

/* It aims after the lock's barrier, so that the engine need not read those fields back. */
static ALWAYS_INLINE void start(struct op *op, const struct call *call, struct message *claimed,
                                struct remote source)
{
    struct worker *worker = front.worker;
    worker_lock(worker);
    aim(op, call->comm, source, call->tag);
    if (claimed)
        recv_claimed(op, claimed);
    else
        recv_start(op);
    worker_unlock(worker);
}

static ALWAYS_INLINE int start_request(struct request *request, const struct call *call,
                                       struct message *claimed)
{
    struct remote source;
    int status = prepare(&request->op, call, claimed, &source);
    if (likely(status == OMPI_SUCCESS)) {
        request_activate(request);
        start(&request->op, call, claimed, source);
    }
    return status;
}

static ALWAYS_INLINE int receive_by_request(const struct call *call, struct message *claimed,
                                            ompi_request_t **made)
{
    struct request *request = request_new(call->comm, true);
    if (unlikely(!request))
        return OMPI_ERR_OUT_OF_RESOURCE;
    *made = &request->base;
    int status = start_request(request, call, claimed);
    if (unlikely(status != OMPI_SUCCESS))
        request_release(request);
    return status;
}

static ALWAYS_INLINE int receive_and_wait(const struct call *call, struct message *claimed,
                                          ompi_status_public_t *status)
{
    struct waited_op waited;
    struct op *op = &waited.op;
    waited_op_init(&waited);
    struct remote source;
    int result = prepare(op, call, claimed, &source);
    if (unlikely(result != OMPI_SUCCESS))
        return result;
    start(op, call, claimed, source);
    waited_op_wait(&waited, describe_receive_wait);
    if (status != MPI_STATUS_IGNORE)
        describe_message(op, min_u64(op->length, op->buffer.size), status);
    release_data(&op->buffer);
    return error_of(op);
}

static int restart_request(struct request *request, const struct call *call)
{
    return start_request(request, call, NULL);
}

int pml_irecv_init(void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
                   ompi_communicator_t *comm, ompi_request_t **made)
{
    struct call call = {.data = {bytes, count, type}, .comm = comm, .rank = rank, .tag = tag};
    return request_make_persistent(&call, true, restart_request, made);
}

int pml_irecv(void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
              ompi_communicator_t *comm, ompi_request_t **made)
{
    struct call call = {.data = {bytes, count, type}, .comm = comm, .rank = rank, .tag = tag};
    return receive_by_request(&call, NULL, made);
}

int pml_recv(void *bytes, size_t count, ompi_datatype_t *type, int rank, int tag,
             ompi_communicator_t *comm, ompi_status_public_t *status)
{
    struct call call = {.data = {bytes, count, type}, .comm = comm, .rank = rank, .tag = tag};
    return receive_and_wait(&call, NULL, status);
}

/* ---- Probes ---- */

/* With `handle`, a hit also takes the message out of matching. */
static int peek(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_message_t *handle,
                ompi_status_public_t *status)
{
    struct op op;
    struct message *claimed = NULL;
    struct remote source;
    int result = source_of(comm, rank, &source);
    *found = false;
    if (result != OMPI_SUCCESS)
        return result;
    aim(&op, comm, source, tag);
    worker_lock(front.worker);
    *found = recv_peek(&op, handle ? &claimed : NULL);
    worker_unlock(front.worker);
    if (*found && status != MPI_STATUS_IGNORE)
        describe_message(&op, op.length, status);
    if (*found && handle) {
        OBJ_RETAIN(comm);
        handle->comm = comm;
        handle->req_ptr = claimed;
        handle->peer = (int)op.data;
        handle->count = op.length;
    }
    return error_of(&op);
}

static int probe(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_message_t **message,
                 ompi_status_public_t *status)
{
    static _Thread_local unsigned polls;
    ompi_message_t *handle = message ? ompi_message_alloc() : NULL;
    if (message && !handle)
        return OMPI_ERR_OUT_OF_RESOURCE;
    int result = peek(rank, tag, comm, found, handle, status);
    if (result == OMPI_SUCCESS && !*found) {
        front_wait_a_little(&polls);
        result = peek(rank, tag, comm, found, handle, status);
    }
    if (message)
        *message = *found ? handle : MPI_MESSAGE_NULL;
    if (handle && !*found)
        ompi_message_return(handle);
    return result;
}

int pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *found,
               ompi_status_public_t *status)
{
    return probe(rank, tag, comm, found, NULL, status);
}

int pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_message_t **message,
                ompi_status_public_t *status)
{
    return probe(rank, tag, comm, found, message, status);
}

/* The first look has met the source. */
static void describe_probe(const void *subject, struct status *status)
{
    const struct call *call = subject;
    struct op op;
    struct remote source;
    source_of(call->comm, call->rank, &source);
    aim(&op, call->comm, source, call->tag);
    status_await(status, item_for_message(ITEM_PROBE, &op));
}

int pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
               ompi_status_public_t *status)
{
    int result = OMPI_SUCCESS;
    struct call call = {.comm = comm, .rank = rank, .tag = tag};
    struct blocked_call blocked;
    blocked_call_begin(&blocked, describe_probe, &call);
    for (int found = false; !found && result == OMPI_SUCCESS;)
        result = probe(rank, tag, comm, &found, message, status);
    blocked_call_end(&blocked);
    return result;
}

int pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    return pml_mprobe(rank, tag, comm, NULL, status);
}

static void release_handle(ompi_message_t **message)
{
    OBJ_RELEASE((*message)->comm);
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
}

int pml_imrecv(void *bytes, size_t count, ompi_datatype_t *type, ompi_message_t **message,
               ompi_request_t **made)
{
    struct call call = {.data = {bytes, count, type}, .comm = (*message)->comm};
    int result = receive_by_request(&call, (*message)->req_ptr, made);
    release_handle(message);
    return result;
}

int pml_mrecv(void *bytes, size_t count, ompi_datatype_t *type, ompi_message_t **message,
              ompi_status_public_t *status)
{
    struct call call = {.data = {bytes, count, type}, .comm = (*message)->comm};
    int result = receive_and_wait(&call, (*message)->req_ptr, status);
    release_handle(message);
    return result;
}
