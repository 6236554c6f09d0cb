/* The provider's roots: the fabric, and domains with one worker each.
 *
 * All that belongs to a domain is guarded by its worker's lock. libfabric's error codes below
 * FI_ERRNO_OFFSET are errno values, so the engine's pass through unchanged. */
#pragma once

#include "engine/engine.h"
#include "provider/deprecated.h"
#include "provider/mr.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>

#define PROVIDER_NAME "weft" /* also of the fabric and the domain */

struct fabric {
    struct fid_fabric fid;
    atomic_size_t children;
    unsigned generation; /* of the process that opened it */
};

struct domain {
    struct fid_domain fid;
    struct fabric *fabric;
    struct worker *worker;
    size_t children;
    struct mr_naming mr_naming;
    struct list deferred;
    struct eq *eq;
    bool reports_regions;      /* to `eq`, as they are registered */
    struct address *job_ranks; /* see mpich.h */
    size_t job_rank_count;
};

/* Like settings_load(), but reports wrong values only once: clients ask again and again. */
int provider_settings(struct settings *settings);

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context);
bool fabric_is_ours(const struct fid_fabric *fid);

/* True in a forked child, which must leave the fabric and its children alone. */
bool fabric_is_inherited(const struct fabric *fabric);

/* Fills in an error entry's `err_data` and `err_data_size`: it copies `data` if the caller offers
 * a buffer, and lends it if not. Before API 1.5 entries had no size. */
void fabric_give_error_data(const struct fabric *fabric, void **entry_data, size_t *entry_size,
                            void *data, size_t size);

int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
                void *context);

bool domain_is_ours(const struct fid_domain *fid);

/* Counts a new child, which keeps the domain open. Takes the lock. */
void domain_adopt(struct domain *domain);

/* Closes a child. `retire` runs under the lock: it releases all that the child holds but its own
 * memory, or refuses with an error. A forked process leaves everything as it is. */
int domain_close_child(struct domain *domain, struct fid *child, int (*retire)(struct fid *child));

/* The same, in the process that opened it, and without freeing its memory. */
int domain_retire_child(struct domain *domain, struct fid *child, int (*retire)(struct fid *child));

static inline struct fabric *fabric_of(const struct fid_fabric *fid)
{
    return CONTAINER_OF(fid, struct fabric, fid);
}

static inline struct domain *domain_of(const struct fid_domain *fid)
{
    return CONTAINER_OF(fid, struct domain, fid);
}
