/* Unexpected messages in great numbers. */
#include "harness/traffic.h"

enum { MILLION = 1000000, BUDGET = 64 * MIB, FIRST_TAG = 1 << 24 };

static void receive_million(struct node *node)
{
    int64_t before = resident_bytes();
    barrier();
    recv_marker(node, 0);
    check_at_most(resident_bytes() - before, 160 * MIB);
    for (uint64_t i = 0; i < MILLION; i++) {
        struct request request;
        uint64_t value;
        start_recv(node, &request, 0, .bytes = &value, .size = sizeof value, .tag = i);
        await(node, &request);
        check_equal(value, i);
    }
    check_at_most(resident_bytes() - before, 16 * MIB);
}

TEST(million_unexpected_messages_are_cheap, .measures = true)
{
    struct node node = join(0);
    if (rank == 0) {
        barrier();
        for (uint64_t i = 0; i < MILLION; i++)
            post(&node, fi_tinject(node.ep, &i, sizeof i, node.peers[1], i));
        send_marker(&node, 1);
    } else {
        receive_million(&node);
    }
    leave(&node);
}

/* Both ranks send twice the budget before they receive, and then want the last message first. */
TEST(senders_past_the_budget_wait_for_the_match, .ranks = 2)
{
    enum { SIZE = 2 * INJECT_SIZE, COUNT = 2 * (BUDGET / SIZE), IN_FLIGHT = 24 * MIB };
    static struct request requests[COUNT];
    struct node node = join(0);
    uint8_t *out = pattern_new(SIZE, rank), *in = blank_new(SIZE);
    for (int i = 0; i < COUNT; i++) {
        start_send(&node, &requests[i], partner(), .bytes = out, .size = SIZE,
                   .tag = FIRST_TAG + i);
        if (i % 256 == 255) /* also shows that injectable messages still get through */
            swap_patterns(&node, INJECT_SIZE);
    }
    node_poll_for(&node, 20);
    int64_t accepted = 0;
    for (int i = 0; i < COUNT; i++)
        accepted += requests[i].done ? SIZE : 0;
    check_at_most(accepted, BUDGET + IN_FLIGHT);
    polling_barrier(&node);

    for (int i = COUNT; i-- > 0;) {
        struct request request;
        blank_fill(in, SIZE);
        start_recv(&node, &request, partner(), .bytes = in, .size = SIZE, .tag = FIRST_TAG + i);
        await(&node, &request);
        pattern_check(in, SIZE, partner());
    }
    for (int i = 0; i < COUNT; i++)
        await(&node, &requests[i]);
    guarded_free(out, SIZE);
    guarded_free(in, SIZE);
    leave(&node);
}

/* Neither reads its queue, and there is no helper: -FI_EAGAIN must still clear. */
TEST(ranks_that_flood_each_other_do_not_deadlock, .settings = {"FI_WEFT_HELPER=off"})
{
    enum { COUNT = 5000 };
    struct node node = join(0);
    uint8_t bytes[INJECT_SIZE];
    for (int i = 0; i < COUNT; i++) {
        pattern_fill(bytes, sizeof bytes, i);
        post(&node, fi_tinject(node.ep, bytes, sizeof bytes, node.peers[partner()], i));
    }
    for (int i = 0; i < COUNT; i++)
        recv_pattern(&node, partner(), sizeof bytes, i);
    leave(&node);
}
