/* Atomic operations on a peer's memory. */
#pragma once

#include <rdma/fi_atomic.h>

/* For `fi_ops_domain.query_atomic`. */
int atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                 struct fi_atomic_attr *attr, uint64_t flags);
