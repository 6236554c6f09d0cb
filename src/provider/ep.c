/* An endpoint's life: opening, enabling, aliases and closing. */
#include "provider/ep.h"

#include "provider/deferred.h"
#include "provider/info.h"
#include "provider/membership.h"
#include "provider/refuse.h"

#include <stdlib.h>

enum { DEFAULT_MIN_MULTI_RECV = 64 };

/* ---- Control ---- */

static void *refusal_for(const struct ep *ep, const struct ep_side *side, bool is_capable)
{
    if (!ep->enabled)
        return DISABLED;
    if (!is_capable)
        return INCAPABLE;
    return side->cq ? NULL : WITHOUT_CQ;
}

static void install_calls(struct ep *ep)
{
    void *access_refusal = refusal_for(ep, &ep->tx, ep->caps & INITIATOR_CAPS);
    ep_install_sends(ep, refusal_for(ep, &ep->tx, ep->caps & FI_SEND));
    ep_install_receives(ep, refusal_for(ep, &ep->rx, ep->caps & FI_RECV));
    ep_install_rma(ep, access_refusal);
    ep_install_atomics(ep, access_refusal);
}

static void copy_bindings(struct ep_side *side, const struct ep_side *from)
{
    side->cq = from->cq;
    side->forced_flags = from->forced_flags;
}

/* For the original too. Its bindings are final by now. */
static void activate(struct ep *ep)
{
    const struct ep *original = ep->original;
    if (ep != original) {
        copy_bindings(&ep->tx, &original->tx);
        copy_bindings(&ep->rx, &original->rx);
        ep->cntrs = original->cntrs;
    }
    if (!ep->view.av)
        av_view_open(&ep->view, original->view.av, ep->endpoint);
    ep->enabled = true;
    install_calls(ep);
}

/* One queue is enough: some clients never use the other direction, and bind none for it. An
 * endpoint that is only a target of reads and writes needs none. */
