/* Links with the delay of a long distance. */
#include "faults/soak.h"

#define DELAY_RAIL1 "cluster delay host2 rail1 10"

TEST(distant_peer_causes_no_complaint, .on = TCP_IPV4, .settings = {ONE_RAIL})
{
    change_network(DELAY_RAIL1);
    struct node node = node_join(DOZING);
    int64_t start = now_ms();
    send_one_way(&node, TINY, 5, "rail1");
    check_at_least(now_ms() - start, 4 * 2 * 10); /* the delay is in force */
    swap_every_size_class(&node);
    swap_burst(&node);
    leave(&node);
}

TEST(small_messages_take_the_nearer_rail, .on = TCP_IPV4, .settings = {BOTH_RAILS})
{
    enum { COUNT = 10 };
    change_network("cluster delay host2 rail1 3");
    struct node node = node_join(DOZING);
    while (!both_agree(send_one_way(&node, SMALL, COUNT, "rail2") >= (int64_t)COUNT * SMALL ||
                       rank == 1))
        continue;
    leave(&node);
}

TEST(distant_rail_takes_over_from_a_near_one, .on = TCP_IPV4, .settings = {BOTH_RAILS},
     .may_log = true)
{
    change_network(DELAY_RAIL1);
    struct node node = node_join(DOZING);
    soak_until_used(&node, "rail2");
    change_network("cluster cut host2 rail2");
    soak_until(&node, logged("carrying on from rail1"));
    leave(&node);
}

TEST(delay_and_loss_together_lose_no_message, .on = TCP_IPV4, .settings = {ONE_RAIL},
     .may_log = true)
{
    change_network("cluster delay host2 rail1 2; cluster lose 2");
    struct node node = node_join(DOZING);
    swap_every_size_class(&node);
    swap_burst(&node);
    check(!logged("lost "));
    leave(&node);
}
