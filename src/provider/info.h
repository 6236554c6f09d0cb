/* What weft offers, and whether that meets a client's hints. */
#pragma once

#include "engine/access.h"

#include <rdma/fabric.h>

#define MESSAGE_MAX (SIZE_MAX / 2)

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

enum {
    RMA_IOV_LIMIT = 1,
    MR_IOV_LIMIT = BUFFER_PIECES,
    MR_COUNT_MAX = INT32_MAX, /* only memory limits these two */
    CNTR_COUNT_MAX = INT32_MAX,
};

/* The flags that an endpoint can apply to calls that take none. */
#define TX_OP_FLAGS                                                          \
    (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
     FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_TRIGGER | FI_FENCE)
#define RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV | FI_TRIGGER)

int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
             const struct fi_info *hints, struct fi_info **info);

/* For hints, and for the description that a domain or an endpoint is opened with. */
bool info_is_met(const struct fi_info *wanted);

/* The capabilities that follow from asking for these. */
uint64_t info_caps(uint64_t wanted);
