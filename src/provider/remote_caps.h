/* What weft offers for remote memory, counters and triggers.
 *
 * It needs no `mr_mode` bit, so fi_getinfo() clears all but FI_MR_BASIC and FI_MR_SCALABLE. */
#pragma once

#include "engine/access.h"

#include <rdma/fabric.h>

#define ACCESS_KIND_CAPS (FI_RMA | FI_ATOMIC)
#define INITIATOR_CAPS (FI_READ | FI_WRITE)
#define TARGET_CAPS (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define ACCESS_TX_CAPS (ACCESS_KIND_CAPS | INITIATOR_CAPS | FI_FENCE | FI_TRIGGER)
#define ACCESS_RX_CAPS (ACCESS_KIND_CAPS | TARGET_CAPS | FI_RMA_EVENT | FI_TRIGGER)

/* Beyond FI_ORDER_SAS, which is free. Any of these makes a long transfer hold back later ones, so
 * an answer has only those that were asked for. The `max_order_*_size` are ORDERED_ACCESS_MAX. */
#define ACCESS_ORDERS                                                                          \
    (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_WAS | \
     FI_ORDER_SAR | FI_ORDER_SAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR |    \
     FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |      \
     FI_ORDER_ATOMIC_WAW)

/* Part of TX_OP_FLAGS and RX_OP_FLAGS: an endpoint or an alias may have them as defaults. */
#define DEFERRING_TX_FLAGS (FI_TRIGGER | FI_FENCE)
#define DEFERRING_RX_FLAGS FI_TRIGGER

enum {
    RMA_IOV_LIMIT = 1,
    MR_IOV_LIMIT = BUFFER_PIECES,
    MR_COUNT_MAX = INT32_MAX, /* only memory limits these two */
    CNTR_COUNT_MAX = INT32_MAX,
};
