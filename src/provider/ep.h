/* Endpoints. */
#pragma once

#include "provider/av.h"
#include "provider/cntr.h"
#include "provider/cq.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

/* Flags that a call may carry and that change nothing: a hint, and those that restate the call. */
#define IGNORED_FLAGS (FI_MORE | FI_MSG | FI_TAGGED | FI_SEND | FI_RECV)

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

/* An alias is one too. It has its own view, default flags and tables, and copies of the rest. */
struct ep {
    struct fid_ep fid;
    struct worker *worker;
    struct av_view view;
    struct endpoint *endpoint;
    struct ep_side tx, rx;
    struct send_mode default_send;
    fi_addr_t source_mask; /* FI_ADDR_UNSPEC where receives ignore their source, or else 0 */
    uint64_t caps, msg_order;
    struct cntr_bindings cntrs;
    size_t injected_accesses; /* that await their answers */

    /* The endpoint's state is in these tables, so that no transfer has to test it. */
    struct fi_ops_msg msg_ops;
    struct fi_ops_tagged tagged_ops;
    struct fi_ops_rma rma_ops;
    struct fi_ops_atomic atomic_ops;

    struct domain *domain;
    bool needs_cq, enabled;
    struct ep *original; /* itself, unless it is an alias */
    /* The ring of an original and its aliases. Operations outlive the alias that they were posted
     * through, so a closed one stays here until it is used again or the original closes. */
    struct list family;
    bool is_closed;

    /* Only in the original. */
    struct stx *stx;
    struct eq *eq;
    size_t min_multi_recv;
};

int ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened, void *context);

int ep_bind(struct fid *fid, struct fid *object, uint64_t flags);

/* Under the lock, after endpoint_close(). It leaves the vector to av_view_close(). */
void ep_unbind(struct ep *ep);

extern struct fi_ops_ep ep_ops;
extern struct fi_ops_cm ep_cm_ops;

/* Fill their halves of the tables with `refusal`, or if that is null with the real calls. */
void ep_install_sends(struct ep *ep, void *refusal);
void ep_install_receives(struct ep *ep, void *refusal);

/* The same for their own tables. These also refuse each call whose capability is missing. */
void ep_install_rma(struct ep *ep, void *refusal);
void ep_install_atomics(struct ep *ep, void *refusal);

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

/* For `endpoint_hooks.lost_sends`. */
void ep_report_lost_sends(void *owner, int error);

static inline struct ep *ep_of(struct fid_ep *fid)
{
    return CONTAINER_OF(fid, struct ep, fid);
}

static inline struct ep *ep_of_fid(struct fid *fid)
{
    return CONTAINER_OF(fid, struct ep, fid.fid);
}

/* The original, and then each of its aliases, open or closed. */
static inline struct ep *ep_next_alias(const struct ep *ep)
{
    struct ep *next = CONTAINER_OF(ep->family.next, struct ep, family);
    return next == ep->original ? NULL : next;
}

#define ep_for_each_alias(at, ep) for (struct ep *at = (ep)->original; at; at = ep_next_alias(at))

/* Puts the sender's index into an operation that is about to be reported, where `source` and
 * `sender` both stand for it. Count the operation first: FI_SOURCE_ERR may make it a failure. */
static ALWAYS_INLINE void ep_name_source(const struct ep *ep, struct op *op, uint64_t source,
                                         struct remote sender)
{
    fabric_op_of(op)->source = FI_ADDR_NOTAVAIL;
    if (likely(!(ep->caps & FI_SOURCE)))
        return;
    /* Of the failures, only a truncation has had a message. */
    if (op->error ? op->error != EMSGSIZE : !(op->front_flags & FI_COMPLETION))
        return;
    fabric_op_of(op)->source = av_find_source(ep->view.av, source);
    if (fabric_op_of(op)->source == FI_ADDR_NOTAVAIL && ep->caps & FI_SOURCE_ERR && !op->error)
        cq_mark_stranger(op, sender);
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
