#include "provider/refuse.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>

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

struct fi_ops_mr unsupported_mr = {
    .size = sizeof(struct fi_ops_mr),
    .reg = UNSUPPORTED,
    .regv = UNSUPPORTED,
    .regattr = UNSUPPORTED,
};

struct fi_ops_rma unsupported_rma = {
    .size = sizeof(struct fi_ops_rma),
    .read = UNSUPPORTED,
    .readv = UNSUPPORTED,
    .readmsg = UNSUPPORTED,
    .write = UNSUPPORTED,
    .writev = UNSUPPORTED,
    .writemsg = UNSUPPORTED,
    .inject = UNSUPPORTED,
    .writedata = UNSUPPORTED,
    .injectdata = UNSUPPORTED,
};

struct fi_ops_atomic unsupported_atomic = {
    .size = sizeof(struct fi_ops_atomic),
    .write = UNSUPPORTED,
    .writev = UNSUPPORTED,
    .writemsg = UNSUPPORTED,
    .inject = UNSUPPORTED,
    .readwrite = UNSUPPORTED,
    .readwritev = UNSUPPORTED,
    .readwritemsg = UNSUPPORTED,
    .compwrite = UNSUPPORTED,
    .compwritev = UNSUPPORTED,
    .compwritemsg = UNSUPPORTED,
    .writevalid = UNSUPPORTED,
    .readwritevalid = UNSUPPORTED,
    .compwritevalid = UNSUPPORTED,
};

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
