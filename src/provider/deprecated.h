/* Clients that were built against libfabric 1 still pass these, but naming them is a warning with
 * libfabric 2's headers. */
#pragma once

#include <rdma/fi_domain.h>

#undef FI_MR_BASIC
#undef FI_MR_SCALABLE
#undef FI_REG_MR
#define FI_MR_BASIC (1 << 0)
#define FI_MR_SCALABLE (1 << 1)
#define FI_REG_MR (1ULL << 59)
