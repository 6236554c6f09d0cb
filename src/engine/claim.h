/* Locks on regions. The target's engine requests the lock for each peer that asks, and so stands in
 * one queue with the processes that map the region's guard. */
#pragma once

#include "engine/access.h"
#include "engine/peer.h"

/* Both return false for a malformed frame. */
bool claim_on_lock(struct peer *peer, struct wire_lock request);
bool claim_on_grant(struct peer *peer, uint64_t key, int error);

/* Whether this peer's accesses to that region rode on a request that was not granted at once. */
bool claim_refuses(const struct peer *peer, uint64_t key);

/* The region is being removed. */
void claim_forget(struct peer *peer, const struct region *region);

/* The peer's session is over. That breaks the locks which it held or waited for. */
void claims_abandon(struct peer *peer);
