/* What weft offers, and whether that meets a client's hints. */
#pragma once

#include "provider/remote_caps.h"

#include <rdma/fabric.h>

#define MESSAGE_MAX (SIZE_MAX / 2)

/* The flags that an endpoint can apply to calls that take none. */
#define TX_OP_FLAGS                                                          \
    (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
     FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | DEFERRING_TX_FLAGS)
#define RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV | DEFERRING_RX_FLAGS)

int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
             const struct fi_info *hints, struct fi_info **info);

/* For hints, and for the description that a domain or an endpoint is opened with. */
bool info_is_met(const struct fi_info *wanted);

/* The capabilities that follow from asking for these. */
uint64_t info_caps(uint64_t wanted);
