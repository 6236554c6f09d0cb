/* From nodes and services, as people write them, to named addresses. */
#pragma once

#include "proto/address.h"

/* Any local IP address, and no service. */
#define ANY_ADDRESS ((struct address){.version = WIRE_VERSION})

/* Without the lock, as it may ask a name server.
 * Either may be null. Of `flags`, FI_SOURCE makes a null node stand for all of this host's
 * addresses instead of its loopback, and FI_NUMERICHOST forbids host names. Returns 0, or
 * -FI_ENODATA after a message. */
int name_resolve(const char *node, const char *service, uint64_t flags, struct address *address);

/* A service on all local addresses is reached through the loopback. Others stay as they are. */
struct address name_as_target(const struct address *address);

/* The node that comes `step` after `node`: by number for an IP address, and otherwise by the
 * digits that end the name. Returns 0 or -FI_EINVAL. */
int name_step_node(const char *node, size_t step, char *stepped, size_t size);
