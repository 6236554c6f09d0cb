/* Kinds of endpoint, event queues, and what the provider leaves out. */
#include "access/window.h"

#include <poll.h>

TEST(endpoints_share_a_transmit_context, .on = SHM | TCP_IPV4)
{
    struct node owner = join(.extra_caps = ONE_SIDED), nodes[3];
    struct window window = window_of_zeros(&owner, 1);
    struct fid_stx *shared;
    check_ok(fi_stx_context(owner.domain, owner.info->tx_attr, &shared, NULL));
    owner.info->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
    owner.options.disabled = true;
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        nodes[i] = node_open_sibling(&owner);
        check_ok(fi_ep_bind(nodes[i].ep, &shared->fid, 0));
        check_ok(fi_enable(nodes[i].ep));
        node_introduce(&nodes[i]);
    }
    check_equal(fi_close(&shared->fid), -FI_EBUSY);
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        swap_every_size_class(&nodes[i]);
        check_equal(draw(&nodes[i], window.places[partner()]), i);
        leave(&nodes[i]);
    }
    check_ok(fi_close(&shared->fid));
    leave_window(&owner, &window);
}

TEST(an_alias_has_default_flags_of_its_own, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED, .selective = true);
    struct request silent = {0}, reported = {0};
    struct fid_ep *alias = NULL;
    check_ok(fi_ep_alias(node.ep, &alias, FI_TRANSMIT | FI_COMPLETION));
    post(&node, fi_tsend(node.ep, NULL, 0, NULL, node.peers[0], 1, &silent));
    post(&node, fi_tsend(alias, NULL, 0, NULL, node.peers[0], 2, &reported));
    await(&node, &reported);
    recv_pattern(&node, 0, 0, 1);
    recv_pattern(&node, 0, 0, 2);
    await_count(node.counters[SENDS], 2);
    check(!silent.done);
    check_equal(fi_close(&node.ep->fid), -FI_EBUSY);
    check_ok(fi_close(&alias->fid));

    uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
    check_ok(fi_control(&node.ep->fid, FI_SETOPSFLAG, &flags));
    flags = FI_TRANSMIT;
    check_ok(fi_control(&node.ep->fid, FI_GETOPSFLAG, &flags));
    check(flags & FI_COMPLETION);
    flags = FI_TRANSMIT | FI_RECV;
    check_equal(fi_control(&node.ep->fid, FI_GETOPSFLAG, &flags), -FI_EINVAL);
    leave(&node);
}

TEST(one_way_endpoints_need_one_queue, .on = SHM | TCP_IPV4)
{
    uint64_t direction = rank == 0 ? FI_SEND : FI_RECV;
    uint64_t for_receivers = FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV;
    struct node node = node_open(
        (struct options){.extra_caps = direction, .without_caps = rank == 0 ? for_receivers : 0});
    check_equal(node.info->caps & (FI_SEND | FI_RECV), direction);
    node_close_endpoint(&node);
    check_ok(fi_endpoint(node.domain, node.info, &node.ep, NULL));
    check_ok(fi_ep_bind(node.ep, &node.av->fid, 0));
    check_equal(fi_enable(node.ep), -FI_ENOCQ);
    check_ok(fi_ep_bind(node.ep, &node.cq->fid, direction));
    check_ok(fi_enable(node.ep));
    node_introduce(&node);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        (rank == 0 ? send_pattern : recv_pattern)(&node, partner(), size_classes[i], i);
    if (rank == 0)
        check_equal(fi_trecv(node.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, NULL), -FI_EOPNOTSUPP);
    else
        check_equal(fi_tsend(node.ep, NULL, 0, NULL, node.peers[0], 0, NULL), -FI_EOPNOTSUPP);
    leave(&node);
}

TEST(an_event_queue_returns_what_was_written, .ranks = 1, .on = ONCE)
{
    enum { COUNT = 100 };
    struct node node = node_open((struct options){.disabled = true});
    struct fi_eq_attr attr = {.size = COUNT, .flags = FI_WRITE, .wait_obj = FI_WAIT_FD};
    struct fi_eq_entry entry = {0};
    struct pollfd ready = {.events = POLLIN};
    struct fid_eq *eq;
    uint32_t event;
    check_ok(fi_eq_open(node.fabric, &attr, &eq, NULL));
    check_ok(fi_ep_bind(node.ep, &eq->fid, 0));
    check_ok(fi_control(&eq->fid, FI_GETWAIT, &ready.fd));
    check_ok(fi_trywait(node.fabric, &(struct fid *){&eq->fid}, 1));
    for (entry.data = 0; entry.data < COUNT; entry.data++)
        check_equal(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
    check_equal(poll(&ready, 1, 0), 1);
    check_equal(fi_eq_read(eq, &event, &entry, sizeof entry, FI_PEEK), sizeof entry);
    for (uint64_t i = 0; i < COUNT; i++) {
        check_equal(fi_eq_sread(eq, &event, &entry, sizeof entry, -1, 0), sizeof entry);
        check(event == FI_NOTIFY && entry.data == i);
    }
    check_equal(fi_eq_sread(eq, &event, &entry, sizeof entry, 5, 0), -FI_EAGAIN);
    check_equal(fi_eq_readerr(eq, &(struct fi_eq_err_entry){0}, 0), -FI_EAGAIN);
    check_ok(fi_trywait(node.fabric, &(struct fid *){&eq->fid}, 1));
    check_equal(poll(&ready, 1, 0), 0);
    check_equal(fi_close(&eq->fid), -FI_EBUSY);
    node_close_endpoint(&node);
    check_ok(fi_close(&eq->fid));
    node_close(&node);
}

TEST(a_disabled_endpoint_takes_no_operation, .ranks = 1, .on = ONCE)
{
    struct node node = node_open((struct options){.extra_caps = ONE_SIDED, .disabled = true});
    uint64_t word = 0;
    check_equal(fi_write(node.ep, &word, sizeof word, NULL, 0, 0, 0, NULL), -FI_EOPBADSTATE);
    check_equal(fi_read(node.ep, &word, sizeof word, NULL, 0, 0, 0, NULL), -FI_EOPBADSTATE);
    check_equal(fi_inject_atomic(node.ep, &word, 1, 0, 0, 0, FI_UINT64, FI_SUM), -FI_EOPBADSTATE);
    node_close(&node);
}

TEST(what_is_left_out_is_refused, .ranks = 1, .on = ONCE)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    struct fid_ep *ep;
    struct fid_av *av;
    struct fid_mr *mr;
    struct fid_pep *passive;
    size_t size = sizeof size;
    check_equal(fi_scalable_ep(node.domain, node.info, &ep, NULL), -FI_ENOSYS);
    check_equal(fi_srx_context(node.domain, node.info->rx_attr, &ep, NULL), -FI_ENOSYS);
    check_equal(fi_passive_ep(node.fabric, node.info, &passive, NULL), -FI_ENOSYS);
    check_equal(fi_av_open(node.domain, &(struct fi_av_attr){.name = "shared"}, &av, NULL),
                -FI_ENOSYS);
    check_equal(
        fi_mr_reg(node.domain, &size, size, FI_REMOTE_READ, 0, 1, FI_HMEM_DEVICE_ONLY, &mr, NULL),
        -FI_EBADFLAGS);
    check_equal(fi_getopt(&node.ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &size, &size),
                -FI_ENOPROTOOPT);
    leave(&node);
}
