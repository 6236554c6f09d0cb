#include "provider/mr.h"

#include "provider/cntr.h"
#include "provider/ep.h"
#include "provider/eq.h"
#include "provider/info.h"
#include "provider/refuse.h"

#include <stdlib.h>

/* Local access needs no registration, so only the remote rights have any effect. */
#define MR_ACCESS (FI_SEND | FI_RECV | INITIATOR_CAPS | TARGET_CAPS | FI_COLLECTIVE)
#define MR_FLAGS (FI_RMA_EVENT | FI_HMEM_HOST_ALLOC)

struct mr {
    struct fid_mr fid;
    struct domain *domain;
    struct region region;
    struct cntr_bindings cntrs;
};

static struct mr *mr_of(struct fid *fid)
{
    return CONTAINER_OF(fid, struct mr, fid.fid);
}

/* ---- At the target ---- */

static bool report_data(struct ep *ep, const struct access_event *event)
{
    struct op *op;
    if (ep_new_op(ep, &(struct fi_msg_tagged){.data = event->data}, 0, &op))
        return false;
    op->front_flags = FI_COMPLETION | FI_REMOTE_CQ_DATA | (event->is_atomic ? FI_ATOMIC : FI_RMA) |
                      (event->changes ? FI_REMOTE_WRITE : FI_REMOTE_READ);
    op->length = event->size;
    ep_name_source(ep, op, event->source, event->initiator);
    cq_report(ep->rx.cq, op);
    return true;
}

/* An atomic that fetches is a read to an endpoint, but to a region also the change that it is. */
static void count_access(const struct ep *ep, const struct access_event *event)
{
    const struct mr *mr = CONTAINER_OF(event->region, struct mr, region);
    cntr_count(ep->cntrs.of[event->fetches ? COUNT_REMOTE_READ : COUNT_REMOTE_WRITE], 0);
    cntr_count(mr->cntrs.of[event->changes ? COUNT_REMOTE_WRITE : COUNT_REMOTE_READ], 0);
}

bool ep_report_access(void *owner, const struct access_event *event)
{
    struct ep *ep = owner;
    if (event->has_data && ep->rx.cq && ep->view.av && !report_data(ep, event))
        return false;
    if (ep->caps & FI_RMA_EVENT)
        count_access(ep, event);
    return true;
}

static unsigned rights_in(uint64_t bits)
{
    return (bits & FI_REMOTE_READ ? ACCESS_READ : 0) | (bits & FI_REMOTE_WRITE ? ACCESS_WRITE : 0);
}

unsigned mr_rights_for(uint64_t caps)
{
    return caps & ACCESS_KIND_CAPS ? rights_in(caps) : 0;
}

/* ---- A region's life ---- */

static int bind_object(struct mr *mr, struct fid *object, uint64_t flags)
{
    switch (object ? object->fclass : FI_CLASS_UNSPEC) {
    case FI_CLASS_CNTR:
        if (flags & ~TARGET_CAPS)
            return -FI_EBADFLAGS;
        return cntr_bind(&mr->cntrs, mr->domain, CONTAINER_OF(object, struct cntr, fid.fid), flags);
    case FI_CLASS_EP: /* every endpoint of the domain serves it already */
        if (ep_of_fid(object)->domain != mr->domain)
            return -FI_EDOMAIN;
        return flags ? -FI_EBADFLAGS : 0;
    default:
        return -FI_EINVAL;
    }
}

static int mr_bind(struct fid *fid, struct fid *object, uint64_t flags)
{
    struct mr *mr = mr_of(fid);
    worker_lock_for_control(mr->domain->worker);
    int error = bind_object(mr, object, flags);
    worker_unlock_for_control(mr->domain->worker);
    return error;
}

/* A region is enabled from the start, and follows its pages without being told. */
static int mr_control(struct fid *fid, int command, void *argument)
{
    (void)fid, (void)argument;
    return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
}

static int mr_retire(struct fid *fid)
{
    struct mr *mr = mr_of(fid);
    region_remove(mr->domain->worker, &mr->region);
    cntr_unbind(&mr->cntrs);
    return 0;
}

