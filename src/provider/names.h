/* From nodes and services, as people write them, to named addresses. These may ask a name server,
 * so call them without the lock. */
#pragma once

#include "proto/address.h"

/* Any local IP address, and no service. */
#define ANY_ADDRESS ((struct address){.version = WIRE_VERSION})

/* Either may be null. Of `flags`, FI_SOURCE makes a null node stand for all of this host's
 * addresses instead of its loopback, and FI_NUMERICHOST forbids host names. Returns 0, or
 * -FI_ENODATA after a message. */
int name_resolve(const char *node, const char *service, uint64_t flags, struct address *address);

/* The node that comes `step` after `node`: by number for an IP address, and otherwise by the
 * digits that end the name. Returns 0 or -FI_EINVAL. */
int name_step_node(const char *node, size_t step, char *stepped, size_t size);
