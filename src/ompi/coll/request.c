/* The requests of non-blocking and persistent collectives. */
#include "ompi/coll/invocation.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <opal/class/opal_free_list.h>

enum { REQUESTS_AT_A_TIME = 16 };

struct coll_request {
    ompi_coll_base_nbc_request_t base; /* Open MPI keeps things of its own there */
    struct collective *collective;
    struct completion completion;
    struct invocation invocation;
};

/* Open MPI touches a request just after it has been freed, so its memory has to stay. */
static opal_free_list_t spare_requests;

static struct coll_request *request_of(ompi_request_t *base)
{
    return CONTAINER_OF(base, struct coll_request, base.super);
}

static void discard(struct coll_request *request)
{
    invocation_destroy(&request->invocation);
    opal_free_list_return(&spare_requests, &request->base.super.super);
}

static int free_request(ompi_request_t **handle)
{
    ompi_request_t *base = *handle;
    if (!REQUEST_COMPLETE(base))
        return MPI_ERR_REQUEST;
    *handle = MPI_REQUEST_NULL;
    coll_free(request_of(base)->collective);
    OBJ_RELEASE(base->req_mpi_object.comm);
    OMPI_REQUEST_FINI(base)
    discard(request_of(base));
    return OMPI_SUCCESS;
}

bool coll_request_describe(ompi_request_t *base, struct status *status)
{
    if (base->req_free == free_request)
        coll_describe(request_of(base)->collective, status);
    return base->req_free == free_request;
}

static int refuse_to_cancel(ompi_request_t *base, int unused)
{
    (void)base, (void)unused;
    return MPI_ERR_REQUEST;
}

static void complete(struct coll_request *request)
{
    request->base.super.req_status.MPI_ERROR =
        unless_fatal(invocation_end(&request->invocation, coll_error(request->collective)),
                     request->base.super.req_mpi_object.comm);
    ompi_request_complete(&request->base.super, true);
}

static void resume(struct completion *completion)
{
    struct coll_request *request = CONTAINER_OF(completion, struct coll_request, completion);
    if (coll_resume(request->collective))
        complete(request);
}

static void on_notice(void *request)
{
    list_append(&front.completions, &((struct coll_request *)request)->completion.link);
}

static void start(struct coll_request *request)
{
    request->base.super.req_complete = REQUEST_PENDING;
    request->base.super.req_state = OMPI_REQUEST_ACTIVE;
    invocation_begin(&request->invocation);
    if (coll_start(request->collective))
        complete(request);
}

static int start_all(size_t count, ompi_request_t **requests)
{
    for (size_t i = 0; i < count; i++)
        start(request_of(requests[i]));
    return OMPI_SUCCESS;
}

int coll_requests_start(void)
{
    OBJ_CONSTRUCT(&spare_requests, opal_free_list_t);
    return opal_free_list_init(&spare_requests, sizeof(struct coll_request), CACHE_LINE,
                               OBJ_CLASS(ompi_coll_base_nbc_request_t), 0, 0, 0, -1,
                               REQUESTS_AT_A_TIME, NULL, 0, NULL, NULL, NULL);
}

void coll_requests_finish(void)
{
    OBJ_DESTRUCT(&spare_requests);
}

struct invocation *coll_request_new(void)
{
    opal_free_list_item_t *item = opal_free_list_get(&spare_requests);
    return item ? &request_of(CONTAINER_OF(item, ompi_request_t, super))->invocation : NULL;
}

int coll_request_submit(struct invocation *invocation, ompi_communicator_t *comm,
                        mca_coll_base_module_t *module, enum coll_mode mode, ompi_request_t **made)
{
    struct coll_request *request = CONTAINER_OF(invocation, struct coll_request, invocation);
    if (unlikely(mode == COLL_NONBLOCKING && is_empty(&invocation->call))) {
        discard(request);
        *made = &ompi_request_empty;
        return OMPI_SUCCESS;
    }
    struct coll_group *group;
    int status = invocation->status ? invocation->status : group_of(module, comm, &group);
    if (status == OMPI_SUCCESS &&
        !(request->collective = coll_new(group, &invocation->call, mode, on_notice, request)))
        status = MPI_ERR_NO_MEM;
    if (unlikely(status != OMPI_SUCCESS)) {
        discard(request);
        return unless_fatal(status, comm);
    }
    ompi_request_t *base = *made = &request->base.super;
    OMPI_REQUEST_INIT(base, mode == COLL_PERSISTENT)
    OBJ_RETAIN(comm);
    base->req_mpi_object.comm = comm;
    base->req_type = OMPI_REQUEST_COLL;
    base->req_status = ompi_status_empty;
    base->req_complete_cb = NULL;
    base->req_start = start_all;
    base->req_free = free_request;
    base->req_cancel = refuse_to_cancel;
    request->completion.run = resume;
    if (mode == COLL_NONBLOCKING)
        start(request);
    return OMPI_SUCCESS;
}
