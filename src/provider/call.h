/* A data transfer call, checked and described. It may start at once, or when a counter says so.
 *
 * Describing one needs the lock, touches none of its buffers, and on failure leaves nothing. */
#pragma once

#include "engine/access.h"
#include "provider/cntr.h"
#include "provider/ep.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

struct call {
    struct op *op;  /* complete in every other way; its `front_flags` say what kind of call it is */
    fi_addr_t peer; /* FI_ADDR_UNSPEC for a receive from anyone */
    struct place place;
    struct {
        enum atomic_op op;
        enum atomic_type type;
        size_t count;
        struct buffer operands, compares; /* empty where the operation has none */
    } atomic;
};

enum atomic_form { FORM_PLAIN, FORM_FETCH, FORM_COMPARE };

struct atomic_request {
    enum atomic_form form;
    const struct fi_msg_atomic *msg;
    struct fi_msg_fetch results;
    struct fi_msg_compare compares;
};

/* `kind` is OP_TAGGED or 0, and `direction` is FI_READ or FI_WRITE. */
int describe_send(struct ep *ep, const struct fi_msg_tagged *request, uint32_t kind, uint64_t flags,
                  struct call *call);
int describe_receive(struct ep *ep, const struct fi_msg_tagged *request, uint32_t kind,
                     uint64_t flags, struct call *call);
int describe_rma(struct ep *ep, const struct fi_msg_rma *msg, uint64_t direction, uint64_t flags,
                 struct call *call);
int describe_atomic(struct ep *ep, const struct atomic_request *request, uint64_t flags,
                    struct call *call);

/* For FI_TRIGGER: holds the call until the condition in its context is met. On failure it frees
 * the operation. */
int call_trigger(struct ep *ep, const struct call *call, uint64_t flags);
int message_trigger(struct ep *ep, struct op *op, fi_addr_t peer);

static ALWAYS_INLINE void call_start_atomic(const struct call *call)
{
    enum atomic_op op = call->atomic.op;
    struct atomic_call atomic = {op, call->atomic.type, call->atomic.count,
                                 atomic_has_operand(op) ? &call->atomic.operands : NULL,
                                 atomic_compares(op) ? &call->atomic.compares : NULL};
    atomic_start(call->op, call->place, &atomic);
}

/* `kind` is the operation's `front_flags`, or a constant that says as much. */
static ALWAYS_INLINE void call_start(const struct call *call, uint64_t kind)
{
    if (kind & FI_ATOMIC)
        call_start_atomic(call);
    else if (kind & FI_WRITE)
        write_start(call->op, call->place);
    else if (kind & FI_READ)
        read_start(call->op, call->place);
    else if (kind & FI_SEND)
        send_start(call->op);
    else
        recv_start(call->op);
}

/* Reports an operation that was initiated here, and so has no more to say than that it is over. */
static ALWAYS_INLINE void report_transmit(const struct ep *ep, struct op *op)
{
    op->length = 0;
    op->buffer.pieces[0].iov_base = NULL;
    fabric_op_of(op)->source = FI_ADDR_NOTAVAIL;
    cq_report(ep->tx.cq, op);
}

/* Refuses an inject while too many are queued. Releases the lock. */
COLD ssize_t push_back(struct worker *worker);
