/* Calls that wait for a counter: triggered operations, and the deferred work queue.
 *
 * A domain keeps both kinds in `deferred`, a `struct list` that it initialises. They hold their
 * counters open, so the list is empty by the time that the domain can close. */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

struct ep;

/* The domain's fi_control(): FI_QUEUE_WORK, FI_CANCEL_WORK and FI_FLUSH_WORK. Takes the lock. */
int deferred_control(struct fid *fid, int command, void *argument);

/* For fi_cancel(), under the lock. False if no waiting call has that context. */
bool deferred_cancel(struct ep *ep, const void *context);

/* Under the lock, before endpoint_close(): forgets the endpoint's waiting calls. */
void deferred_drop(struct ep *ep);
