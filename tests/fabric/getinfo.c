/* What fi_getinfo offers, and what it refuses. */
#include "harness/traffic.h"

#include <string.h>

static struct fi_info *answer(uint32_t version, struct fi_info *hints)
{
    struct fi_info *info = NULL;
    check_ok(fi_getinfo(version, NULL, NULL, 0, hints, &info));
    fi_freeinfo(hints);
    return info;
}

static struct fi_info *answer_for(struct options options)
{
    return answer(API_VERSION, hints_new(options));
}

TEST(no_hints_list_what_mpich_needs, .ranks = 1, .on = ONCE)
{
    const uint64_t needed = FI_MSG | FI_TAGGED | FI_MULTI_RECV | FI_DIRECTED_RECV;
    struct fi_info *info = answer(FI_VERSION(0, 0), NULL);
    check_equal(info->caps & (needed | FI_SOURCE_ERR), needed);

    struct fi_info *again = answer_for((struct options){.extra_caps = info->caps});
    check_equal(again->caps & info->caps, info->caps);
    fi_freeinfo(again);
    fi_freeinfo(info);
}

TEST(answer_states_the_limits, .ranks = 1, .on = ONCE)
{
    struct fi_info *info = answer_for((struct options){0});
    check_ok(strcmp(info->fabric_attr->prov_name, "weft"));
    check(info->fabric_attr->name && info->domain_attr->name);
    check_equal(info->mode, 0);
    check_equal(info->ep_attr->type, FI_EP_RDM);
    check(info->ep_attr->max_msg_size > UINT64_C(1) << 32);
    check_equal(info->ep_attr->mem_tag_format >> 63, 1);
    check_equal(info->tx_attr->inject_size, INJECT_SIZE);
    check_equal(info->tx_attr->iov_limit, IOV_LIMIT);
    check_equal(info->rx_attr->iov_limit, IOV_LIMIT);
    check(info->tx_attr->msg_order & info->rx_attr->msg_order & FI_ORDER_SAS);
    check_equal(info->domain_attr->cq_data_size, 8);
    check_equal(info->domain_attr->resource_mgmt, FI_RM_ENABLED);
    fi_freeinfo(info);
}

TEST(answer_echoes_the_choices, .ranks = 1, .on = ONCE)
{
    static const struct options choices[] = {
        {.threading = FI_THREAD_DOMAIN, .av_type = FI_AV_MAP, .op_flags = FI_COMPLETION},
        {.threading = FI_THREAD_SAFE,
         .av_type = FI_AV_TABLE,
         .op_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct fi_info *hints = hints_new(choices[i]);
        enum fi_progress progress = i ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
        hints->domain_attr->data_progress = progress;
        struct fi_info *info = answer(FI_VERSION(1, 5), hints);
        check_equal(info->domain_attr->threading, choices[i].threading);
        check_equal(info->domain_attr->av_type, choices[i].av_type);
        check_equal(info->domain_attr->data_progress, progress);
        check_equal(info->tx_attr->op_flags, choices[i].op_flags);
        check_equal(info->rx_attr->op_flags, FI_COMPLETION);
        fi_freeinfo(info);
    }
}

TEST(only_requested_primary_caps_are_enabled, .ranks = 1, .on = ONCE)
{
    const uint64_t unwanted = FI_TAGGED | FI_DIRECTED_RECV | FI_RMA | FI_ATOMIC;
    struct fi_info *info = answer_for((struct options){.without_caps = unwanted});
    check_equal(info->caps & unwanted, 0);
    check_equal(info->caps & (FI_MSG | FI_SEND | FI_RECV), FI_MSG | FI_SEND | FI_RECV);
    fi_freeinfo(info);
}

static void check_refused(struct fi_info *hints)
{
    struct fi_info *info = NULL;
    check_equal(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info), -FI_ENODATA);
    fi_freeinfo(hints);
}

#define REFUSES(field, value)                                   \
    {                                                           \
        struct fi_info *hints = hints_new((struct options){0}); \
        hints->field = (value);                                 \
        step("%s = %s", #field, #value);                        \
        check_refused(hints);                                   \
    }

TEST(impossible_hints_are_refused, .ranks = 1, .on = ONCE)
{
    REFUSES(ep_attr->type, FI_EP_MSG)
    REFUSES(ep_attr->type, FI_EP_DGRAM)
    REFUSES(ep_attr->protocol, FI_PROTO_IB_UD)
    REFUSES(caps, FI_TAGGED | FI_HMEM)
    REFUSES(caps, FI_MSG | FI_MULTICAST)
    REFUSES(caps, FI_TAGGED | UINT64_C(1) << 46)
    REFUSES(addr_format, FI_SOCKADDR_IB)
    REFUSES(tx_attr->inject_size, INJECT_SIZE + 1)
    REFUSES(tx_attr->iov_limit, IOV_LIMIT + 1)
    REFUSES(rx_attr->iov_limit, IOV_LIMIT + 1)
    REFUSES(domain_attr->cq_data_size, 9)
    REFUSES(domain_attr->name, strdup("another"))
    REFUSES(fabric_attr->name, strdup("another"))
}
