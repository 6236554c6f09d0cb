/* The life cycle of fabric objects. */
#include "harness/traffic.h"

TEST(objects_in_use_stay_open, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    check_equal(fi_close(&node.cq->fid), -FI_EBUSY);
    check_equal(fi_close(&node.av->fid), -FI_EBUSY);
    check_equal(fi_close(&node.domain->fid), -FI_EBUSY);
    check_equal(fi_close(&node.fabric->fid), -FI_EBUSY);
    send_marker(&node, rank);
    recv_marker(&node, rank);

    node_close_endpoint(&node);
    check_equal(fi_close(&node.domain->fid), -FI_EBUSY);
    node_close(&node);
}

TEST(endpoint_needs_an_address_vector, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    struct fid_ep *bare;
    check_ok(fi_endpoint(node.domain, node.info, &bare, NULL));
    check_ok(fi_ep_bind(bare, &node.cq->fid, FI_TRANSMIT | FI_RECV));
    check_equal(fi_enable(bare), -FI_ENOAV);
    check_ok(fi_close(&bare->fid));
    node_close(&node);
}

TEST(short_name_buffer_learns_the_size, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    size_t size = 0;
    check_equal(fi_getname(&node.ep->fid, NULL, &size), -FI_ETOOSMALL);
    check_equal(size, NAME_SIZE);

    uint8_t *bytes = blank_new(size = 10);
    check_equal(fi_getname(&node.ep->fid, bytes, &size), -FI_ETOOSMALL);
    check_equal(size, NAME_SIZE);
    guarded_free(bytes, 10);
    node_close(&node);
}

static void run_short_job(void)
{
    struct node node = join(0);
    swap_every_size_class(&node);
    leave(&node);
}

TEST(closing_returns_descriptors_and_threads, .ranks = 2)
{
    run_short_job(); /* libfabric and the sanitizers keep some from their first use */
    int descriptors = descriptor_count(), threads = thread_count();
    for (int i = 0; i < 3; i++)
        run_short_job();
    check_equal(descriptor_count(), descriptors);
    while (thread_count() > threads) /* a joined thread lingers in /proc for a moment */
        sleep_ms(1);
}

TEST(endpoints_of_a_domain_keep_their_messages_apart, .ranks = 2)
{
    struct node nodes[4] = {join(0)};
    for (size_t i = 1; i < COUNT_OF(nodes); i++) {
        nodes[i] = node_open_sibling(&nodes[0]);
        node_introduce(&nodes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        send_pattern(&nodes[i], partner(), SMALL + i, 7);
    for (size_t i = COUNT_OF(nodes); i-- > 0;) {
        recv_pattern(&nodes[i], partner(), SMALL + i, 7);
        swap_every_size_class(&nodes[i]);
        leave(&nodes[i]);
    }
}

TEST(new_endpoint_gets_nothing_meant_for_its_forerunner, .may_log = true)
{
    struct node owner = join(0);
    struct node old = node_open_sibling(&owner);
    struct name names[RANKS_MAX];
    exchange_names(&old, names);
    node_close(&old);
    struct node new = node_open_sibling(&owner);
    node_introduce(&new);

    struct request request;
    owner.peers[partner()] = node_insert(&owner, names[partner()]);
    start_send(&owner, &request, partner(), .tag = 7, .flags = FI_DELIVERY_COMPLETE);
    check(outcome(&owner, &request) != 0);
    polling_barrier(&owner);
    start_recv(&new, &request, ANYONE, .tag = 7, .flags = FI_PEEK);
    check_equal(outcome(&new, &request), FI_ENOMSG);
    swap_every_size_class(&new);
    leave(&new);
    leave(&owner);
}
