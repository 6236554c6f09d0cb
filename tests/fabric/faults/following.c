/* Traffic follows a network that changes under the job. */
#include "faults/soak.h"

#include <stdio.h>

/* Goes on until nearly all of a few messages take that rail. */
static void await_messages_on(struct node *node, size_t size, const char *rail)
{
    const int count = size < LARGE ? 20 : 2;
    step("waiting for messages on %s", rail);
    while (!both_agree(send_one_way(node, size, count, rail) >= (int64_t)size * count * 3 / 4 ||
                       rank == 1))
        continue;
}

static void leave_slow_rail(size_t size)
{
    change_network("cluster shape 1gbit 1gbit");
    struct node node = node_join(DOZING);
    send_one_way(&node, size, 5, "rail1");
    bool is_on_rail1 = send_one_way(&node, size, 4, "rail1") >= 2 * (int64_t)size;
    is_on_rail1 = both_agree(is_on_rail1 || rank == 1);
    char script[128];
    snprintf(script, sizeof script,
             "tc qdisc replace dev %s root tbf rate 5mbit burst 4k latency 100ms",
             is_on_rail1 ? "rail1" : "rail2");
    on_each_host(script);
    await_messages_on(&node, size, is_on_rail1 ? "rail2" : "rail1");
    leave(&node);
}

#define SLOW_RAIL(name, size)                                             \
    TEST(name, .on = TCP_IPV4, .settings = {BOTH_RAILS}, .may_log = true) \
    {                                                                     \
        leave_slow_rail(size);                                            \
    }

SLOW_RAIL(small_messages_leave_a_slow_rail, 4 * (size_t)KIB)
SLOW_RAIL(messages_in_parts_leave_a_slow_rail, 100 * (size_t)KIB)
SLOW_RAIL(large_messages_leave_a_slow_rail, LARGE)

#define RENUMBER "ip address flush dev rail1; ip address add 10.77.1.2$H/24 dev rail1"

TEST(only_address_changes_on_each_host_in_turn, .on = TCP_IPV4, .settings = {ONE_RAIL},
     .may_log = true)
{
    struct node node = node_join(DOZING);
    swap_burst(&node);
    for (int mover = 0; mover < ranks; mover++) {
        struct burst burst;
        burst_start(&node, &burst);
        on_each_host(rank == mover ? RENUMBER : "true");
        burst_finish(&node, &burst);
        swap_burst(&node);
    }
    leave(&node);
}

TEST(only_address_changes_while_the_job_is_idle, .on = TCP_IPV4, .settings = {ONE_RAIL},
     .may_log = true)
{
    struct node node = node_join(DOZING);
    swap_patterns(&node, TINY);
    node_poll_for(&node, 100);
    on_each_host(rank == 1 ? RENUMBER : "true");
    send_one_way(&node, SMALL, 1, "rail1");
    leave(&node);
}

static void use_new_rail(void)
{
    on_each_host("ip address flush dev mgmt; ip address flush dev rail2");
    change_network("cluster shape 200mbit 200mbit");
    struct node node = node_join(DOZING);
    swap_burst(&node);
    on_each_host("ip address add 10.77.2.$H/24 dev rail2");
    soak_until_used(&node, "rail2");
    leave(&node);
}

TEST(rail_that_appears_is_used, .on = TCP_IPV4)
{
    use_new_rail();
}

/* With this setting, each address has a listener of its own. */
TEST(chosen_rail_that_appears_is_used, .on = TCP_IPV4, .settings = {BOTH_RAILS})
{
    use_new_rail();
}
