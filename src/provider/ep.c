/* An endpoint's life: opening, binding, enabling, options and closing. */
#include "provider/ep.h"

#include "provider/cntr.h"
#include "provider/info.h"
#include "provider/refuse.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

enum { DEFAULT_MIN_MULTI_RECV = 64 };

static const uint64_t counted_events[EP_COUNTED_EVENTS] = {FI_READ, FI_WRITE, FI_REMOTE_READ,
                                                           FI_REMOTE_WRITE};

static struct ep *ep_of_fid(struct fid *fid)
{
    return CONTAINER_OF(fid, struct ep, fid.fid);
}

/* ---- Binding ---- */

static int bind_av(struct ep *ep, struct av *av, uint64_t flags)
{
    if (av->domain != ep->domain)
        return -FI_EDOMAIN;
    if (flags)
        return -FI_EBADFLAGS;
    if (ep->view.av)
        return -FI_EINVAL;
    int error = ep->caps & FI_SOURCE ? av_index_sources(av) : 0;
    if (!error)
        av_view_open(&ep->view, av, ep->endpoint);
    return error;
}

static void bind_side(struct ep_side *side, struct cq *cq, uint64_t flags)
{
    side->cq = cq;
    side->forced_flags = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
    cq->bindings++;
}

static int bind_cq(struct ep *ep, struct cq *cq, uint64_t flags)
{
    if (cq->domain != ep->domain)
        return -FI_EDOMAIN;
    if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
        !(flags & (FI_TRANSMIT | FI_RECV)))
        return -FI_EBADFLAGS;
    if ((flags & FI_TRANSMIT && ep->tx.cq) || (flags & FI_RECV && ep->rx.cq))
        return -FI_EINVAL;
    if (flags & FI_TRANSMIT)
        bind_side(&ep->tx, cq, flags);
    if (flags & FI_RECV)
        bind_side(&ep->rx, cq, flags);
    return 0;
}

static int bind_cntr(struct ep *ep, struct cntr *cntr, uint64_t flags)
{
    if (cntr->domain != ep->domain)
        return -FI_EDOMAIN;
    if (flags & (FI_SEND | FI_RECV))
        return -FI_ENOSYS;
    if (flags & ~(FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE))
        return -FI_EBADFLAGS;
    for (size_t i = 0; i < EP_COUNTED_EVENTS; i++)
        if (flags & counted_events[i] && ep->cntrs[i])
            return -FI_EINVAL;
    for (size_t i = 0; i < EP_COUNTED_EVENTS; i++) {
        if (flags & counted_events[i]) {
            ep->cntrs[i] = cntr;
            cntr->bindings++;
        }
    }
    return 0;
}

static int bind_object(struct ep *ep, struct fid *object, uint64_t flags)
{
    switch (object ? object->fclass : FI_CLASS_UNSPEC) {
    case FI_CLASS_AV:
        return bind_av(ep, CONTAINER_OF(object, struct av, fid.fid), flags);
    case FI_CLASS_CQ:
        return bind_cq(ep, CONTAINER_OF(object, struct cq, fid.fid), flags);
    case FI_CLASS_CNTR:
        return bind_cntr(ep, CONTAINER_OF(object, struct cntr, fid.fid), flags);
    default:
        return -FI_EINVAL;
    }
}

static int ep_bind(struct fid *fid, struct fid *object, uint64_t flags)
{
    struct ep *ep = ep_of_fid(fid);
    worker_lock(ep->worker);
    int error = ep->enabled ? -FI_EOPBADSTATE : bind_object(ep, object, flags);
    worker_unlock(ep->worker);
    return error;
}

/* ---- Control ---- */

static void *refusal_for(const struct ep *ep, const struct ep_side *side, uint64_t direction)
{
    if (!ep->enabled)
        return DISABLED;
    if (!(ep->caps & direction))
        return INCAPABLE;
    return side->cq ? NULL : WITHOUT_CQ;
}

static void install_calls(struct ep *ep)
{
    ep_install_sends(ep, refusal_for(ep, &ep->tx, FI_SEND));
    ep_install_receives(ep, refusal_for(ep, &ep->rx, FI_RECV));
}

/* One queue is enough: some clients never use the other direction, and bind none for it. */
static int enable(struct ep *ep)
{
    if (!ep->tx.cq && !ep->rx.cq)
        return -FI_ENOCQ;
    if (!ep->view.av)
        return -FI_ENOAV;
    ep->enabled = true;
    install_calls(ep);
    return 0;
}

/* `flags` must name exactly one direction. */
static struct ep_side *named_side(struct ep *ep, const uint64_t *flags)
{
    uint64_t direction = flags ? *flags & (FI_TRANSMIT | FI_RECV) : 0;
    if (direction == FI_TRANSMIT)
        return &ep->tx;
    return direction == FI_RECV ? &ep->rx : NULL;
}

static int get_default_flags(struct ep *ep, uint64_t *flags)
{
    const struct ep_side *side = named_side(ep, flags);
    if (!side)
        return -FI_EINVAL;
    *flags = side->default_flags;
    return 0;
}

static int set_default_flags(struct ep *ep, const uint64_t *flags)
{
    struct ep_side *side = named_side(ep, flags);
    if (!side)
        return -FI_EINVAL;
    uint64_t wanted = *flags & ~(FI_TRANSMIT | FI_RECV);
    if (wanted & ~(side == &ep->tx ? TX_OP_FLAGS : RX_OP_FLAGS))
        return -FI_EBADFLAGS;
    side->default_flags = wanted;
    install_calls(ep);
    return 0;
}

