/* Entries for the slots of operation tables that refuse every call.
 *
 * libfabric calls a slot without testing it, so each must be filled. One function serves for all
 * signatures: on the supported ABIs the caller removes the arguments, and `int` and `ssize_t`
 * results share a register. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>

ssize_t refuse_unsupported(void);
ssize_t refuse_disabled(void);
ssize_t refuse_incapable(void);
ssize_t refuse_without_cq(void);

#define UNSUPPORTED ((void *)refuse_unsupported) /* -FI_ENOSYS */
#define DISABLED ((void *)refuse_disabled)       /* -FI_EOPBADSTATE */
#define INCAPABLE ((void *)refuse_incapable)     /* -FI_EOPNOTSUPP */
#define WITHOUT_CQ ((void *)refuse_without_cq)   /* -FI_ENOCQ */

/* The operations that every object has. libfabric does test the later slots. */
#define FID_OPS(close_it, bind_it, control_it)                                 \
    {                                                                          \
        .size = sizeof(struct fi_ops), .close = (close_it), .bind = (bind_it), \
        .control = (control_it), .ops_open = UNSUPPORTED,                      \
    }

extern struct fi_ops_collective unsupported_collective;
