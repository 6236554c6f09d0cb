/* Domains: each is one worker of the engine. */
#include "provider/atomic.h"
#include "provider/av.h"
#include "provider/cntr.h"
#include "provider/cq.h"
#include "provider/deferred.h"
#include "provider/ep.h"
#include "provider/eq.h"
#include "provider/info.h"
#include "provider/mpich.h"
#include "provider/poll_set.h"
#include "provider/refuse.h"
#include "provider/stx.h"

#include <stdlib.h>

void domain_adopt(struct domain *domain)
{
    worker_lock_for_control(domain->worker);
    domain->children++;
    worker_unlock_for_control(domain->worker);
}

int domain_retire_child(struct domain *domain, struct fid *child, int (*retire)(struct fid *child))
{
    worker_lock_for_control(domain->worker);
    int error = retire(child);
    if (!error)
        domain->children--;
    worker_unlock_for_control(domain->worker);
    return error;
}

int domain_close_child(struct domain *domain, struct fid *child, int (*retire)(struct fid *child))
{
    if (worker_is_inherited(domain->worker))
        return 0;
    int error = domain_retire_child(domain, child, retire);
    if (!error)
        free(child); /* every object starts with its fid */
    return error;
}

static int domain_bind(struct fid *fid, struct fid *object, uint64_t flags)
{
    struct domain *domain = CONTAINER_OF(fid, struct domain, fid.fid);
    if (flags & ~FI_REG_MR)
        return -FI_EBADFLAGS;
    worker_lock_for_control(domain->worker);
    int error = eq_bind(&domain->eq, object, domain->fabric);
    if (!error)
        domain->reports_regions = flags & FI_REG_MR;
    worker_unlock_for_control(domain->worker);
    return error;
}

static int domain_close(struct fid *fid)
{
    struct domain *domain = CONTAINER_OF(fid, struct domain, fid.fid);
    if (worker_is_inherited(domain->worker))
        return 0;
    worker_lock_for_control(domain->worker);
    bool busy = domain->children > 0;
    worker_unlock_for_control(domain->worker);
    if (busy)
        return -FI_EBUSY;
    worker_close(domain->worker);
    mpich_note_domain_closed(domain);
    eq_unbind(domain->eq);
    atomic_fetch_sub(&domain->fabric->children, 1);
    free(domain);
    return 0;
}

static struct fi_ops domain_fid_ops = FID_OPS(domain_close, domain_bind, work_queue_control);

static struct fi_ops_domain domain_ops = {
    .size = sizeof(struct fi_ops_domain),
    .av_open = av_open,
    .cq_open = cq_open,
    .endpoint = ep_open,
    .cntr_open = cntr_open,
    .scalable_ep = UNSUPPORTED,
    .poll_open = poll_set_open,
    .stx_ctx = stx_open,
    .srx_ctx = UNSUPPORTED,
    .query_atomic = atomic_query,
    .query_collective = UNSUPPORTED,
    .endpoint2 = UNSUPPORTED,
};

bool domain_is_ours(const struct fid_domain *fid)
{
    return fid->ops == &domain_ops;
}

static int start_worker(struct domain *domain)
{
    struct settings settings;
    int error = provider_settings(&settings);
    return error ? error : worker_open(&settings, &domain->worker);
}

int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
                void *context)
{
    if (!info || !opened || !info_is_met(info))
        return -FI_EINVAL;
    struct domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return -FI_ENOMEM;
    int error = start_worker(domain);
    if (error) {
        free(domain);
        return error;
    }
    domain->fid.fid = (struct fid){FI_CLASS_DOMAIN, context, &domain_fid_ops};
    domain->fid.ops = &domain_ops;
    domain->fid.mr = &mr_ops;
    domain->mr_naming = mr_naming_for(info->domain_attr ? info->domain_attr->mr_mode : 0);
    list_init(&domain->deferred);
    domain->fabric = fabric_of(fabric);
    atomic_fetch_add(&domain->fabric->children, 1);
    mpich_note_domain_open();
    *opened = &domain->fid;
    return 0;
}
