#include "provider/refuse.h"

#include <rdma/fi_collective.h>

ssize_t refuse_unsupported(void)
{
    return -FI_ENOSYS;
}

ssize_t refuse_disabled(void)
{
    return -FI_EOPBADSTATE;
}

ssize_t refuse_incapable(void)
{
    return -FI_EOPNOTSUPP;
}

ssize_t refuse_without_cq(void)
{
    return -FI_ENOCQ;
}

struct fi_ops_collective unsupported_collective = {
    .size = sizeof(struct fi_ops_collective),
    .barrier = UNSUPPORTED,
    .broadcast = UNSUPPORTED,
    .alltoall = UNSUPPORTED,
    .allreduce = UNSUPPORTED,
    .allgather = UNSUPPORTED,
    .reduce_scatter = UNSUPPORTED,
    .reduce = UNSUPPORTED,
    .scatter = UNSUPPORTED,
    .gather = UNSUPPORTED,
    .msg = UNSUPPORTED,
    .barrier2 = UNSUPPORTED,
};
