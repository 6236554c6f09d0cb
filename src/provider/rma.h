/* Reading and writing a peer's memory. */
#pragma once

#include <rdma/fi_rma.h>

struct ep;

/* Fills `ep->rma_ops`, a `struct fi_ops_rma`, as ep_install_sends() does its tables. `refusal` is
 * for an endpoint that is disabled or has no transmit queue: this tests the capabilities itself.
 * The calls use `ep->msg_order`, from the transmit attributes that it was opened with,
 * and count in `ep->injected_accesses`, a `size_t`. */
void ep_install_rma(struct ep *ep, void *refusal);