static int ep_control(struct fid *fid, int command, void *argument)
{
    struct ep *ep = ep_of_fid(fid);
    int error = -FI_ENOSYS;
    worker_lock(ep->worker);
    if (command == FI_ENABLE)
        error = enable(ep);
    else if (command == FI_GETOPSFLAG)
        error = get_default_flags(ep, argument);
    else if (command == FI_SETOPSFLAG)
        error = set_default_flags(ep, argument);
    worker_unlock(ep->worker);
    return error;
}

/* Finding nothing is no error: the receive may just have matched. */
static ssize_t ep_cancel(struct fid *fid, void *context)
{
    struct ep *ep = ep_of_fid(fid);
    worker_lock(ep->worker);
    recv_cancel(ep->endpoint, context);
    worker_unlock(ep->worker);
    return 0;
}

/* ---- Options and names ---- */

/* libfabric's way to return a value: the caller learns the size even if it had too little room. */
static int copy_out(void *to, size_t *room, const void *value, size_t size)
{
    if (!room)
        return -FI_EINVAL;
    bool fits = to && *room >= size;
    if (to)
        memcpy(to, value, min_u64(*room, size));
    *room = size;
    return fits ? 0 : -FI_ETOOSMALL;
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *size)
{
    struct ep *ep = ep_of_fid(fid);
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    worker_lock(ep->worker);
    int error = copy_out(value, size, &ep->min_multi_recv, sizeof ep->min_multi_recv);
    worker_unlock(ep->worker);
    return error;
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t size)
{
    struct ep *ep = ep_of_fid(fid);
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    if (!value || size != sizeof ep->min_multi_recv)
        return -FI_EINVAL;
    worker_lock(ep->worker);
    memcpy(&ep->min_multi_recv, value, size);
    endpoint_set_min_multi_recv(ep->endpoint, ep->min_multi_recv);
    worker_unlock(ep->worker);
    return 0;
}

static int ep_getname(struct fid *fid, void *name, size_t *size)
{
    struct ep *ep = ep_of_fid(fid);
    worker_lock(ep->worker);
    struct address address = endpoint_address(ep->endpoint);
    worker_unlock(ep->worker);
    return copy_out(name, size, &address, sizeof address);
}

/* ---- Opening and closing ---- */

static int ep_retire(struct fid *fid)
{
    struct ep *ep = ep_of_fid(fid);
    if (ep->view.av)
        av_view_close(&ep->view);
    endpoint_close(ep->endpoint);
    if (ep->tx.cq)
        ep->tx.cq->bindings--;
    if (ep->rx.cq)
        ep->rx.cq->bindings--;
    for (size_t i = 0; i < EP_COUNTED_EVENTS; i++)
        if (ep->cntrs[i])
            ep->cntrs[i]->bindings--;
    return 0;
}

static int ep_close(struct fid *fid)
{
    return domain_close_child(ep_of_fid(fid)->domain, fid, ep_retire);
}

static struct fi_ops ep_fid_ops = FID_OPS(ep_close, ep_bind, ep_control);

static struct fi_ops_ep ep_ops = {
    .size = sizeof(struct fi_ops_ep),
    .cancel = ep_cancel,
    .getopt = ep_getopt,
    .setopt = ep_setopt,
    .tx_ctx = UNSUPPORTED,
    .rx_ctx = UNSUPPORTED,
    .rx_size_left = UNSUPPORTED,
    .tx_size_left = UNSUPPORTED,
};

static struct fi_ops_cm cm_ops = {
    .size = sizeof(struct fi_ops_cm),
    .getname = ep_getname,
    .setname = UNSUPPORTED,
    .getpeer = UNSUPPORTED,
    .connect = UNSUPPORTED,
    .listen = UNSUPPORTED,
    .accept = UNSUPPORTED,
    .reject = UNSUPPORTED,
    .shutdown = UNSUPPORTED,
    .join = UNSUPPORTED,
};

static void configure(struct ep *ep, const struct fi_info *info, void *context)
{
    ep->fid = (struct fid_ep){
        .fid = {FI_CLASS_EP, context, &ep_fid_ops},
        .ops = &ep_ops,
        .cm = &cm_ops,
        .msg = &ep->msg_ops,
        .tagged = &ep->tagged_ops,
        .rma = &unsupported_rma,
        .atomic = &unsupported_atomic,
        .collective = &unsupported_collective,
    };
    ep->msg_ops.size = sizeof ep->msg_ops;
    ep->tagged_ops.size = sizeof ep->tagged_ops;
    ep->caps = info_caps(info->caps);
    ep->source_mask = info->caps & FI_DIRECTED_RECV ? 0 : FI_ADDR_UNSPEC;
    ep->tx.default_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
    ep->rx.default_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
    ep->min_multi_recv = DEFAULT_MIN_MULTI_RECV;
    install_calls(ep);
}

int ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened, void *context)
{
    if (!info || !opened || !info_is_met(info))
        return -FI_EINVAL;
    struct ep *ep = calloc(1, sizeof *ep);
    if (!ep)
        return -FI_ENOMEM;
    ep->domain = domain_of(domain);
    ep->worker = ep->domain->worker;
    configure(ep, info, context);

    worker_lock(ep->worker);
    static const struct endpoint_hooks hooks = {.lost_sends = ep_report_lost_sends};
    struct endpoint_config config = {.hooks = &hooks, .owner = ep};
    int error = endpoint_open(ep->worker, &config, &ep->endpoint);
    if (!error)
        endpoint_set_min_multi_recv(ep->endpoint, ep->min_multi_recv);
    worker_unlock(ep->worker);
    if (error) {
        free(ep);
        return error;
    }
    domain_adopt(ep->domain);
    *opened = &ep->fid;
    return 0;
}
