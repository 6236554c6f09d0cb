/* Sending. The twelve calls are two inline bodies, which constants specialise. */
#include "provider/call.h"
#include "provider/info.h"

#define SEND_FLAGS (TX_OP_FLAGS | FI_REMOTE_CQ_DATA | IGNORED_FLAGS)

/* ---- Completion ---- */

/* Open MPI acknowledges a synchronous send with an empty message that has no context and wants no
 * entry, and would crash on an error entry for it. The engine has logged the peer's loss. */
static bool is_anonymous_notice(const struct op *op)
{
    return !op->context && op->buffer.size == 0 && !(op->front_flags & FI_COMPLETION);
}

static void on_sent(struct op *op)
{
    const struct ep *ep = op->owner;
    cntr_count(ep->cntrs.of[COUNT_SEND], op->error);
    if (unlikely(op->error) && is_anonymous_notice(op))
        op_free(op);
    else
        report_transmit(ep, op);
}

void ep_report_lost_sends(void *owner, int error)
{
    struct ep *ep = owner;
    struct op *op;
    cntr_count(ep->cntrs.of[COUNT_SEND], error);
    if (!ep->tx.cq)
        return;
    if (ep_new_op(ep, &(struct fi_msg_tagged){0}, 0, &op)) {
        log_error("no memory to report that messages were lost: %s", error_text(error));
        return;
    }
    op->front_flags = FI_SEND;
    op->error = error;
    report_transmit(ep, op);
}

/* ---- The two bodies ---- */

static uint32_t completion_level(uint64_t flags)
{
    if (flags & FI_MATCH_COMPLETE)
        return OP_MATCH;
    if (flags & FI_DELIVERY_COMPLETE)
        return OP_DELIVER;
    return flags & FI_TRANSMIT_COMPLETE ? OP_TRANSMIT : 0;
}

static struct send_mode mode_for(const struct ep *ep, uint64_t flags)
{
    uint64_t entry = (flags | ep->tx.forced_flags) & FI_COMPLETION;
    uint32_t level = completion_level(flags);
    bool needs_op = entry || level || flags & (FI_FENCE | FI_TRIGGER) || ep->cntrs.of[COUNT_SEND];
    return (struct send_mode){
        .inject_below = needs_op ? 0 : INJECT_MAX + 1,
        .size_max = flags & FI_INJECT ? INJECT_MAX : MESSAGE_MAX,
        .front_flags = FI_SEND | entry | (flags & FI_TRIGGER),
        .op_flags = level | (flags & FI_INJECT ? OP_COPY : 0) | (flags & FI_FENCE ? OP_FENCE : 0),
    };
}

static ALWAYS_INLINE int new_send(struct ep *ep, const struct fi_msg_tagged *request,
                                  struct remote to, uint32_t op_flags, const struct send_mode *mode,
                                  struct op **made)
{
    int error = ep_new_op(ep, request, op_flags, made);
    if (unlikely(error))
        return error;
    struct op *op = *made;
    if (unlikely(op->buffer.size > mode->size_max)) {
        op_free(op);
        return -FI_EMSGSIZE;
    }
    op->remote = to;
    op->complete = on_sent;
    op->front_flags = (mode->front_flags & ~FI_TRIGGER) | entry_kind(op_flags);
    return 0;
}

/* `kind` is made of OP_TAGGED and OP_DATA. */
static ALWAYS_INLINE int start_send(struct ep *ep, const struct fi_msg_tagged *request,
                                    uint32_t kind, const struct send_mode *mode)
{
    struct remote to;
    int error = av_view_get(&ep->view, request->addr, &to);
    if (unlikely(error))
        return error;

    uint32_t op_flags = kind | mode->op_flags;
    struct iovec first = request->iov_count > 0 ? *request->msg_iov : (struct iovec){0};
    if (request->iov_count <= 1 && first.iov_len < mode->inject_below) {
        struct envelope envelope = {request->tag, request->data, kind};
        error = send_inject(ep->endpoint, to, envelope, first.iov_base, first.iov_len);
        if (likely(error != -EAGAIN))
            return error;
        op_flags |= OP_COPY; /* Open MPI sends from its completion handlers, and cannot retry */
    }

    struct op *op;
    error = new_send(ep, request, to, op_flags, mode, &op);
    if (unlikely(error))
        return error;
    if (unlikely(mode->front_flags & FI_TRIGGER))
        return message_trigger(ep, op, request->addr);
    send_start(op);
    return 0;
}

static ALWAYS_INLINE ssize_t post_send(struct ep *ep, const struct fi_msg_tagged *request,
                                       uint32_t kind, const struct send_mode *mode)
{
    struct worker *worker = ep->worker;
    worker_lock(worker);
    int error = start_send(ep, request, kind, mode);
    worker_unlock(worker);
    return error;
}

/* A caller may retry without ever reading its queue. */
COLD ssize_t push_back(struct worker *worker)
{
    worker_wait(worker, NULL, NULL);
    return -FI_EAGAIN;
}

