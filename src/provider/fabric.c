/* The fabric, which only opens domains. */
#include "base/fd.h"
#include "provider/provider.h"
#include "provider/refuse.h"

#include <stdlib.h>

static int fabric_close(struct fid *fid)
{
    struct fabric *fabric = CONTAINER_OF(fid, struct fabric, fid.fid);
    if (fabric->generation != fork_generation())
        return 0;
    if (atomic_load(&fabric->domains) > 0)
        return -FI_EBUSY;
    free(fabric);
    return 0;
}

static struct fi_ops fabric_fid_ops = FID_OPS(fabric_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
    .size = sizeof(struct fi_ops_fabric),
    .domain = domain_open,
    .passive_ep = UNSUPPORTED,
    .eq_open = UNSUPPORTED,
    .wait_open = UNSUPPORTED,
    .trywait = UNSUPPORTED,
    .domain2 = UNSUPPORTED,
};

bool fabric_is_ours(const struct fid_fabric *fid)
{
    return fid->ops == &fabric_ops;
}

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context)
{
    if (attr->name && strcmp(attr->name, PROVIDER_NAME) != 0)
        return -FI_ENODATA;
    struct fabric *fabric = calloc(1, sizeof *fabric);
    if (!fabric)
        return -FI_ENOMEM;
    fabric->fid.fid = (struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
    fabric->fid.ops = &fabric_ops;
    fabric->generation = fork_generation();
    *opened = &fabric->fid;
    return 0;
}
