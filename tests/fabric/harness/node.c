#include "harness/node.h"
#include "harness/ledger.h"
#include "harness/traffic.h"

struct fi_info *hints_new(struct options options)
{
    struct fi_info *hints = fi_allocinfo();
    if (!hints)
        fail_rank("no memory for hints");
    hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV;
    hints->caps = (hints->caps | options.extra_caps) & ~options.without_caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | options.extra_order;
    hints->domain_attr->mr_mode = options.mr_mode;
    hints->tx_attr->op_flags = options.op_flags;
    hints->rx_attr->op_flags = options.op_flags & FI_COMPLETION;
    hints->domain_attr->threading = options.threading ? options.threading : FI_THREAD_DOMAIN;
    hints->domain_attr->av_type = options.av_type ? options.av_type : FI_AV_TABLE;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    return hints;
}

struct fid_cntr *counter_open(struct node *node)
{
    struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP,
                                .wait_obj = node->set ? FI_WAIT_SET : node->options.wait,
                                .wait_set = node->set};
    struct fid_cntr *counter;
    check_ok(fi_cntr_open(node->domain, &attr, &counter, NULL));
    return counter;
}

static void bind_counters(struct node *node)
{
    static const uint64_t events[COUNTED_KINDS] = {FI_SEND, FI_RECV,         FI_WRITE,
                                                   FI_READ, FI_REMOTE_WRITE, FI_REMOTE_READ};
    for (size_t i = 0; i < COUNTED_KINDS; i++) {
        node->counters[i] = counter_open(node);
        check_ok(fi_ep_bind(node->ep, &node->counters[i]->fid, events[i]));
    }
}

static int open_endpoint(struct node *node)
{
    const struct options *options = &node->options;
    struct fi_av_attr av = {.type = node->info->domain_attr->av_type};
    struct fi_cq_attr cq = {
        .size = 100, /* as Open MPI asks: it is no limit */
        .format = options->format ? options->format : FI_CQ_FORMAT_TAGGED,
        .wait_obj = options->dozes ? FI_WAIT_UNSPEC : options->wait,
        .wait_cond = options->wait_condition,
    };
    if (options->in_set) {
        check_ok(fi_wait_open(node->fabric, &(struct fi_wait_attr){.wait_obj = options->wait},
                              &node->set));
        cq.wait_obj = FI_WAIT_SET;
        cq.wait_set = node->set;
    }
    uint64_t selective = options->selective ? FI_SELECTIVE_COMPLETION : 0;
    int error = fi_av_open(node->domain, &av, &node->av, NULL);
    if (!error)
        error = fi_cq_open(node->domain, &cq, &node->cq, NULL);
    if (!error)
        error = fi_endpoint(node->domain, node->info, &node->ep, NULL);
    if (error)
        return error;
    check_ok(fi_ep_bind(node->ep, &node->av->fid, 0));
    check_ok(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | selective));
    if (options->counted)
        bind_counters(node);
    return options->disabled ? 0 : fi_enable(node->ep);
}

int node_try_open(struct node *node, struct options options)
{
    *node = (struct node){.options = options};
    struct fi_info *hints = hints_new(options);
    int error = fi_getinfo(API_VERSION, NULL, options.service, options.service ? FI_SOURCE : 0,
                           hints, &node->info);
    fi_freeinfo(hints);
    if (!error)
        error = fi_fabric(node->info->fabric_attr, &node->fabric, NULL);
    if (!error)
        error = fi_domain(node->fabric, node->info, &node->domain, NULL);
    return error ? error : open_endpoint(node);
}

struct node node_open(struct options options)
{
    struct node node;
    check_ok(node_try_open(&node, options));
    return node;
}

struct node node_open_sibling(const struct node *owner)
{
    struct node node = {.options = owner->options,
                        .info = owner->info,
                        .fabric = owner->fabric,
                        .domain = owner->domain,
                        .borrows_domain = true};
    check_ok(open_endpoint(&node));
    return node;
}

void node_close_endpoint(struct node *node)
{
    if (node->ep)
        check_ok(fi_close(&node->ep->fid));
    node->ep = NULL;
}

static void info_free(struct fi_info *info)
{
    if (!info)
        return;
    void *parts[] = {info,          info->src_addr,    info->tx_attr,    info->rx_attr,
                     info->ep_attr, info->domain_attr, info->fabric_attr};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        ledger_hand_over(parts[i]);
    fi_freeinfo(info);
}

void node_close(struct node *node)
{
    node_close_endpoint(node);
    if (node->av)
        check_ok(fi_close(&node->av->fid));
    if (node->cq)
        check_ok(fi_close(&node->cq->fid));
    for (size_t i = 0; i < COUNTED_KINDS; i++)
        if (node->counters[i])
            check_ok(fi_close(&node->counters[i]->fid));
    if (node->set)
        check_ok(fi_close(&node->set->fid));
    if (node->borrows_domain)
        return;
    if (node->domain)
        check_ok(fi_close(&node->domain->fid));
    if (node->fabric)
        check_ok(fi_close(&node->fabric->fid));
    info_free(node->info);
}

struct name node_name(const struct node *node)
{
    struct name name = {0};
    size_t size = sizeof name;
    check_ok(fi_getname(&node->ep->fid, &name, &size));
    return name;
}

fi_addr_t node_insert(struct node *node, struct name name)
{
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    check_equal(fi_av_insert(node->av, &name, 1, &address, 0, NULL), 1);
    return address;
}

void exchange_names(const struct node *node, struct name names[RANKS_MAX])
{
    struct name own = node_name(node);
    for (int to = 0; to < ranks; to++)
        tell(to, &own, sizeof own);
    for (int from = 0; from < ranks; from++)
        hear(from, &names[from], sizeof own);
}

void node_introduce(struct node *node)
{
    struct name names[RANKS_MAX];
    exchange_names(node, names);
    for (int i = 0; i < ranks; i++)
        node->peers[i] = node_insert(node, names[i]);
    barrier_calling(NULL, NULL);
}

struct node node_join(struct options options)
{
    struct node node = node_open(options);
    node_introduce(&node);
    return node;
}

void node_leave(struct node *node)
{
    barrier_calling(node_poll, node);
    node_close(node);
}
