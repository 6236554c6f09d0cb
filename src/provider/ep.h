/* Endpoints. */
#pragma once

#include "provider/av.h"
#include "provider/cq.h"

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

/* Flags that a call may carry and that change nothing: a hint, and those that restate the call. */
#define IGNORED_FLAGS (FI_MORE | FI_MSG | FI_TAGGED | FI_SEND | FI_RECV)

enum { EP_COUNTED_EVENTS = 4 };

/* The sending or the receiving half. */
struct ep_side {
    struct cq *cq;
    uint64_t forced_flags;  /* FI_COMPLETION, unless completion is selective */
    uint64_t default_flags; /* for the calls that take none */
};

/* A send's flags, worked out. */
struct send_mode {
    size_t inject_below; /* smaller sends need no operation */
    size_t size_max;
    uint64_t front_flags;
    uint32_t op_flags;
};

struct ep {
    struct fid_ep fid;
    struct worker *worker;
    struct av_view view;
    struct endpoint *endpoint;
    struct ep_side tx, rx;
    struct send_mode default_send;
    fi_addr_t source_mask; /* FI_ADDR_UNSPEC where receives ignore their source, or else 0 */
    uint64_t caps;

    /* The endpoint's state is in these tables, so that no transfer has to test it. */
    struct fi_ops_msg msg_ops;
    struct fi_ops_tagged tagged_ops;

    struct domain *domain;
    struct cntr *cntrs[EP_COUNTED_EVENTS];
    size_t min_multi_recv;
    bool enabled;
};

int ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened, void *context);

/* Fill their halves of the tables with `refusal`, or if that is null with the real calls. */
void ep_install_sends(struct ep *ep, void *refusal);
void ep_install_receives(struct ep *ep, void *refusal);

/* Installs msg_NAME() and tagged_NAME(), or the refusal. */
#define INSTALL_CALL(ep, name, refusal)        \
    do {                                       \
        (ep)->msg_ops.name = msg_##name;       \
        (ep)->tagged_ops.name = tagged_##name; \
        if (refusal) {                         \
            (ep)->msg_ops.name = (refusal);    \
            (ep)->tagged_ops.name = (refusal); \
        }                                      \
    } while (0)

/* For endpoint_open(). */
void ep_report_lost_sends(void *owner, int error);

static inline struct ep *ep_of(struct fid_ep *fid)
{
    return CONTAINER_OF(fid, struct ep, fid);
}

static inline uint64_t entry_kind(uint32_t op_flags)
{
    return op_flags & OP_TAGGED ? FI_TAGGED : FI_MSG;
}

/* Starts on an operation for this request, with its buffer, tag, data and context. */
static ALWAYS_INLINE int ep_new_op(struct ep *ep, const struct fi_msg_tagged *request,
                                   uint32_t op_flags, struct op **made)
{
    struct op *op = op_new(ep->endpoint, op_flags);
    if (unlikely(!op))
        return -FI_ENOMEM;
    if (request->iov_count == 1) {
        buffer_set(&op->buffer, request->msg_iov->iov_base, request->msg_iov->iov_len);
    } else if (request->iov_count == 0) {
        buffer_set(&op->buffer, NULL, 0);
    } else if (!buffer_set_pieces(&op->buffer, request->msg_iov, request->iov_count)) {
        op_free(op);
        return -FI_EINVAL;
    }
    op->match.entry.tag = request->tag;
    op->data = request->data;
    op->context = request->context;
    op->owner = ep;
    *made = op;
    return 0;
}

/* Every call is brought into the tagged form. */
static inline struct fi_msg_tagged untagged_request(const struct fi_msg *msg)
{
    return (struct fi_msg_tagged){.msg_iov = msg->msg_iov,
                                  .iov_count = msg->iov_count,
                                  .addr = msg->addr,
                                  .context = msg->context,
                                  .data = msg->data};
}