static ALWAYS_INLINE ssize_t inject(struct fid_ep *fid, const void *bytes, size_t size,
                                    fi_addr_t destination, struct envelope envelope)
{
    struct ep *ep = ep_of(fid);
    struct worker *worker = ep->worker;
    if (unlikely(size > INJECT_MAX))
        return -FI_EMSGSIZE;
    struct remote to;
    worker_lock(worker);
    int error = av_view_get(&ep->view, destination, &to);
    if (likely(!error))
        error = send_inject(ep->endpoint, to, envelope, bytes, size);
    if (unlikely(error == -EAGAIN))
        return push_back(worker);
    if (unlikely(ep->cntrs.of[COUNT_SEND]) && !error)
        cntr_add(ep->cntrs.of[COUNT_SEND], 1, 0);
    worker_unlock(worker);
    return error;
}

/* ---- The forms of call ---- */

static ALWAYS_INLINE ssize_t send_bytes(struct fid_ep *fid, const void *bytes, size_t size,
                                        fi_addr_t to, struct envelope envelope, void *context)
{
    struct iovec piece = {(void *)bytes, size};
    struct fi_msg_tagged request = {.msg_iov = &piece,
                                    .iov_count = 1,
                                    .addr = to,
                                    .tag = envelope.tag,
                                    .context = context,
                                    .data = envelope.data};
    return post_send(ep_of(fid), &request, envelope.flags, &ep_of(fid)->default_send);
}

static ALWAYS_INLINE int check_request(const struct fi_msg_tagged *request, uint64_t flags)
{
    if (unlikely(flags & ~SEND_FLAGS))
        return -FI_EBADFLAGS;
    return unlikely(request->iov_count > 0 && !request->msg_iov) ? -FI_EINVAL : 0;
}

static uint32_t with_data(uint32_t kind, uint64_t flags)
{
    return kind | (flags & FI_REMOTE_CQ_DATA ? OP_DATA : 0);
}

static ssize_t send_request(struct ep *ep, const struct fi_msg_tagged *request, uint32_t kind,
                            uint64_t flags)
{
    int error = check_request(request, flags);
    if (unlikely(error))
        return error;
    struct send_mode mode = mode_for(ep, flags);
    return post_send(ep, request, with_data(kind, flags), &mode);
}

int describe_send(struct ep *ep, const struct fi_msg_tagged *request, uint32_t kind, uint64_t flags,
                  struct call *call)
{
    struct send_mode mode = mode_for(ep, flags);
    struct remote to;
    int error = check_request(request, flags);
    if (!error)
        error = av_view_get(&ep->view, request->addr, &to);
    if (error)
        return error;
    call->peer = request->addr;
    return new_send(ep, request, to, with_data(kind, flags) | mode.op_flags, &mode, &call->op);
}

static ssize_t msg_send(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                        fi_addr_t to, void *context)
{
    (void)desc;
    return send_bytes(fid, bytes, size, to, (struct envelope){0}, context);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                            uint64_t data, fi_addr_t to, void *context)
{
    (void)desc;
    return send_bytes(fid, bytes, size, to, (struct envelope){0, data, OP_DATA}, context);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *pieces, void **desc, size_t count,
                         fi_addr_t to, void *context)
{
    struct fi_msg_tagged request = {pieces, desc, count, to, .context = context};
    return send_request(ep_of(fid), &request, 0, ep_of(fid)->tx.default_flags);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
    if (unlikely(!msg))
        return -FI_EINVAL;
    struct fi_msg_tagged request = untagged_request(msg);
    return send_request(ep_of(fid), &request, 0, flags);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *bytes, size_t size, fi_addr_t to)
{
    return inject(fid, bytes, size, to, (struct envelope){0});
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *bytes, size_t size, uint64_t data,
                              fi_addr_t to)
{
    return inject(fid, bytes, size, to, (struct envelope){0, data, OP_DATA});
}

static ssize_t tagged_send(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                           fi_addr_t to, uint64_t tag, void *context)
{
    (void)desc;
    return send_bytes(fid, bytes, size, to, (struct envelope){tag, 0, OP_TAGGED}, context);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                               uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
    (void)desc;
    struct envelope envelope = {tag, data, OP_TAGGED | OP_DATA};
    return send_bytes(fid, bytes, size, to, envelope, context);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *pieces, void **desc,
                            size_t count, fi_addr_t to, uint64_t tag, void *context)
{
    struct fi_msg_tagged request = {pieces, desc, count, to, tag, .context = context};
    return send_request(ep_of(fid), &request, OP_TAGGED, ep_of(fid)->tx.default_flags);
}

static ssize_t tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
    return likely(msg) ? send_request(ep_of(fid), msg, OP_TAGGED, flags) : -FI_EINVAL;
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *bytes, size_t size, fi_addr_t to,
                             uint64_t tag)
{
    return inject(fid, bytes, size, to, (struct envelope){tag, 0, OP_TAGGED});
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *bytes, size_t size, uint64_t data,
                                 fi_addr_t to, uint64_t tag)
{
    return inject(fid, bytes, size, to, (struct envelope){tag, data, OP_TAGGED | OP_DATA});
}

void ep_install_sends(struct ep *ep, void *refusal)
{
    ep->default_send = mode_for(ep, ep->tx.default_flags);
    INSTALL_CALL(ep, send, refusal);
    INSTALL_CALL(ep, sendv, refusal);
    INSTALL_CALL(ep, sendmsg, refusal);
    INSTALL_CALL(ep, senddata, refusal);
    INSTALL_CALL(ep, inject, refusal);
    INSTALL_CALL(ep, injectdata, refusal);
}
