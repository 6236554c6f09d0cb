/* What this host already knows about which of its addresses lead to others. Nothing is sent. */
#pragma once

#include "transport/tcp/interfaces.h"

/* A source that cannot be read gives no evidence. */
void evidence_gather(struct host_address *addresses, size_t count);