static int mr_close(struct fid *fid)
{
    return domain_close_child(mr_of(fid)->domain, fid, mr_retire);
}

static struct fi_ops mr_fid_ops = FID_OPS(mr_close, mr_bind, mr_control);

/* ---- Registering ---- */

struct mr_naming mr_naming_for(int mr_mode)
{
    return (struct mr_naming){.picks_keys = mr_mode & (FI_MR_BASIC | FI_MR_PROV_KEY),
                              .uses_addresses = mr_mode & (FI_MR_BASIC | FI_MR_VIRT_ADDR),
                              .next_key = 1};
}

static int check_request(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags)
{
    if (flags & ~MR_FLAGS)
        return -FI_EBADFLAGS;
    if ((attr->iov_count > 0 && !attr->mr_iov) || attr->access & ~MR_ACCESS || attr->offset != 0)
        return -FI_EINVAL;
    if (domain->fabric->fid.api_version >= FI_VERSION(1, 5) && attr->auth_key_size > 0)
        return -FI_EINVAL;
    if (!domain->mr_naming.picks_keys && attr->requested_key == FI_KEY_NOTAVAIL)
        return -FI_EKEYREJECTED;
    return 0;
}

static int report_region(struct mr *mr)
{
    struct fi_eq_entry entry = {&mr->fid.fid, .context = mr->fid.fid.context};
    return mr->domain->reports_regions ? eq_report(mr->domain->eq, FI_MR_COMPLETE, entry, 0) : 0;
}

/* Keys that weft picks are never used twice, so a stale one opens nothing. */
static int publish(struct mr *mr, uint64_t requested_key)
{
    struct domain *domain = mr->domain;
    struct mr_naming *naming = &domain->mr_naming;
    worker_lock_for_control(domain->worker);
    mr->fid.key = mr->region.key = naming->picks_keys ? naming->next_key++ : requested_key;
    mr->region.base = naming->uses_addresses ? (uintptr_t)mr->region.memory.pieces[0].iov_base : 0;
    int error = region_add(domain->worker, &mr->region);
    if (!error && (error = report_region(mr)))
        region_remove(domain->worker, &mr->region);
    worker_unlock_for_control(domain->worker);
    return error == -EEXIST ? -FI_ENOKEY : error;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                      struct fid_mr **opened)
{
    struct domain *domain = CONTAINER_OF(fid, struct domain, fid.fid);
    int error = attr && opened ? check_request(domain, attr, flags) : -FI_EINVAL;
    if (error)
        return error;
    struct mr *mr = calloc(1, sizeof *mr);
    if (!mr)
        return -FI_ENOMEM;
    mr->fid = (struct fid_mr){{FI_CLASS_MR, attr->context, &mr_fid_ops}, .mem_desc = mr};
    mr->domain = domain;
    mr->region.rights = rights_in(attr->access);
    bool fits = buffer_set_pieces(&mr->region.memory, attr->mr_iov, attr->iov_count);
    error = fits ? publish(mr, attr->requested_key) : -FI_EINVAL;
    if (error) {
        free(mr);
        return error;
    }
    domain_adopt(domain);
    *opened = &mr->fid;
    return 0;
}

static int mr_regv(struct fid *fid, const struct iovec *pieces, size_t count, uint64_t access,
                   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **opened,
                   void *context)
{
    struct fi_mr_attr attr = {.mr_iov = pieces,
                              .iov_count = count,
                              .access = access,
                              .offset = offset,
                              .requested_key = key,
                              .context = context};
    return mr_regattr(fid, &attr, flags, opened);
}

static int mr_reg(struct fid *fid, const void *bytes, size_t size, uint64_t access, uint64_t offset,
                  uint64_t key, uint64_t flags, struct fid_mr **opened, void *context)
{
    struct iovec piece = {(void *)bytes, size};
    return mr_regv(fid, &piece, 1, access, offset, key, flags, opened, context);
}

struct fi_ops_mr mr_ops = {
    .size = sizeof(struct fi_ops_mr),
    .reg = mr_reg,
    .regv = mr_regv,
    .regattr = mr_regattr,
};
