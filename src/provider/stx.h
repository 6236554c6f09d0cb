/* Shared transmit contexts. A domain's endpoints share its connections anyway, so little is left.
 *
 * One does not keep its domain open, and never looks at it: MPICH closes the domain first. */
#pragma once

#include "provider/provider.h"

#include <rdma/fi_endpoint.h>

struct stx {
    struct fid_stx fid;
    const struct domain *domain;
    uint64_t default_flags; /* for endpoints that have none of their own */
    atomic_size_t bindings;
    unsigned generation; /* of the process that opened it */
};

int stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **opened,
             void *context);
