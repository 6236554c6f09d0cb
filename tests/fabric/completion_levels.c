/* Which operations report completion, and how soon they may. */
#include "harness/traffic.h"

enum { TAG = 7, PATIENCE_MS = 20 };

TEST(selective_completion_hides_only_successes, .ranks = 2)
{
    struct node node = join(.selective = true);
    struct request sent, quiet, truncated, loud;
    uint8_t *out = pattern_new(SMALL, 1), *in = blank_new(SMALL);
    start_recv(&node, &quiet, partner(), .bytes = in, .size = SMALL);
    start_recv(&node, &truncated, partner(), .size = 0);
    start_recv(&node, &loud, partner(), .flags = FI_COMPLETION);
    start_send(&node, &sent, partner(), .bytes = out, .size = SMALL);
    start_send(&node, &sent, partner(), .bytes = out, .size = SMALL);
    start_send(&node, &sent, partner(), .size = 0);
    await(&node, &loud);
    check_equal(outcome(&node, &truncated), FI_ETRUNC);
    swap_patterns(&node, SMALL);
    leave(&node);
    check(!sent.done && !quiet.done);
    pattern_check(in, SMALL, 1);
    guarded_free(out, SMALL);
    guarded_free(in, SMALL);
}

TEST(default_flags_apply_to_calls_that_take_none, .ranks = 2)
{
    struct node node = join(.selective = true, .op_flags = FI_COMPLETION);
    struct request sent = {0}, received = {0}, quiet;
    fi_addr_t peer = node.peers[partner()];
    start_send(&node, &quiet, partner(), .tag = TAG + 1);
    post(&node, fi_tsend(node.ep, NULL, 0, NULL, peer, TAG, &sent));
    post(&node, fi_trecv(node.ep, NULL, 0, NULL, peer, TAG, 0, &received));
    await(&node, &sent);
    await(&node, &received);
    leave(&node);
    check(!quiet.done);
}

/* MPICH gives every send FI_DELIVERY_COMPLETE, so that must not wait for a receive. */
TEST(levels_below_match_need_no_receive, .ranks = 2)
{
    static const uint64_t levels[] = {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE,
                                      FI_DELIVERY_COMPLETE};
    struct node node = join(0);
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        step("level %zu", i);
        if (rank == 0) {
            struct request request;
            uint8_t *bytes = pattern_new(INJECT_SIZE, TAG);
            start_send(&node, &request, 1, .bytes = bytes, .size = INJECT_SIZE, .tag = TAG,
                       .flags = levels[i]);
            await(&node, &request);
            blank_fill(bytes, INJECT_SIZE);
            guarded_free(bytes, INJECT_SIZE);
        }
        barrier();
        if (rank == 1)
            recv_pattern(&node, 0, INJECT_SIZE, TAG);
    }
    leave(&node);
}

/* Rank 0's send must stay pending until rank 1 posts a receive and polls. */
static void hold_back_receiver(struct node *node, size_t size, uint64_t level)
{
    struct request request;
    step("%zu bytes", size);
    barrier();
    if (rank == 0) {
        uint8_t *bytes = pattern_new(size, TAG);
        start_send(node, &request, 1, .bytes = bytes, .size = size, .tag = TAG, .flags = level);
        node_poll_for(node, PATIENCE_MS);
        check(!request.done);
        barrier();
        await(node, &request);
        guarded_free(bytes, size);
    } else {
        if (level == FI_MATCH_COMPLETE)
            await_arrival(node, &request, TAG, 0);
        barrier();
        recv_pattern(node, 0, size, TAG);
    }
    polling_barrier(node);
}

TEST(delivery_level_waits_for_the_peer, .settings = {"FI_WEFT_HELPER=off"})
{
    struct node node = join(0);
    swap_patterns(&node, TINY);
    polling_barrier(&node);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        hold_back_receiver(&node, size_classes[i], FI_DELIVERY_COMPLETE);
    leave(&node);
}

TEST(match_level_waits_for_the_receive, .ranks = 2)
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        hold_back_receiver(&node, size_classes[i], FI_MATCH_COMPLETE);
    leave(&node);
}

TEST(transmitted_data_outlives_its_sender, .may_log = true)
{
    struct node node = join(0);
    if (rank == 0) {
        struct request request;
        uint8_t bytes[SMALL];
        pattern_fill(bytes, SMALL, TAG);
        start_send(&node, &request, 1, .bytes = bytes, .size = SMALL, .tag = TAG,
                   .flags = FI_TRANSMIT_COMPLETE);
        await(&node, &request);
        crash();
    }
    await_exit(0);
    recv_pattern(&node, 0, SMALL, TAG);
    node_close(&node);
}
