/* Counters. No transfer counts on them: they exist because MPICH opens and binds one at start-up,
 * for reads and writes, whether or not a provider has those. */
#pragma once

#include "provider/wait.h"

struct cntr {
    struct fid_cntr fid;
    struct domain *domain;
    uint64_t successes, failures;
    struct wait wait;
    size_t bindings;
};

int cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **opened,
              void *context);
