/* Receiving, with peek, claim and discard. */
#include "provider/call.h"

/* MPICH passes FI_REMOTE_CQ_DATA on receives, where it means nothing. */
#define COMMON_FLAGS (FI_COMPLETION | FI_TRIGGER | FI_REMOTE_CQ_DATA | IGNORED_FLAGS)
#define PROBE_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)

/* ---- Completion ---- */

/* A multiple receive ends with an entry of its own, even where completion is selective. */
static COLD void describe_release(struct op *op)
{
    op->front_flags = (op->error ? op->front_flags : FI_COMPLETION) | FI_MULTI_RECV;
    op->length = 0;
    fabric_op_of(op)->source = FI_ADDR_NOTAVAIL;
    op->buffer.pieces[0].iov_base = NULL;
}

static ALWAYS_INLINE void report_receive(struct op *op)
{
    const struct ep *ep = op->owner;
    if (unlikely(op->flags & OP_MULTI)) {
        describe_release(op);
    } else {
        op->front_flags |= op->flags & OP_DATA ? FI_REMOTE_CQ_DATA : 0;
        ep_name_source(ep, op, op->match.entry.source, op->remote);
    }
    cq_report(ep->rx.cq, op);
}

/* The release of a multiple receive is no message. */
static void on_received(struct op *op)
{
    const struct ep *ep = op->owner;
    if (unlikely(ep->cntrs.of[COUNT_RECV]) && (op->error || !(op->flags & OP_MULTI)))
        cntr_count(ep->cntrs.of[COUNT_RECV], op->error);
    report_receive(op);
}

/* Looking at a message or discarding it does not count as receiving it. */
static void on_probed(struct op *op)
{
    report_receive(op);
}

/* ---- Posting ---- */

/* `kind` is OP_TAGGED or 0. */
static ALWAYS_INLINE int check_request(const struct fi_msg_tagged *request, uint32_t kind,
                                       uint64_t flags)
{
    if (unlikely(flags & ~(COMMON_FLAGS | (kind ? 0 : FI_MULTI_RECV))))
        return -FI_EBADFLAGS;
    if (unlikely(request->iov_count > 0 && !request->msg_iov))
        return -FI_EINVAL;
    /* An entry has one pointer to say where its message is. */
    return unlikely(flags & FI_MULTI_RECV && request->iov_count != 1) ? -FI_EINVAL : 0;
}

static ALWAYS_INLINE fi_addr_t source_of(const struct ep *ep, const struct fi_msg_tagged *request)
{
    return request->addr | ep->source_mask;
}

static ALWAYS_INLINE int new_receive(struct ep *ep, const struct fi_msg_tagged *request,
                                     uint32_t op_flags, uint64_t flags, struct op **made)
{
    struct remote from = {0};
    int error = 0;
    if (source_of(ep, request) != FI_ADDR_UNSPEC)
        error = av_view_get(&ep->view, request->addr, &from);
    if (likely(!error))
        error = ep_new_op(ep, request, op_flags, made);
    if (unlikely(error))
        return error;
    struct op *op = *made;
    op->remote = from;
    op->data = 0;
    op->match.ignore = request->ignore;
    op->complete = on_received;
    op->front_flags =
        FI_RECV | entry_kind(op_flags) | ((flags | ep->rx.forced_flags) & FI_COMPLETION);
    return 0;
}

static ALWAYS_INLINE ssize_t post_receive(struct ep *ep, const struct fi_msg_tagged *request,
                                          uint32_t op_flags, uint64_t flags)
{
    struct worker *worker = ep->worker;
    struct op *op;
    worker_lock(worker);
    int error = new_receive(ep, request, op_flags, flags, &op);
    if (likely(!error) && unlikely(flags & FI_TRIGGER))
        error = message_trigger(ep, op, source_of(ep, request));
    else if (likely(!error))
        recv_start(op);
    worker_unlock(worker);
    return error;
}

/* ---- Peeking and claiming ---- */

/* A claimed message waits in the caller's fi_context. */
static void **claim_slot(void *context)
{
    return &((struct fi_context *)context)->internal[0];
}

struct peek {
    struct op *op;
    uint64_t flags;
};

/* Completes the operation only if it finds a message. */
static bool peek_once(const struct peek *peek)
{
    struct op *op = peek->op;
    struct message *message = NULL;
    bool found = recv_peek(op, peek->flags & (FI_CLAIM | FI_DISCARD) ? &message : NULL);
    if (peek->flags & FI_CLAIM)
        *claim_slot(op->context) = message;
    if (found && peek->flags & FI_DISCARD) {
        recv_claimed(op, message);
    } else if (found) {
        op->error = 0; /* having no buffer is no truncation */
        on_probed(op);
    }
    return found;
}

static bool peek_or_fail(void *context)
{
    const struct peek *peek = context;
    if (peek_once(peek))
        return true;
    if (!peek->op->error)
        peek->op->error = ENOMSG;
    on_probed(peek->op);
    return false;
}

