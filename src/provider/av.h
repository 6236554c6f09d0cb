/* Address vectors. Maps and tables alike hand out indices. */
#pragma once

#include "base/map.h"
#include "provider/provider.h"

struct av_slot {
    struct address address;
    bool used;
    /* The next that holds the same address; FI_ADDR_NOTAVAIL at the end. */
    fi_addr_t next;
};

struct av {
    struct fid_av fid;
    struct domain *domain;
    struct av_slot *slots;
    size_t count, capacity;
    fi_addr_t *vacancies; /* the unused indices below `count`: a heap with the lowest first */
    size_t vacancy_count;
    struct list views;
    bool indexed;
    struct map sources; /* once indexed: from address_source() to the first slot that holds it */
    bool has_events;    /* FI_EVENT: insertions are reported to `eq` */
    struct eq *eq;
};

/* One endpoint's side of a vector: the remotes that it has used, by index. */
struct av_view {
    struct remote *remotes; /* with a null peer until first used */
    size_t count;
    struct av *av;
    struct endpoint *endpoint;
    struct list link;
};

int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **opened,
            void *context);

/* These take the lock. The last three are the insert calls of `fi_ops_av`. */
int av_add(struct av *av, const struct address *address, fi_addr_t *index);
int av_insert(struct fid_av *fid, const void *bytes, size_t count, fi_addr_t *indices,
              uint64_t flags, void *context);
int av_insert_service(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
                      uint64_t flags, void *context);
int av_insert_range(struct fid_av *fid, const char *node, size_t nodes, const char *service,
                    size_t services, fi_addr_t *indices, uint64_t flags, void *context);

/* The slots through which that endpoint has reached `named` hold `address` from now on. */
void av_resolve(struct av *av, const struct endpoint *endpoint, const struct peer *named,
                const struct address *address);

/* Starts keeping the index that av_find_source() needs. */
int av_index_sources(struct av *av);

/* FI_ADDR_NOTAVAIL for a sender that is not in the vector. */
fi_addr_t av_find_source(const struct av *av, uint64_t source);

void av_view_open(struct av_view *view, struct av *av, struct endpoint *endpoint);
void av_view_close(struct av_view *view);
int av_view_fill(struct av_view *view, fi_addr_t index);

static inline struct av *av_of(struct fid_av *fid)
{
    return CONTAINER_OF(fid, struct av, fid);
}

static ALWAYS_INLINE int av_view_get(struct av_view *view, fi_addr_t index, struct remote *remote)
{
    if (unlikely(index >= view->count || !view->remotes[index].peer)) {
        int error = av_view_fill(view, index);
        if (error)
            return error;
    }
    *remote = view->remotes[index];
    return 0;
}
