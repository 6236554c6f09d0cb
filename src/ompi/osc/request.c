/* The requests of MPI_Rput and its kin. One that is complete at once needs none. */
#include "ompi/osc/transfer.h"

#include <ompi/request/request.h>

typedef struct rma_request {
    ompi_request_t base;
    struct completion completion;
} rma_request_t;

static OBJ_CLASS_INSTANCE(rma_request_t, ompi_request_t, NULL, NULL);

static void release(ompi_request_t *request)
{
    OBJ_RELEASE(request);
}

static int free_request(ompi_request_t **handle)
{
    ompi_request_t *request = *handle;
    *handle = MPI_REQUEST_NULL;
    OMPI_REQUEST_FINI(request)
    release(request);
    return OMPI_SUCCESS;
}

static void complete(struct completion *completion)
{
    ompi_request_t *request = &CONTAINER_OF(completion, struct rma_request, completion)->base;
    ompi_request_complete(request, true);
    release(request);
}

struct rma_request *rma_request_new(ompi_request_t **handle)
{
    struct rma_request *request = OBJ_NEW(rma_request_t);
    if (!request)
        return NULL;
    OBJ_RETAIN(request); /* the application may free it before it is complete */
    OMPI_REQUEST_INIT(&request->base, false)
    request->base.req_type = OMPI_REQUEST_WIN;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    request->base.req_status = ompi_status_empty;
    request->base.req_free = free_request;
    request->completion.run = complete;
    *handle = &request->base;
    return request;
}

void rma_request_fail(struct rma_request *request, int error)
{
    request->base.req_status.MPI_ERROR = error_class(error);
}

void rma_request_end(struct rma_request *request)
{
    list_append(&front.completions, &request->completion.link);
}
