#include "provider/info.h"

#include "provider/names.h"
#include "provider/provider.h"

#include <stdlib.h>

#define KIND_CAPS (FI_MSG | FI_TAGGED)
#define DIRECTION_CAPS (FI_SEND | FI_RECV)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define SOURCE_CAPS (FI_SOURCE | FI_SOURCE_ERR)
#define TX_CAPS (KIND_CAPS | FI_SEND | ACCESS_TX_CAPS)
#define RX_CAPS \
    (KIND_CAPS | FI_RECV | FI_DIRECTED_RECV | FI_MULTI_RECV | SOURCE_CAPS | ACCESS_RX_CAPS)
#define ORDERS (FI_ORDER_SAS | ACCESS_ORDERS)
#define ALL_CAPS (TX_CAPS | RX_CAPS | DOMAIN_CAPS)

/* Sixty-four fields of one bit: any mask works. */
#define TAG_FORMAT 0xaaaaaaaaaaaaaaaaU
#define PROTOCOL (1U << 31 | 0x77656674U) /* the bit of a provider's own, and "weft" */

enum {
    QUEUE_SIZE = 4096, /* only a suggestion: queues grow as needed */
    OBJECTS_MAX = UINT16_MAX,
    ROOM_FOR_NEW_FIELDS = 256,
    PROGRESS_CONTROL_UNIFIED = FI_PROGRESS_MANUAL + 1, /* since libfabric 2 */
};

/* ---- Matching ---- */

/* A refusal is routine, so only the log says which hint caused it. */
#define NEED(condition) need(condition, #condition)

static bool need(bool met, const char *condition)
{
    if (!met)
        log_debug("libfabric attributes refused: weft needs %s", condition);
    return met;
}

static bool within(uint64_t bits, uint64_t allowed)
{
    return (bits & ~allowed) == 0;
}

static bool names_weft(const char *name)
{
    return !name || strcmp(name, PROVIDER_NAME) == 0;
}

static bool is_address(const void *bytes, size_t size)
{
    return size == sizeof(struct address) && address_check(bytes) == 0;
}

/* Tokens are drawn at random, so an endpoint cannot be asked to have a given one. */
static bool is_source(const void *bytes, size_t size)
{
    return is_address(bytes, size) && address_is_named(bytes);
}

static bool tx_is_met(const struct fi_tx_attr *tx, uint64_t caps)
{
    return NEED(within(tx->caps, caps)) && NEED(within(tx->op_flags, TX_OP_FLAGS)) &&
           NEED(within(tx->msg_order, ORDERS)) && NEED(tx->comp_order == 0) &&
           NEED(tx->inject_size <= INJECT_MAX) && NEED(tx->iov_limit <= BUFFER_PIECES) &&
           NEED(tx->rma_iov_limit <= RMA_IOV_LIMIT);
}

static bool rx_is_met(const struct fi_rx_attr *rx, uint64_t caps)
{
    return NEED(within(rx->caps, caps)) && NEED(within(rx->op_flags, RX_OP_FLAGS)) &&
           NEED(within(rx->msg_order, ORDERS)) && NEED(rx->comp_order == 0) &&
           NEED(rx->iov_limit <= BUFFER_PIECES);
}

