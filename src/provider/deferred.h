/* Calls that wait for a counter: triggered operations, and the deferred work queue.
 *
 * A domain lists both kinds. They hold their counters open, so the list is empty by the time that
 * the domain can close. All but work_queue_control() need the lock. */
#pragma once

#include "provider/call.h"

struct fi_deferred_work;

/* A call, or a change to a counter, that waits for a threshold. */
struct deferred {
    struct trigger trigger;
    struct list link; /* in the domain, until it fires */
    struct cntr *condition;
    struct call call;
    struct ep *ep; /* null for a change to a counter */

    /* For the deferred work queue only. */
    const struct fi_deferred_work *work; /* its name: the application may have reused it */
    struct cntr *result;                 /* counts the completion, or is the one to change */
    op_callback *report;                 /* tells the endpoint */
    bool reports_success, takes_many, sets;
    uint64_t value;

    char injected[]; /* what FI_INJECT lets the application reuse at once */
};

/* Frees the operation if memory has run out. */
struct deferred *deferred_new(struct ep *ep, const struct call *call, uint64_t flags);
void deferred_free(struct deferred *deferred);

/* Takes over `deferred`, also on failure. It may fire at once. */
int deferred_arm(struct deferred *deferred, struct cntr *condition, uint64_t threshold);

typedef bool deferred_test(const struct deferred *deferred, const void *subject);

/* Forgets those that pass the test, without a completion. False if there were none. */
bool deferred_drop_if(struct domain *domain, deferred_test *test, const void *subject);

/* Before endpoint_close(): forgets the endpoint's waiting calls. */
void deferred_drop(struct ep *ep);

/* For fi_cancel(). False if no triggered operation has that context. */
bool deferred_cancel(struct ep *ep, const void *context);

/* The domain's fi_control(): FI_QUEUE_WORK, FI_CANCEL_WORK and FI_FLUSH_WORK. */
int work_queue_control(struct fid *fid, int command, void *argument);
