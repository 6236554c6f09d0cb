/* From inside a poll, MPI_Wait looks like a loop of MPI_Test. So Open MPI's waits are wrapped, by
 * the table that it keeps for that. So are its tests, to make those that find nothing cheap. */
#include "ompi/front.h"

#include "base/tuning.h"

#include <ompi/request/request.h>

enum { SHORT_LIST = 16 }; /* beyond it, a second look at each request costs more than it saves */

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

/* Open MPI's own waits poll all its components, and with threads they hang a counter on each
 * request. Most waits for messages are over before either matters. */
static ALWAYS_INLINE bool end_soon(ompi_request_t *const *requests, size_t count)
{
    unsigned polls = 0;
    for (size_t i = 0, turns = 0; i < count; i++) {
        const ompi_request_t *request = requests[i];
        if (request != &ompi_request_empty &&
            (request->req_type != OMPI_REQUEST_PML || request->req_persistent))
            return false;
        for (; !REQUEST_COMPLETE(request); front_wait_a_little(&polls))
            if (turns++ == tuning.request_spins)
                return false;
        atomic_thread_fence(memory_order_acquire);
        if (request->req_status.MPI_ERROR != MPI_SUCCESS)
            return false;
    }
    return true;
}

static int wait_one(ompi_request_t **request, ompi_status_public_t *status)
{
    if (REQUEST_COMPLETE(*request))
        return wrapped.req_wait(request, status);
    struct awaited awaited = {request, 1, true};
    struct blocked_call call;
    blocked_call_begin(&call, describe, &awaited);
    end_soon(request, 1);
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
    bool have_ended = end_soon(requests, count);
    int result = have_ended ? OMPI_SUCCESS : wrapped.req_wait_all(count, requests, statuses);
    blocked_call_end(&call);
    for (size_t i = 0; have_ended && i < count; i++) {
        if (statuses != MPI_STATUSES_IGNORE)
            statuses[i] = requests[i]->req_status;
        ompi_request_free(&requests[i]);
    }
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

/* Programs test between steps of work that take nanoseconds. Most of what such a test costs in Open
 * MPI is a memory fence, a reading of the clock and its other components. */
static ALWAYS_INLINE bool is_vain_test(ompi_request_t *const *requests, size_t count)
{
    if (count > SHORT_LIST)
        return false;
    bool has_active = false;
    for (size_t i = 0; i < count; i++) {
        const ompi_request_t *request = requests[i];
        if (request->req_state == OMPI_REQUEST_INACTIVE)
            continue;
        if (request->req_type != OMPI_REQUEST_PML || REQUEST_COMPLETE(request))
            return false;
        has_active = true;
    }
    return has_active && front_polls_lightly_in_vain();
}

static int test_one(ompi_request_t **request, int *done, ompi_status_public_t *status)
{
    if (!is_vain_test(request, 1))
        return wrapped.req_test(request, done, status);
    *done = false;
    return OMPI_SUCCESS;
}

static int test_any(size_t count, ompi_request_t **requests, int *index, int *done,
                    ompi_status_public_t *status)
{
    if (!is_vain_test(requests, count))
        return wrapped.req_test_any(count, requests, index, done, status);
    *index = MPI_UNDEFINED;
    *done = false;
    return OMPI_SUCCESS;
}

static int test_all(size_t count, ompi_request_t **requests, int *done,
                    ompi_status_public_t *statuses)
{
    if (!is_vain_test(requests, count))
        return wrapped.req_test_all(count, requests, done, statuses);
    *done = false;
    return OMPI_SUCCESS;
}

static int test_some(size_t count, ompi_request_t **requests, int *done, int *indices,
                     ompi_status_public_t *statuses)
{
    if (!is_vain_test(requests, count))
        return wrapped.req_test_some(count, requests, done, indices, statuses);
    *done = 0;
    return OMPI_SUCCESS;
}

void waits_start(void)
{
    wrapped = ompi_request_functions;
    ompi_request_functions.req_test = test_one;
    ompi_request_functions.req_test_any = test_any;
    ompi_request_functions.req_test_all = test_all;
    ompi_request_functions.req_test_some = test_some;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_some = wait_some;
}

void waits_finish(void)
{
    ompi_request_functions = wrapped;
}
