#include "provider/stx.h"

#include "base/fd.h"
#include "provider/info.h"
#include "provider/refuse.h"

#include <stdlib.h>

static int stx_close(struct fid *fid)
{
    struct stx *stx = CONTAINER_OF(fid, struct stx, fid.fid);
    if (stx->generation != fork_generation())
        return 0;
    if (atomic_load(&stx->bindings) > 0)
        return -FI_EBUSY;
    free(stx);
    return 0;
}

static struct fi_ops stx_fid_ops = FID_OPS(stx_close, UNSUPPORTED, UNSUPPORTED);

int stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **opened,
             void *context)
{
    if (!opened || !info_is_met(&(struct fi_info){.tx_attr = attr}))
        return -FI_EINVAL;
    struct stx *stx = calloc(1, sizeof *stx);
    if (!stx)
        return -FI_ENOMEM;
    stx->fid.fid = (struct fid){FI_CLASS_STX_CTX, context, &stx_fid_ops};
    stx->domain = domain_of(domain);
    stx->default_flags = attr ? attr->op_flags : 0;
    stx->generation = fork_generation();
    *opened = &stx->fid;
    return 0;
}
