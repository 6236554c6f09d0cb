/* Completion queues.
 *
 * A queue is a list of finished operations, formatted as they are read, so a completion allocates
 * nothing and cannot overrun. An entry is made of the operation alone, and so outlives its
 * endpoint: `context`, `front_flags`, `length`, the start of `buffer`, `data`, the tag, `error`,
 * and the source, which by then is an fi_addr_t. */
#pragma once

#include "provider/wait.h"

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
 * Report it next: it no longer has its `owner`. */
void cq_mark_stranger(struct op *op, struct remote sender);

/* Takes over a finished operation. Success makes an entry only with FI_COMPLETION among its
 * `front_flags`, and failure always does, unless the endpoint is closing. */
static ALWAYS_INLINE void cq_report(struct cq *cq, struct op *op)
{
    if (unlikely(op->error) ? op->error == ESHUTDOWN : !(op->front_flags & FI_COMPLETION)) {
        op_free(op);
        return;
    }
    list_append(&cq->finished, &op->match.entry.link);
    wait_notify(&cq->wait);
}
