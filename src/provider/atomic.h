/* Atomic operations on a peer's memory. */
#pragma once

#include <rdma/fi_atomic.h>

struct ep;

/* Fills `ep->atomic_ops`, a `struct fi_ops_atomic`, as ep_install_rma() does its table. */
void ep_install_atomics(struct ep *ep, void *refusal);

/* For `fi_ops_domain.query_atomic`. */
int atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                 struct fi_atomic_attr *attr, uint64_t flags);
