/* A phase-fair reader-writer lock: writers go in the order of their requests, and between two of
 * them go all readers that are waiting. It never blocks, and works between processes. A zeroed one
 * is free. */
#pragma once

#include "base/compiler.h"

enum { FAIR_LOCK_USERS_MAX = UINT16_MAX };

struct fair_lock {
    _Atomic uint64_t word;
};

struct fair_request {
    bool is_exclusive, is_held;
    uint16_t turn; /* a writer's own, or that of the writer whom a reader waits for */
};

/* A request cannot be withdrawn: it must be tried until it is held. */
struct fair_request fair_lock_request(struct fair_lock *lock, bool is_exclusive);

/* Returns `is_held`. With `overtakes`, a reader passes a writer who is only waiting. That is for a
 * reader whom the lock's other readers may be waiting for. */
bool fair_lock_try(struct fair_lock *lock, struct fair_request *request, bool overtakes);

void fair_lock_release(struct fair_lock *lock, struct fair_request request);
