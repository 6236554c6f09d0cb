/* Memory regions, and what peers do to them. */
#pragma once

#include "engine/engine.h"

#include <rdma/fi_domain.h>

/* How a domain names its regions. */
struct mr_naming {
    bool picks_keys, uses_addresses;
    uint64_t next_key;
};

/* For the `mr_mode` that the domain is opened with. */
struct mr_naming mr_naming_for(int mr_mode);

/* For `fid_domain.mr`. */
extern struct fi_ops_mr mr_ops;

/* For `endpoint_config.rights`, from the endpoint's capabilities. */
unsigned mr_rights_for(uint64_t caps);

/* For `endpoint_hooks.accessed`: counts the access, and reports its completion data. */
bool ep_report_access(void *owner, const struct access_event *event);
