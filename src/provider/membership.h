/* Lets an MPI's job be asked through the provider. A process answers by one endpoint: the first for
 * tagged messages that gets an address vector. Both calls need the lock. */
#pragma once

#include "provider/ep.h"

void ep_join_job(struct ep *ep);
void ep_leave_job(struct ep *ep);
