/* From inside a poll, MPI_Wait looks like a loop of MPI_Test. So Open MPI's waits are wrapped, by
 * the table that it keeps for that. */
#include "ompi/front.h"

#include <ompi/request/request.h>

struct awaited {
    ompi_request_t **requests;
    size_t count;
    bool needs_all;
};

static ompi_request_fns_t wrapped;

static void describe(const void *subject, struct status *status)
{
    const struct awaited *awaited = subject;
    status->flags |= awaited->needs_all ? STATUS_NEEDS_ALL : 0;
    for (size_t i = 0; i < awaited->count; i++) {
        ompi_request_t *request = awaited->requests[i];
        if (request->req_state != OMPI_REQUEST_INACTIVE && !REQUEST_COMPLETE(request) &&
            !pml_request_describe(request, status) && !coll_request_describe(request, status))
            status_await(status, item_for_peer(ITEM_FOREIGN, NULL));
    }
}

static int wait_one(ompi_request_t **request, ompi_status_public_t *status)
{
    if (REQUEST_COMPLETE(*request))
        return wrapped.req_wait(request, status);
    struct awaited awaited = {request, 1, true};
    struct blocked_call call;
    blocked_call_begin(&call, describe, &awaited);
    int result = wrapped.req_wait(request, status);
    blocked_call_end(&call);
    return result;
}

static int wait_any(size_t count, ompi_request_t **requests, int *index,
                    ompi_status_public_t *status)
{
    struct awaited awaited = {requests, count, false};
    struct blocked_call call;
    blocked_call_begin(&call, describe, &awaited);
    int result = wrapped.req_wait_any(count, requests, index, status);
    blocked_call_end(&call);
    return result;
}

static int wait_all(size_t count, ompi_request_t **requests, ompi_status_public_t *statuses)
{
    struct awaited awaited = {requests, count, true};
    struct blocked_call call;
    blocked_call_begin(&call, describe, &awaited);
    int result = wrapped.req_wait_all(count, requests, statuses);
    blocked_call_end(&call);
    return result;
}

static int wait_some(size_t count, ompi_request_t **requests, int *done, int *indices,
                     ompi_status_public_t *statuses)
{
    struct awaited awaited = {requests, count, false};
    struct blocked_call call;
    blocked_call_begin(&call, describe, &awaited);
    int result = wrapped.req_wait_some(count, requests, done, indices, statuses);
    blocked_call_end(&call);
    return result;
}

void waits_start(void)
{
    wrapped = ompi_request_functions;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_some = wait_some;
}

void waits_finish(void)
{
    ompi_request_functions = wrapped;
}
