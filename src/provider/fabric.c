/* The fabric, which opens domains, event queues and wait sets. */
#include "base/fd.h"
#include "provider/eq.h"
#include "provider/refuse.h"
#include "provider/wait_set.h"

#include <stdlib.h>

bool fabric_is_inherited(const struct fabric *fabric)
{
    return fabric->generation != fork_generation();
}

void fabric_give_error_data(const struct fabric *fabric, void **entry_data, size_t *entry_size,
                            void *data, size_t size)
{
    bool has_size = fabric->fid.api_version >= FI_VERSION(1, 5);
    if (has_size && *entry_size > 0 && *entry_data) {
        size = min_u64(size, *entry_size);
        if (size > 0)
            memcpy(*entry_data, data, size);
    } else {
        *entry_data = size > 0 ? data : NULL;
    }
    if (has_size)
        *entry_size = size;
}

static int fabric_close(struct fid *fid)
{
    struct fabric *fabric = CONTAINER_OF(fid, struct fabric, fid.fid);
    if (fabric_is_inherited(fabric))
        return 0;
    if (atomic_load(&fabric->children) > 0)
        return -FI_EBUSY;
    free(fabric);
    return 0;
}

static struct fi_ops fabric_fid_ops = FID_OPS(fabric_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
    .size = sizeof(struct fi_ops_fabric),
    .domain = domain_open,
    .passive_ep = UNSUPPORTED,
    .eq_open = eq_open,
    .wait_open = wait_set_open,
    .trywait = try_wait,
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