static int enable(struct ep *ep)
{
    if (!ep->tx.cq && !ep->rx.cq && ep->needs_cq)
        return -FI_ENOCQ;
    if (!ep->view.av)
        return -FI_ENOAV;
    ep_for_each_alias (each, ep)
        if (!each->enabled)
            activate(each);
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

static struct ep *find_closed_alias(const struct ep *ep)
{
    ep_for_each_alias (alias, ep)
        if (alias->is_closed)
            return alias;
    return NULL;
}

static void link_tables(struct ep *ep)
{
    ep->fid.msg = &ep->msg_ops;
    ep->fid.tagged = &ep->tagged_ops;
    ep->fid.rma = &ep->rma_ops;
    ep->fid.atomic = &ep->atomic_ops;
}

static struct ep *new_alias(struct ep *original)
{
    struct ep *alias = malloc(sizeof *alias);
    if (!alias)
        return NULL;
    *alias = *original;
    alias->view = (struct av_view){0};
    alias->injected_accesses = 0;
    alias->is_closed = true;
    link_tables(alias);
    list_append(&original->family, &alias->family);
    if (original->enabled)
        activate(alias);
    return alias;
}

static int open_alias(struct ep *ep, const struct fi_alias *request)
{
    if (!request || !request->fid)
        return -FI_EINVAL;
    struct ep *alias = find_closed_alias(ep);
    if (!alias && !(alias = new_alias(ep->original)))
        return -FI_ENOMEM;
    alias->tx.default_flags = ep->tx.default_flags;
    alias->rx.default_flags = ep->rx.default_flags;
    int error = set_default_flags(alias, &request->flags);
    if (error)
        return error;
    alias->is_closed = false;
    *request->fid = &alias->fid.fid;
    return 0;
}

static int ep_control(struct fid *fid, int command, void *argument)
{
    struct ep *ep = ep_of_fid(fid);
    int error = -FI_ENOSYS;
    worker_lock_for_control(ep->worker);
    if (command == FI_ENABLE)
        error = enable(ep->original);
    else if (command == FI_ALIAS)
        error = open_alias(ep, argument);
    else if (command == FI_GETOPSFLAG)
        error = get_default_flags(ep, argument);
    else if (command == FI_SETOPSFLAG)
        error = set_default_flags(ep, argument);
    worker_unlock_for_control(ep->worker);
    return error;
}

/* ---- Opening and closing ---- */

static int ep_retire(struct fid *fid)
{
    struct ep *ep = ep_of_fid(fid);
    ep_for_each_alias (each, ep)
        if (each != ep && !each->is_closed)
            return -FI_EBUSY;
    ep_for_each_alias (each, ep)
        deferred_drop(each);
    ep_leave_job(ep);
    /* libfabric lets closing drop what is pending. But MPI promises to deliver a send whose request
     * was freed, and MPICH closes without waiting for one. */
    if (worker_is_launched(ep->worker))
        endpoint_finish_sends(ep->endpoint);
    ep_for_each_alias (each, ep)
        if (each->view.av)
            av_view_close(&each->view);
    endpoint_close(ep->endpoint);
    ep_unbind(ep);
    list_for_each_safe (at, &ep->family)
        free(CONTAINER_OF(at, struct ep, family));
    return 0;
}

static int ep_close(struct fid *fid)
{
    struct ep *ep = ep_of_fid(fid);
    if (ep == ep->original)
        return domain_close_child(ep->domain, fid, ep_retire);
    if (!worker_is_inherited(ep->worker)) {
        worker_lock_for_control(ep->worker);
        ep->is_closed = true;
        worker_unlock_for_control(ep->worker);
    }
    return 0;
}

static struct fi_ops ep_fid_ops = FID_OPS(ep_close, ep_bind, ep_control);

static void configure(struct ep *ep, const struct fi_info *info, void *context)
{
    ep->fid = (struct fid_ep){
        .fid = {FI_CLASS_EP, context, &ep_fid_ops},
        .ops = &ep_ops,
        .cm = &ep_cm_ops,
        .collective = &unsupported_collective,
    };
    link_tables(ep);
    ep->original = ep;
    list_init(&ep->family);
    ep->msg_ops.size = sizeof ep->msg_ops;
    ep->tagged_ops.size = sizeof ep->tagged_ops;
    ep->caps = info_caps(info->caps);
    ep->needs_cq = ep->caps & (FI_SEND | FI_RECV | INITIATOR_CAPS);
    /* Charm++ asks only for FI_REMOTE_READ, and then reads. libfabric's own providers let it. */
    if (ep->caps & ACCESS_KIND_CAPS)
        ep->caps |= INITIATOR_CAPS;
    ep->msg_order = info->tx_attr ? info->tx_attr->msg_order : 0;
    ep->source_mask = info->caps & FI_DIRECTED_RECV ? 0 : FI_ADDR_UNSPEC;
    ep->tx.default_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
    ep->rx.default_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
    ep->min_multi_recv = DEFAULT_MIN_MULTI_RECV;
    install_calls(ep);
}

static void on_resolved(void *owner, const struct peer *named, const struct address *address)
{
    struct ep *ep = owner;
    if (ep->view.av)
        av_resolve(ep->view.av, ep->endpoint, named, address);
}

static int open_endpoint(struct ep *ep, const struct address *source)
{
    static const struct endpoint_hooks hooks = {
        .lost_sends = ep_report_lost_sends,
        .accessed = ep_report_access,
        .resolved = on_resolved,
    };
    struct endpoint_config config = {
        .hooks = &hooks,
        .owner = ep,
        .rights = mr_rights_for(ep->caps),
        .service = source && source->port != 0 ? source : NULL,
    };
    worker_lock_for_control(ep->worker);
    int error = endpoint_open(ep->worker, &config, &ep->endpoint);
    if (!error)
        endpoint_set_min_multi_recv(ep->endpoint, ep->min_multi_recv);
    worker_unlock_for_control(ep->worker);
    return error;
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

    int error = open_endpoint(ep, info->src_addr);
    if (error) {
        free(ep);
        return error;
    }
    domain_adopt(ep->domain);
    *opened = &ep->fid;
    return 0;
}
