/* What an application may ask of an endpoint beside transfers: cancelling, options and its name. */
#include "provider/deferred.h"
#include "provider/ep.h"
#include "provider/refuse.h"

#include <rdma/fi_cm.h>

/* Finding nothing is no error: the receive may just have matched. */
static ssize_t ep_cancel(struct fid *fid, void *context)
{
    struct ep *ep = ep_of_fid(fid)->original;
    worker_lock(ep->worker);
    bool found = recv_cancel(ep->endpoint, context);
    ep_for_each_alias (each, ep)
        found = found || deferred_cancel(each, context);
    worker_unlock(ep->worker);
    return 0;
}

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
    struct ep *ep = ep_of_fid(fid)->original;
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    worker_lock_for_control(ep->worker);
    int error = copy_out(value, size, &ep->min_multi_recv, sizeof ep->min_multi_recv);
    worker_unlock_for_control(ep->worker);
    return error;
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t size)
{
    struct ep *ep = ep_of_fid(fid)->original;
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    if (!value || size != sizeof ep->min_multi_recv)
        return -FI_EINVAL;
    worker_lock_for_control(ep->worker);
    memcpy(&ep->min_multi_recv, value, size);
    endpoint_set_min_multi_recv(ep->endpoint, ep->min_multi_recv);
    worker_unlock_for_control(ep->worker);
    return 0;
}

static int ep_getname(struct fid *fid, void *name, size_t *size)
{
    struct ep *ep = ep_of_fid(fid)->original;
    worker_lock_for_control(ep->worker);
    struct address address = endpoint_address(ep->endpoint);
    worker_unlock_for_control(ep->worker);
    return copy_out(name, size, &address, sizeof address);
}

struct fi_ops_ep ep_ops = {
    .size = sizeof(struct fi_ops_ep),
    .cancel = ep_cancel,
    .getopt = ep_getopt,
    .setopt = ep_setopt,
    .tx_ctx = UNSUPPORTED,
    .rx_ctx = UNSUPPORTED,
    .rx_size_left = UNSUPPORTED,
    .tx_size_left = UNSUPPORTED,
};

struct fi_ops_cm ep_cm_ops = {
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