static void claim(struct op *op)
{
    struct message *message = *claim_slot(op->context);
    *claim_slot(op->context) = NULL;
    recv_claimed(op, message);
}

static int check_probe(void *context, uint64_t flags)
{
    uint64_t probe = flags & PROBE_FLAGS;
    if (probe == FI_DISCARD || probe == PROBE_FLAGS || flags & FI_TRIGGER)
        return -FI_EBADFLAGS;
    if (flags & FI_CLAIM && (!context || (!(flags & FI_PEEK) && !*claim_slot(context))))
        return -FI_EINVAL;
    return 0;
}

static NOINLINE ssize_t post_probe(struct ep *ep, struct fi_msg_tagged request, uint64_t flags)
{
    if (flags & (FI_PEEK | FI_DISCARD))
        request.iov_count = 0;
    int error = check_request(&request, OP_TAGGED, flags & ~PROBE_FLAGS);
    if (!error)
        error = check_probe(request.context, flags);
    if (error)
        return error;
    if (!(flags & FI_PEEK))
        request.addr = FI_ADDR_UNSPEC; /* Open MPI claims with address 0 */

    struct op *op = NULL;
    worker_lock(ep->worker);
    error =
        new_receive(ep, &request, OP_TAGGED | (flags & FI_DISCARD ? OP_DISCARD : 0), flags, &op);
    if (!error && flags & FI_DISCARD)
        op->complete = on_probed;
    if (!error && !(flags & FI_PEEK))
        claim(op);
    /* A caller that only peeks always has an entry to read, so its queue never makes progress: a
     * miss does. */
    struct peek peek = {op, flags};
    if (!error && flags & FI_PEEK && !peek_once(&peek))
        worker_wait(ep->worker, peek_or_fail, &peek);
    else
        worker_unlock(ep->worker);
    return error;
}

/* ---- The forms of call ---- */

static uint32_t with_multi(uint32_t kind, uint64_t flags)
{
    return kind | (flags & FI_MULTI_RECV ? OP_MULTI : 0);
}

static ALWAYS_INLINE ssize_t receive_request(struct ep *ep, const struct fi_msg_tagged *request,
                                             uint32_t kind, uint64_t flags)
{
    int error = check_request(request, kind, flags);
    return unlikely(error) ? error : post_receive(ep, request, with_multi(kind, flags), flags);
}

int describe_receive(struct ep *ep, const struct fi_msg_tagged *request, uint32_t kind,
                     uint64_t flags, struct call *call)
{
    int error = check_request(request, kind, flags);
    call->peer = source_of(ep, request);
    return error ? error : new_receive(ep, request, with_multi(kind, flags), flags, &call->op);
}

static ssize_t msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
    if (unlikely(!msg))
        return -FI_EINVAL;
    struct fi_msg_tagged request = untagged_request(msg);
    return receive_request(ep_of(fid), &request, 0, flags);
}

static ssize_t msg_recvv(struct fid_ep *fid, const struct iovec *pieces, void **desc, size_t count,
                         fi_addr_t from, void *context)
{
    struct fi_msg msg = {pieces, desc, count, from, .context = context};
    return msg_recvmsg(fid, &msg, ep_of(fid)->rx.default_flags);
}

static ssize_t msg_recv(struct fid_ep *fid, void *bytes, size_t size, void *desc, fi_addr_t from,
                        void *context)
{
    return msg_recvv(fid, &(struct iovec){bytes, size}, &desc, 1, from, context);
}

static ssize_t tagged_recvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
    if (unlikely(!msg))
        return -FI_EINVAL;
    if (flags & PROBE_FLAGS)
        return post_probe(ep_of(fid), *msg, flags);
    return receive_request(ep_of(fid), msg, OP_TAGGED, flags);
}

static ssize_t tagged_recvv(struct fid_ep *fid, const struct iovec *pieces, void **desc,
                            size_t count, fi_addr_t from, uint64_t tag, uint64_t ignore,
                            void *context)
{
    struct fi_msg_tagged request = {pieces, desc, count, from, tag, ignore, .context = context};
    return tagged_recvmsg(fid, &request, ep_of(fid)->rx.default_flags & ~FI_MULTI_RECV);
}

static ssize_t tagged_recv(struct fid_ep *fid, void *bytes, size_t size, void *desc, fi_addr_t from,
                           uint64_t tag, uint64_t ignore, void *context)
{
    (void)desc;
    struct iovec piece = {bytes, size};
    struct fi_msg_tagged request = {&piece, NULL, 1, from, tag, ignore, .context = context};
    return post_receive(ep_of(fid), &request, OP_TAGGED, ep_of(fid)->rx.default_flags);
}

void ep_install_receives(struct ep *ep, void *refusal)
{
    INSTALL_CALL(ep, recv, refusal);
    INSTALL_CALL(ep, recvv, refusal);
    INSTALL_CALL(ep, recvmsg, refusal);
}