static bool ep_is_met(const struct fi_ep_attr *ep)
{
    return NEED(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
           NEED(ep->protocol == FI_PROTO_UNSPEC || ep->protocol == PROTOCOL) &&
           NEED(ep->protocol_version <= WIRE_VERSION) && NEED(ep->max_msg_size <= MESSAGE_MAX) &&
           NEED(ep->max_order_raw_size <= ORDERED_ACCESS_MAX) &&
           NEED(ep->max_order_war_size <= ORDERED_ACCESS_MAX) &&
           NEED(ep->max_order_waw_size <= ORDERED_ACCESS_MAX) &&
           NEED(ep->tx_ctx_cnt <= 1 || ep->tx_ctx_cnt == FI_SHARED_CONTEXT) &&
           NEED(ep->rx_ctx_cnt <= 1) && NEED(ep->auth_key_size == 0);
}

static bool domain_models_are_met(const struct fi_domain_attr *domain)
{
    /* The two modes from before libfabric 1.5 combine with nothing. */
    bool old_mr_mode = domain->mr_mode & (FI_MR_BASIC | FI_MR_SCALABLE);
    return NEED(domain->threading <= FI_THREAD_ENDPOINT) &&
           NEED((unsigned)domain->control_progress <= PROGRESS_CONTROL_UNIFIED) &&
           NEED((unsigned)domain->data_progress <= PROGRESS_CONTROL_UNIFIED) &&
           NEED(domain->resource_mgmt <= FI_RM_ENABLED) && NEED(domain->av_type <= FI_AV_TABLE) &&
           NEED(!old_mr_mode || domain->mr_mode <= FI_MR_SCALABLE);
}

static bool domain_limits_are_met(const struct fi_domain_attr *domain)
{
    return NEED(domain->cq_data_size <= sizeof(uint64_t)) &&
           NEED(domain->mr_key_size <= sizeof(uint64_t)) && NEED(domain->cq_cnt <= OBJECTS_MAX) &&
           NEED(domain->ep_cnt <= OBJECTS_MAX) && NEED(domain->tx_ctx_cnt <= OBJECTS_MAX) &&
           NEED(domain->rx_ctx_cnt <= OBJECTS_MAX) && NEED(domain->max_ep_tx_ctx <= 1) &&
           NEED(domain->max_ep_rx_ctx <= 1) && NEED(domain->max_ep_stx_ctx <= OBJECTS_MAX) &&
           NEED(domain->max_ep_srx_ctx == 0) && NEED(domain->cntr_cnt <= CNTR_COUNT_MAX) &&
           NEED(domain->mr_cnt <= MR_COUNT_MAX) && NEED(domain->mr_iov_limit <= MR_IOV_LIMIT) &&
           NEED(domain->auth_key_size == 0);
}

static bool domain_is_met(const struct fi_domain_attr *domain)
{
    return NEED(names_weft(domain->name)) && NEED(within(domain->caps, DOMAIN_CAPS)) &&
           NEED(!domain->domain || domain_is_ours(domain->domain)) &&
           domain_models_are_met(domain) && domain_limits_are_met(domain);
}

static bool fabric_is_met(const struct fi_fabric_attr *fabric)
{
    return NEED(names_weft(fabric->name)) &&
           NEED(!fabric->fabric || fabric_is_ours(fabric->fabric));
}

/* With any of `some` and none of `others`, a client means all of `others`. */
static uint64_t imply(uint64_t caps, uint64_t some, uint64_t others)
{
    return caps & some && !(caps & others) ? caps | others : caps;
}

uint64_t info_caps(uint64_t wanted)
{
    /* FI_SOURCE costs a look-up per message, and MPICH turns on all that it is shown. */
    uint64_t caps = wanted ? wanted : ALL_CAPS & ~SOURCE_CAPS;
    if (!(caps & (KIND_CAPS | ACCESS_KIND_CAPS))) {
        caps = imply(caps, INITIATOR_CAPS | TARGET_CAPS, ACCESS_KIND_CAPS);
        caps |= caps & DIRECTION_CAPS || !(caps & ACCESS_KIND_CAPS) ? KIND_CAPS : 0;
    }
    caps = imply(caps, KIND_CAPS, DIRECTION_CAPS);
    caps = imply(caps, ACCESS_KIND_CAPS, INITIATOR_CAPS | TARGET_CAPS);
    if (caps & FI_MSG && caps & FI_RECV)
        caps |= FI_MULTI_RECV;
    return caps | DOMAIN_CAPS;
}

bool info_is_met(const struct fi_info *wanted)
{
    uint64_t caps = wanted->caps ? info_caps(wanted->caps) : ALL_CAPS;
    return (!wanted->ep_attr || ep_is_met(wanted->ep_attr)) &&
           NEED(within(wanted->caps, ALL_CAPS)) && NEED(wanted->addr_format == FI_FORMAT_UNSPEC) &&
           NEED(!(wanted->caps & FI_SOURCE_ERR) || wanted->caps & FI_SOURCE) &&
           NEED(!wanted->src_addr || is_source(wanted->src_addr, wanted->src_addrlen)) &&
           NEED(!wanted->dest_addr || is_address(wanted->dest_addr, wanted->dest_addrlen)) &&
           (!wanted->tx_attr || tx_is_met(wanted->tx_attr, caps)) &&
           (!wanted->rx_attr || rx_is_met(wanted->rx_attr, caps)) &&
           (!wanted->domain_attr || domain_is_met(wanted->domain_attr)) &&
           (!wanted->fabric_attr || fabric_is_met(wanted->fabric_attr));
}

/* ---- Answering ---- */

/* The libfabric that copies and frees an answer may be newer than these headers, and than the one
 * that fi_allocinfo() would reach. The fields that it has appended must read as zero. */
static void *allocate_part(size_t size)
{
    return calloc(1, size + ROOM_FOR_NEW_FIELDS);
}

static bool allocate_attributes(struct fi_info *info)
{
    return (info->tx_attr = allocate_part(sizeof *info->tx_attr)) &&
           (info->rx_attr = allocate_part(sizeof *info->rx_attr)) &&
           (info->ep_attr = allocate_part(sizeof *info->ep_attr)) &&
           (info->domain_attr = allocate_part(sizeof *info->domain_attr)) &&
           (info->fabric_attr = allocate_part(sizeof *info->fabric_attr));
}

static void free_answer(struct fi_info *info)
{
    void *parts[] = {info->src_addr,    info->dest_addr,
                     info->tx_attr,     info->rx_attr,
                     info->ep_attr,     info->domain_attr ? info->domain_attr->name : NULL,
                     info->domain_attr, info->fabric_attr ? info->fabric_attr->name : NULL,
                     info->fabric_attr, info};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
}

#define HINT(hints, attr, field) ((hints)->attr ? (hints)->attr->field : 0)

static unsigned hinted_or(unsigned hint, unsigned fallback)
{
    return hint ? hint : fallback;
}

static uint64_t side_caps(uint64_t hint, uint64_t caps, uint64_t possible)
{
    return (hint ? info_caps(hint) & caps : caps) & possible;
}

/* A client that has asked for no capability is shown everything. */
static uint64_t orders_for(const struct fi_info *hints)
{
    uint64_t wanted = HINT(hints, tx_attr, msg_order) | HINT(hints, rx_attr, msg_order);
    return hints->caps ? FI_ORDER_SAS | wanted : ORDERS;
}

static void describe_tx(struct fi_tx_attr *tx, const struct fi_info *hints, uint64_t caps)
{
    tx->caps = side_caps(HINT(hints, tx_attr, caps), caps, TX_CAPS);
    tx->op_flags = HINT(hints, tx_attr, op_flags);
    tx->msg_order = orders_for(hints);
    tx->inject_size = INJECT_MAX;
    tx->size = max_u64(HINT(hints, tx_attr, size), QUEUE_SIZE);
    tx->iov_limit = BUFFER_PIECES;
    tx->rma_iov_limit = RMA_IOV_LIMIT;
}

static void describe_rx(struct fi_rx_attr *rx, const struct fi_info *hints, uint64_t caps)
{
    rx->caps = side_caps(HINT(hints, rx_attr, caps), caps, RX_CAPS);
    rx->op_flags = HINT(hints, rx_attr, op_flags);
    rx->msg_order = orders_for(hints);
    rx->total_buffered_recv = HINT(hints, rx_attr, total_buffered_recv);
    rx->size = max_u64(HINT(hints, rx_attr, size), QUEUE_SIZE);
    rx->iov_limit = BUFFER_PIECES;
}

static void describe_ep(struct fi_ep_attr *ep, const struct fi_info *hints)
{
    ep->type = FI_EP_RDM;
    ep->protocol = PROTOCOL;
    ep->protocol_version = WIRE_VERSION;
    ep->max_msg_size = MESSAGE_MAX;
    ep->mem_tag_format = TAG_FORMAT;
    ep->max_order_raw_size = ep->max_order_war_size = ep->max_order_waw_size = ORDERED_ACCESS_MAX;
    ep->tx_ctx_cnt = max_u64(HINT(hints, ep_attr, tx_ctx_cnt), 1); /* or FI_SHARED_CONTEXT */
    ep->rx_ctx_cnt = 1;
}

static void describe_models(struct fi_domain_attr *domain, const struct fi_info *hints,
                            uint32_t version, enum fi_progress progress)
{
    domain->threading = hinted_or(HINT(hints, domain_attr, threading), FI_THREAD_SAFE);
    domain->control_progress =
        hinted_or(HINT(hints, domain_attr, control_progress), FI_PROGRESS_AUTO);
    domain->data_progress = hinted_or(HINT(hints, domain_attr, data_progress), progress);
    domain->resource_mgmt = hinted_or(HINT(hints, domain_attr, resource_mgmt), FI_RM_ENABLED);
    domain->av_type = HINT(hints, domain_attr, av_type);
    /* weft needs none of the newer bits. */
    domain->mr_mode = HINT(hints, domain_attr, mr_mode) & (FI_MR_BASIC | FI_MR_SCALABLE);
    if (!domain->mr_mode && version < FI_VERSION(1, 5))
        domain->mr_mode = FI_MR_SCALABLE;
}

static void describe_domain(struct fi_domain_attr *domain, const struct fi_info *hints)
{
    domain->domain = HINT(hints, domain_attr, domain);
    domain->name = strdup(PROVIDER_NAME);
    domain->caps = DOMAIN_CAPS;
    domain->mr_key_size = sizeof(uint64_t);
    domain->cq_data_size = sizeof(uint64_t);
    domain->cq_cnt = domain->ep_cnt = domain->tx_ctx_cnt = domain->rx_ctx_cnt = OBJECTS_MAX;
    domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = 1;
    domain->max_ep_stx_ctx = OBJECTS_MAX;
    domain->cntr_cnt = CNTR_COUNT_MAX;
    domain->mr_cnt = MR_COUNT_MAX;
    domain->mr_iov_limit = MR_IOV_LIMIT;
    domain->max_err_data = sizeof(struct address);
}

static bool copy_address(void **to, size_t *size, const struct address *address)
{
    if (!address)
        return true;
    *size = sizeof *address;
    return (*to = malloc(*size)) && memcpy(*to, address, *size);
}

/* A node or a service stands for the source or the destination, in place of that hint. */
static int describe_addresses(struct fi_info *info, const struct fi_info *hints, const char *node,
                              const char *service, uint64_t flags)
{
    const struct address *source = hints->src_addr ? hints->src_addr : &ANY_ADDRESS;
    const struct address *destination = hints->dest_addr;
    struct address named;
    if (node || service) {
        int error = name_resolve(node, service, flags, &named);
        if (error)
            return error;
        *(flags & FI_SOURCE ? &source : &destination) = &named;
    }
    bool copied = copy_address(&info->src_addr, &info->src_addrlen, source) &&
                  copy_address(&info->dest_addr, &info->dest_addrlen, destination);
    return copied ? 0 : -FI_ENOMEM;
}

/* Leaves the provider's name and versions to libfabric. False if memory has run out. */
static bool describe(struct fi_info *info, const struct fi_info *hints, uint32_t version,
                     enum fi_progress progress)
{
    info->caps = info_caps(hints->caps) | (HINT(hints, rx_attr, caps) & SOURCE_CAPS);
    describe_tx(info->tx_attr, hints, info->caps);
    describe_rx(info->rx_attr, hints, info->caps);
    describe_ep(info->ep_attr, hints);
    describe_domain(info->domain_attr, hints);
    describe_models(info->domain_attr, hints, version, progress);
    info->fabric_attr->fabric = HINT(hints, fabric_attr, fabric);
    info->fabric_attr->name = strdup(PROVIDER_NAME);
    return info->domain_attr->name && info->fabric_attr->name;
}

int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
             const struct fi_info *hints, struct fi_info **info)
{
    static const struct fi_info no_hints;
    if (!hints)
        hints = &no_hints;

    struct settings settings;
    if (provider_settings(&settings) || !info_is_met(hints) ||
        !NEED(settings.helper || HINT(hints, domain_attr, data_progress) != FI_PROGRESS_AUTO))
        return -FI_ENODATA;

    enum fi_progress progress = settings.helper ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
    struct fi_info *answer = allocate_part(sizeof *answer);
    if (!answer)
        return -FI_ENOMEM;
    int error = -FI_ENOMEM;
    if (allocate_attributes(answer) && describe(answer, hints, version, progress))
        error = describe_addresses(answer, hints, node, service, flags);
    if (error) {
        free_answer(answer);
        return error;
    }
    *info = answer;
    return 0;
}
