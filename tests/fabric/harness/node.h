/* A node is one of each libfabric object, from the fabric down to an enabled endpoint. */
#pragma once

#include "harness/job.h"

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

#define API_VERSION FI_VERSION(1, 17)

enum { NAME_SIZE = 56, INJECT_SIZE = 4096, IOV_LIMIT = 4 };

struct name {
    uint8_t bytes[NAME_SIZE];
};

enum counted { SENDS, RECEIVES, WRITES, READS, REMOTE_WRITES, REMOTE_READS, COUNTED_KINDS };

/* Whatever is left zero is as an MPI would have it. */
struct options {
    uint64_t extra_caps, without_caps;
    uint64_t op_flags; /* for both directions */
    enum fi_threading threading;
    enum fi_av_type av_type;
    enum fi_cq_format format;
    enum fi_wait_obj wait;
    enum fi_cq_wait_cond wait_condition;
    uint64_t extra_order;
    int mr_mode;
    const char *service; /* to be found by */
    bool in_set;         /* the queue and the counters share a wait set of the kind `wait` */
    bool counted;        /* with a counter for each kind of event */
    bool disabled;       /* the test binds more, and enables the endpoint */
    bool selective;
    bool dozes; /* sleeps for a moment when it finds no completion */
};

struct node {
    struct options options;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    bool borrows_domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_wait *set;
    struct fid_cntr *counters[COUNTED_KINDS];
    struct fid_ep *ep;
    fi_addr_t peers[RANKS_MAX];
};

struct fi_info *hints_new(struct options options);

struct node node_open(struct options options);

/* For tests of failing start-up. Close the node either way. */
int node_try_open(struct node *node, struct options options);

/* Another endpoint, queue and address vector in the same domain. */
struct node node_open_sibling(const struct node *owner);

/* It waits as the node's queue does. */
struct fid_cntr *counter_open(struct node *node);

/* Closes whatever is still open. */
void node_close(struct node *node);
void node_close_endpoint(struct node *node);

struct name node_name(const struct node *node);
fi_addr_t node_insert(struct node *node, struct name name);

/* All ranks call these. The second fills in `peers`. */
void exchange_names(const struct node *node, struct name names[RANKS_MAX]);
void node_introduce(struct node *node);

/* Open and introduce; and wait for all ranks, then close. */
struct node node_join(struct options options);
void node_leave(struct node *node);
#define join(...) HERE(node_join((struct options){__VA_ARGS__}))
#define leave(node) HERE(node_leave(node))
