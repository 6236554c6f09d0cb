/* Poll sets: one round of progress for several queues and counters of a domain. */
#pragma once

#include "provider/provider.h"

int poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **opened);
