/* Wait sets, and fi_trywait(). A set's members share its bell, and may be of several domains. */
#pragma once

#include "provider/wait.h"

int wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **opened);

/* Both without the member's lock. */
int wait_set_join(struct fid_wait *fid, const struct fabric *fabric, struct wait *member);
void wait_set_leave(struct wait *member);

int try_wait(struct fid_fabric *fabric, struct fid **fids, int count);
