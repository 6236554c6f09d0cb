/* Reading and writing a peer's memory. */
#include "provider/initiator.h"

/* ---- Completion, of atomics too ---- */

void on_accessed(struct op *op)
{
    const struct ep *ep = op->owner;
    cntr_count(ep->cntrs.of[op->front_flags & FI_READ ? COUNT_READ : COUNT_WRITE], op->error);
    report_transmit(ep, op);
}

void on_injected(struct op *op)
{
    struct ep *ep = op->owner;
    ep->injected_accesses--;
    on_accessed(op);
}

/* ---- The one body ---- */

static int check_size(const struct op *op, const struct fi_rma_iov *target)
{
    if (op->buffer.size > (op->flags & OP_COPY ? INJECT_MAX : MESSAGE_MAX))
        return -FI_EMSGSIZE;
    return op->buffer.size == target->len ? 0 : -FI_EINVAL;
}

static ALWAYS_INLINE int describe(struct ep *ep, const struct fi_msg_rma *msg, uint64_t direction,
                                  uint64_t flags, struct call *call)
{
    struct fi_msg_tagged request = {.msg_iov = msg->msg_iov,
                                    .iov_count = msg->iov_count,
                                    .addr = msg->addr,
                                    .context = msg->context,
                                    .data = msg->data};
    int error = describe_access(ep, &request, FI_RMA | direction, flags, call);
    if (unlikely(error))
        return error;
    call->place = (struct place){msg->rma_iov->key, msg->rma_iov->addr};
    error = check_size(call->op, msg->rma_iov);
    if (unlikely(error))
        op_free(call->op);
    return error;
}

int describe_rma(struct ep *ep, const struct fi_msg_rma *msg, uint64_t direction, uint64_t flags,
                 struct call *call)
{
    if (unlikely(flags & ~ACCESS_FLAGS))
        return -FI_EBADFLAGS;
    if (unlikely(!msg || (msg->iov_count > 0 && !msg->msg_iov) ||
                 msg->rma_iov_count != RMA_IOV_LIMIT || !msg->rma_iov))
        return -FI_EINVAL;
    return describe(ep, msg, direction, flags, call);
}

/* ---- The forms of call ---- */

struct transfer {
    fi_addr_t peer;
    uint64_t address, key;
    void *context;
    uint64_t data;
};

static ALWAYS_INLINE ssize_t post_bytes(struct ep *ep, const void *bytes, size_t size,
                                        struct transfer transfer, uint64_t direction,
                                        uint64_t flags)
{
    struct iovec piece = {(void *)bytes, size};
    struct fi_rma_iov target = {transfer.address, size, transfer.key};
    struct fi_msg_rma msg = {&piece,           NULL,         1, transfer.peer, &target, 1,
                             transfer.context, transfer.data};
    struct call call;
    worker_lock(ep->worker);
    return submit_access(ep, describe(ep, &msg, direction, flags, &call), &call, direction, flags);
}

static ssize_t post_msg(struct ep *ep, const struct fi_msg_rma *msg, uint64_t direction,
                        uint64_t flags)
{
    struct call call;
    worker_lock(ep->worker);
    int error = describe_rma(ep, msg, direction, flags, &call);
    return submit_access(ep, error, &call, direction, flags & ~INJECT_CALL);
}

static ssize_t post_pieces(struct fid_ep *fid, const struct iovec *pieces, size_t count,
                           struct transfer transfer, uint64_t direction)
{
    struct buffer buffer;
    if (unlikely((count > 0 && !pieces) || !buffer_set_pieces(&buffer, pieces, count)))
        return -FI_EINVAL;
    struct fi_rma_iov target = {transfer.address, buffer.size, transfer.key};
    struct fi_msg_rma msg = {pieces, NULL, count, transfer.peer, &target, 1, transfer.context, 0};
    return post_msg(ep_of(fid), &msg, direction, ep_of(fid)->tx.default_flags);
}

static ssize_t rma_read(struct fid_ep *fid, void *bytes, size_t size, void *desc, fi_addr_t peer,
                        uint64_t address, uint64_t key, void *context)
{
    (void)desc;
    struct transfer transfer = {peer, address, key, context, 0};
    return post_bytes(ep_of(fid), bytes, size, transfer, FI_READ, ep_of(fid)->tx.default_flags);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *pieces, void **desc, size_t count,
                         fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    (void)desc;
    struct transfer transfer = {peer, address, key, context, 0};
    return post_pieces(fid, pieces, count, transfer, FI_READ);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
    return post_msg(ep_of(fid), msg, FI_READ, flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                         fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    (void)desc;
    struct transfer transfer = {peer, address, key, context, 0};
    return post_bytes(ep_of(fid), bytes, size, transfer, FI_WRITE, ep_of(fid)->tx.default_flags);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *bytes, size_t size, void *desc,
                             uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
                             void *context)
{
    (void)desc;
    struct transfer transfer = {peer, address, key, context, data};
    uint64_t flags = ep_of(fid)->tx.default_flags | FI_REMOTE_CQ_DATA;
    return post_bytes(ep_of(fid), bytes, size, transfer, FI_WRITE, flags);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *pieces, void **desc, size_t count,
                          fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    (void)desc;
    struct transfer transfer = {peer, address, key, context, 0};
    return post_pieces(fid, pieces, count, transfer, FI_WRITE);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
    return post_msg(ep_of(fid), msg, FI_WRITE, flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *bytes, size_t size, fi_addr_t peer,
                          uint64_t address, uint64_t key)
{
    struct transfer transfer = {peer, address, key, NULL, 0};
    return post_bytes(ep_of(fid), bytes, size, transfer, FI_WRITE, INJECT_CALL | FI_INJECT);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *bytes, size_t size, uint64_t data,
                              fi_addr_t peer, uint64_t address, uint64_t key)
{
    struct transfer transfer = {peer, address, key, NULL, data};
    uint64_t flags = INJECT_CALL | FI_INJECT | FI_REMOTE_CQ_DATA;
    return post_bytes(ep_of(fid), bytes, size, transfer, FI_WRITE, flags);
}

void ep_install_rma(struct ep *ep, void *refusal)
{
#define ENTRY(name, direction) .name = access_entry(ep, FI_RMA | (direction), refusal, rma_##name)
    ep->rma_ops = (struct fi_ops_rma){
        .size = sizeof(struct fi_ops_rma),
        ENTRY(read, FI_READ),
        ENTRY(readv, FI_READ),
        ENTRY(readmsg, FI_READ),
        ENTRY(write, FI_WRITE),
        ENTRY(writev, FI_WRITE),
        ENTRY(writemsg, FI_WRITE),
        ENTRY(writedata, FI_WRITE),
        ENTRY(inject, FI_WRITE),
        ENTRY(injectdata, FI_WRITE),
    };
#undef ENTRY
}
