/* Carrying out peers' writes, reads and atomics. The handlers return false for a malformed frame.
 */
#pragma once

#include "engine/peer.h"

void target_write(struct peer *peer, uint8_t flags, struct wire_access access, struct iovec bytes);
bool target_write_first(struct peer *peer, uint8_t flags, struct wire_span span, struct iovec part);
void target_write_rts(struct peer *peer, uint8_t flags, struct wire_write_rts header);
void target_read(struct peer *peer, uint8_t flags, struct wire_span span);
bool target_atomic(struct peer *peer, uint8_t flags, struct wire_atomic atomic,
                   struct iovec operands);
