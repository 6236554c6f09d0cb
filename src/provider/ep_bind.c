/* What an endpoint is bound to: its vector, queues, counters and transmit context. */
#include "provider/ep.h"
#include "provider/eq.h"
#include "provider/membership.h"
#include "provider/stx.h"

static int bind_av(struct ep *ep, struct av *av, uint64_t flags)
{
    if (av->domain != ep->domain)
        return -FI_EDOMAIN;
    if (flags)
        return -FI_EBADFLAGS;
    if (ep->view.av)
        return -FI_EINVAL;
    int error = ep->caps & FI_SOURCE ? av_index_sources(av) : 0;
    if (error)
        return error;
    av_view_open(&ep->view, av, ep->endpoint);
    ep_join_job(ep->original);
    return 0;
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

static int bind_stx(struct ep *ep, struct stx *stx, uint64_t flags)
{
    if (stx->domain != ep->domain)
        return -FI_EDOMAIN;
    if (flags)
        return -FI_EBADFLAGS;
    if (ep->stx)
        return -FI_EINVAL;
    ep->stx = stx;
    atomic_fetch_add(&stx->bindings, 1);
    if (!ep->tx.default_flags)
        ep->tx.default_flags = stx->default_flags;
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
        return cntr_bind(&ep->cntrs, ep->domain, CONTAINER_OF(object, struct cntr, fid.fid), flags);
    case FI_CLASS_STX_CTX:
        return bind_stx(ep, CONTAINER_OF(object, struct stx, fid.fid), flags);
    case FI_CLASS_EQ:
        return flags ? -FI_EBADFLAGS : eq_bind(&ep->eq, object, ep->domain->fabric);
    default:
        return -FI_EINVAL;
    }
}

int ep_bind(struct fid *fid, struct fid *object, uint64_t flags)
{
    struct ep *ep = ep_of_fid(fid)->original;
    worker_lock_for_control(ep->worker);
    int error = ep->enabled ? -FI_EOPBADSTATE : bind_object(ep, object, flags);
    worker_unlock_for_control(ep->worker);
    return error;
}

void ep_unbind(struct ep *ep)
{
    if (ep->tx.cq)
        ep->tx.cq->bindings--;
    if (ep->rx.cq)
        ep->rx.cq->bindings--;
    if (ep->stx)
        atomic_fetch_sub(&ep->stx->bindings, 1);
    cntr_unbind(&ep->cntrs);
    eq_unbind(ep->eq);
}
