/* Counters, and their bindings to endpoints and regions. */
#pragma once

#include "engine/counter.h"
#include "provider/wait.h"

struct cntr {
    struct fid_cntr fid;
    struct domain *domain;
    struct counter counter;
    struct wait wait;
    size_t bindings; /* and triggered operations that name it */
    uint64_t events; /* changes, other than the application's own: what a poll set reports */
    uint64_t successes_read, failures_read;
    pthread_t reader;
    uint64_t failures_told; /* any others end a wait, even if they came before it */
};

enum counted_event {
    COUNT_SEND,
    COUNT_RECV,
    COUNT_WRITE, /* and plain atomics */
    COUNT_READ,  /* and atomics that fetch */
    COUNT_REMOTE_WRITE,
    COUNT_REMOTE_READ,
    COUNTED_EVENTS,
};

/* Of an endpoint or a region. A zeroed one counts nothing. */
struct cntr_bindings {
    struct cntr *of[COUNTED_EVENTS];
};

int cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **opened,
              void *context);

/* For a handle from the application: 0 if it is a counter of that domain. */
int cntr_check(struct fid_cntr *fid, const struct domain *domain);

/* For fi_ep_bind(), with its flags and the endpoint's domain. Under the lock, as are the rest. */
int cntr_bind(struct cntr_bindings *bindings, const struct domain *domain, struct cntr *cntr,
              uint64_t flags);

/* After endpoint_close(). */
void cntr_unbind(struct cntr_bindings *bindings);

void cntr_add(struct cntr *cntr, uint64_t successes, uint64_t failures);
void cntr_set(struct cntr *cntr, uint64_t successes, uint64_t failures);

/* Counts one event, if there is a counter. What a closing endpoint drops is no event. */
static inline void cntr_count(struct cntr *cntr, int error)
{
    if (unlikely(cntr) && error != ESHUTDOWN)
        cntr_add(cntr, !error, !!error);
}

static inline struct cntr *cntr_of(struct fid_cntr *fid)
{
    return CONTAINER_OF(fid, struct cntr, fid);
}
