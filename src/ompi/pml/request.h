/* Non-blocking and persistent requests, and the operations of blocking calls. */
#pragma once

#include "ompi/pml/pml.h"

#include <errno.h>

/* A call's arguments. */
struct call {
    struct typed_data data;
    ompi_communicator_t *comm;
    int rank, tag;
    mca_pml_base_send_mode_t mode;
};

struct request {
    ompi_request_t base;
    int32_t references; /* the application's, and the operation's while it is pending */
    bool is_receive;
    union {
        void *staged; /* a buffered send's copy */
        struct request *next_spare;
    };
    struct op op;
    struct completion completion;
    int (*start)(struct request *request, const struct call *call);
    struct call call; /* of a persistent one */
};

int requests_start(void);
void requests_finish(void);

/* None of the calls below may have the lock. This one returns null if memory has run out. */
struct request *request_new(ompi_communicator_t *comm, bool is_receive);
void request_release(struct request *request);

/* Before its operation is started. */
void request_activate(struct request *request);

/* Makes it complete with no operation. */
void request_skip(struct request *request);

/* The same, but not before the engine has been polled. */
void request_complete_at_next_poll(struct request *request);

int request_make_persistent(const struct call *call, bool is_receive,
                            int (*start)(struct request *, const struct call *),
                            ompi_request_t **made);
int pml_start(size_t count, ompi_request_t **requests);

/* An operation that a blocking call keeps on its stack. */
struct waited_op {
    struct op op;
    atomic_bool is_done;
};

void waited_op_init(struct waited_op *waited);
void waited_op_wait(struct waited_op *waited, describe_wait *describe);

/* Their subject is an operation. */
describe_wait describe_receive_wait, describe_send_wait;

static inline int error_of(const struct op *op)
{
    if (likely(!op->error) || op->error == ECANCELED)
        return MPI_SUCCESS;
    if (op->error == EMSGSIZE)
        return MPI_ERR_TRUNCATE;
    return op->error == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

/* Of a receive or a probe. It leaves MPI_ERROR alone, as the standard asks of single calls. */
static inline void describe_message(const struct op *op, size_t size, ompi_status_public_t *status)
{
    bool has_message = likely(!op->error) || op->error == EMSGSIZE;
    status->MPI_SOURCE = has_message ? (int)op->data : MPI_ANY_SOURCE;
    status->MPI_TAG = has_message ? (int)op->match.entry.tag : MPI_ANY_TAG;
    status->_ucount = has_message ? size : 0;
    status->_cancelled = op->error == ECANCELED;
}
