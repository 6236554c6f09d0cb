/* Completion queues.
 *
 * A queue is a list of finished operations, formatted as they are read, so a completion allocates
 * nothing and cannot overrun. An entry is made of the operation alone, and so outlives its
 * endpoint: `context`, `front_flags`, `length`, the start of `buffer`, `data`, the tag, `error`,
 * and the `source` or `stranger` around it. */
#pragma once

#include "provider/wait.h"

/* Every operation of the provider is one of these. */
struct fabric_op {
    struct op op;
    fi_addr_t source;          /* of its entry */
    struct address *stranger;  /* with FI_SOURCE_ERR: a sender that is in no address vector */
    struct deferred *deferred; /* the entry of the deferred work queue that it carries out */
};
_Static_assert(sizeof(struct fabric_op) <= OP_ROOM, "it comes from op_new()");

static inline struct fabric_op *fabric_op_of(const struct op *op)
{
    return CONTAINER_OF(op, struct fabric_op, op);
}

struct cq {
    struct fid_cq fid;
    struct worker *worker;
    struct list finished;
    struct wait wait;
    struct domain *domain;
    enum fi_cq_format format;
    bool has_thresholds;
    size_t bindings;
    struct address stranger; /* lent as error data */
};

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened,
            void *context);

/* Turns a successful operation into the FI_EADDRNOTAVAIL entry that carries its sender's address.
 */
void cq_mark_stranger(struct op *op, struct remote sender);

/* Takes over a finished operation. Success makes an entry only with FI_COMPLETION among its
 * `front_flags`, and failure always does, unless the endpoint is closing. */
static ALWAYS_INLINE void cq_report(struct cq *cq, struct op *op)
{
    if (unlikely(op->error) ? op->error == ESHUTDOWN : !(op->front_flags & FI_COMPLETION)) {
        op_free(op);
        return;
    }
    list_append(&cq->finished, op_link(op));
    wait_notify(&cq->wait);
}
