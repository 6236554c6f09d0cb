/* Striping over two rails, and carrying on when one fails. */
#include "faults/soak.h"
#include "harness/random.h"

#define TWO_RAILS .on = TCP_IPV4, .settings = {BOTH_RAILS}

enum { LONG = 32 * MIB };

static const char *const FAILOVER = "carrying on";

/* Shaped, the rails are the bottleneck, and a burst is still on them when a fault comes. */
static struct node join_on_both_rails(const char *shaping)
{
    if (rank == 0)
        shell(shaping);
    struct node node = node_join(DOZING);
    soak_until_used(&node, "rail1");
    soak_until_used(&node, "rail2");
    return node;
}

static struct node join_on_equal_rails(void)
{
    return join_on_both_rails("cluster shape 200mbit 200mbit");
}

/* Returns how many bytes of one long message each rail carried. */
static void send_long_message(struct node *node, size_t size, int64_t sent[2])
{
    int64_t before[2] = {bytes_sent_on("rail1"), bytes_sent_on("rail2")};
    (rank == 0 ? send_pattern : recv_pattern)(node, partner(), size, 1);
    polling_barrier(node);
    sent[0] = bytes_sent_on("rail1") - before[0];
    sent[1] = bytes_sent_on("rail2") - before[1];
}

/* A rank that is kept from its core mistimes the rails, so a message may be shared badly, but not
 * one after another. The simulator checks the shares exactly. */
static void check_shares(struct node *node, int64_t least_on_rail1, int64_t least_on_rail2)
{
    enum { TRIES = 5 };
    int64_t sent[2];
    for (int i = 0; i < TRIES; i++) {
        send_long_message(node, LONG, sent);
        if (both_agree(rank == 1 || (sent[0] >= least_on_rail1 && sent[1] >= least_on_rail2)))
            break;
    }
    if (rank == 0) {
        check_at_least(sent[0], least_on_rail1);
        check_at_least(sent[1], least_on_rail2);
    }
}

TEST(equal_rails_share_one_message, TWO_RAILS, .seconds = 120)
{
    struct node node = join_on_equal_rails();
    check_shares(&node, LONG / 4, LONG / 4);
    leave(&node);
}

TEST(faster_rail_carries_more, TWO_RAILS, .seconds = 120)
{
    struct node node = join_on_both_rails("cluster shape 50mbit 200mbit");
    check_shares(&node, LONG / 16, LONG / 2);
    leave(&node);
}

TEST(aliases_of_an_interface_are_one_rail, TWO_RAILS)
{
    on_each_host("for a in 1 2 3; do ip address add 10.1.$a.$H/24 dev rail1; done;"
                 "ip address add fd77:1::$H/64 dev rail1 nodad");
    struct node node = join_on_equal_rails();
    soak_for(&node, 500);
    trickle_until(&node, connection_count() == 2);
    leave(&node);
}

/* A rendezvous would not complete: nothing on the receiver's side runs until the send has. */
TEST(long_message_is_eager_where_it_cannot_be_striped, .on = TCP_IPV4,
     .settings = {ONE_RAIL, "FI_WEFT_HELPER=off"})
{
    enum { LONGEST_EAGER = 256 * KIB };
    on_each_host("ip address add 10.1.1.$H/24 dev rail1");
    struct node node = join(0);
    swap_patterns(&node, TINY);
    polling_barrier(&node);
    barrier();
    if (rank == 0)
        send_pattern(&node, 1, LONGEST_EAGER, 1);
    barrier();
    if (rank == 1)
        recv_pattern(&node, 0, LONGEST_EAGER, 1);
    polling_barrier(&node);
    leave(&node);
}

TEST(crossed_connects_leave_one_connection, .on = TCP_IPV4, .settings = {ONE_RAIL})
{
    struct node node = node_join(DOZING);
    soak_for(&node, 100);
    trickle_until(&node, connection_count() == 1);
    leave(&node);
}

/* ---- Failover ---- */

static void in_mid_burst(struct node *node, const char *script)
{
    struct burst burst;
    step("%s", script);
    burst_start(node, &burst);
    if (rank == 1)
        shell(script);
    burst_finish(node, &burst);
    polling_barrier(node);
}

static void fail_and_mend(struct node *node, const char *rail, const char *fault, const char *cure)
{
    clear_log();
    in_mid_burst(node, fault);
    soak_until(node, logged(FAILOVER));
    soak_for(node, 300);
    in_mid_burst(node, cure);
    soak_until_used(node, rail);
    check_equal(times_logged("weft"), 1);
    check(logged(rank == 0 ? "the path to host2" : "the path to host1"));
    check(logged(rail));
}

TEST(each_rail_goes_silent_and_is_used_again, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_equal_rails();
    fail_and_mend(&node, "rail1", "cluster cut host2 rail1", "cluster mend host2 rail1");
    fail_and_mend(&node, "rail2", "cluster cut host2 rail2", "cluster mend host2 rail2");
    leave(&node);
}

TEST(each_link_goes_down_and_is_used_again, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_equal_rails();
    fail_and_mend(&node, "rail1", "ip link set rail1 down", "ip link set rail1 up");
    fail_and_mend(&node, "rail2", "ip link set rail2 down", "ip link set rail2 up");
    leave(&node);
}

#define FILTER(rule) \
    "nft 'table inet wall { chain in { type filter hook input priority 0; " rule "; }; }'"

TEST(rail_is_reset_and_used_again, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_equal_rails();
    fail_and_mend(&node, "rail1", FILTER("iifname rail1 reject with tcp reset"),
                  "nft flush ruleset");
    leave(&node);
}

TEST(rail_loses_one_direction_and_is_used_again, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_equal_rails();
    fail_and_mend(&node, "rail1", FILTER("iifname rail1 drop"), "nft flush ruleset");
    leave(&node);
}

TEST(small_messages_move_to_a_rail_that_was_never_opened, TWO_RAILS, .may_log = true)
{
    struct node node = node_join(DOZING);
    swap_patterns(&node, SMALL);
    barrier();
    if (rank == 1)
        shell("cluster cut host2 rail1");
    barrier();
    swap_patterns(&node, SMALL);
    if (rank == 1)
        shell("cluster mend host2 rail1; cluster cut host2 rail2");
    barrier();
    swap_patterns(&node, SMALL);
    leave(&node);
}

TEST(outage_of_every_rail_shorter_than_the_time_out, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_equal_rails();
    in_mid_burst(&node, "cluster cut host2 rail1; cluster cut host2 rail2; sleep 2;"
                        "cluster mend host2 rail2");
    soak_until_used(&node, "rail2");
    leave(&node);
}

TEST(resets_at_random_bytes_lose_nothing, TWO_RAILS, .may_log = true)
{
    struct node node = join_on_both_rails("cluster shape 1gbit 1gbit");
    uint64_t state = job_seed + rank;
    for (int round = 0; round < 100; round++) {
        struct burst burst;
        step("round %d", round);
        burst_start(&node, &burst);
        sleep_ms((int64_t)random_below(&state, 5));
        if (random_below(&state, 2))
            reset_connections();
        burst_finish(&node, &burst);
    }
    leave(&node);
}
