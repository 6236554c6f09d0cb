/* Closing delivers what was accepted, returns the rest, and leaves nobody waiting. */
#include "harness/traffic.h"

enum { TAG = 7, BURST = 20, VAST = 16 * MIB, AFTERMATH_MS = 20 };

static void send_and_exit_early(bool closes)
{
    static struct node node; /* still reachable if it is never closed */
    node = join(0);
    uint8_t bytes[SMALL];
    if (rank == 1)
        await_exit(0);
    for (int i = 0; i < BURST; i++) {
        pattern_fill(bytes, SMALL, i);
        if (rank == 0)
            post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[1], i));
        else
            recv_pattern(&node, 0, SMALL, i);
    }
    if (rank == 1 || closes)
        node_close(&node);
}

TEST(sender_closes_and_exits_before_the_first_receive, .ranks = 2)
{
    send_and_exit_early(true);
}

TEST(sender_exits_without_closing, .ranks = 2)
{
    send_and_exit_early(false);
}

TEST(sender_exits_before_a_receiver_without_helper_wakes, .on = SHM | SHM_NO_CMA,
     .settings = {"FI_WEFT_HELPER=off"})
{
    send_and_exit_early(true);
}

TEST(close_delivers_a_long_backlog, .ranks = 2)
{
    enum { COUNT = 3000 };
    struct node node = join(0);
    if (rank == 1)
        await_exit(0);
    for (int i = 0; i < COUNT; i++)
        (rank == 0 ? send_pattern : recv_pattern)(&node, partner(), INJECT_SIZE, i);
    node_close(&node);
}

TEST(closing_drops_posted_receives_silently, .may_log = true)
{
    struct node node = join(0);
    struct request request = {0};
    uint8_t *bytes = blank_new(LARGE);
    if (rank == 1) {
        start_recv(&node, &request, ANYONE, .bytes = bytes, .size = LARGE);
        node_close_endpoint(&node);
    }
    barrier();
    if (rank == 0) {
        pattern_fill(bytes, LARGE, 1);
        start_send(&node, &request, 1, .bytes = bytes, .size = LARGE);
        check(outcome(&node, &request) != 0);
    }
    polling_barrier(&node);
    if (rank == 1) {
        node_poll(&node);
        check(!request.done);
        blank_check(bytes, LARGE);
    }
    guarded_free(bytes, LARGE);
    leave(&node);
}

static void close_on_a_waiting_sender(bool whole_domain)
{
    struct node node = join(0);
    struct request request;
    if (rank == 0) {
        uint8_t *bytes = blank_new(LARGE);
        start_send(&node, &request, 1, .bytes = bytes, .size = LARGE, .tag = TAG,
                   .flags = FI_MATCH_COMPLETE);
        check(outcome(&node, &request) != 0);
        guarded_free(bytes, LARGE);
    } else {
        await_arrival(&node, &request, TAG, 0);
        (whole_domain ? node_close : node_close_endpoint)(&node);
    }
    barrier();
    if (rank == 0 || !whole_domain)
        node_close(&node);
}

TEST(unmatched_send_fails_when_its_endpoint_closes, .may_log = true)
{
    close_on_a_waiting_sender(false);
}

TEST(unmatched_send_fails_when_its_domain_closes, .may_log = true)
{
    close_on_a_waiting_sender(true);
}

/* The closed sender's buffer is overwritten, so success with other bytes means it was read late. */
static void check_whole_or_failed(struct node *node, struct request *request, const uint8_t *bytes)
{
    if (outcome(node, request) == 0)
        pattern_check(bytes, VAST, TAG);
}

TEST(claimed_message_ends_when_its_sender_closes, .may_log = true)
{
    struct node node = join(0);
    struct request request;
    uint8_t *bytes = rank == 0 ? pattern_new(VAST, TAG) : blank_new(VAST);
    if (rank == 0) {
        start_send(&node, &request, 1, .bytes = bytes, .size = VAST, .tag = TAG);
        barrier();
        node_close_endpoint(&node);
        pattern_fill(bytes, VAST, TAG + 1);
        barrier();
    } else {
        await_arrival(&node, &request, TAG, FI_CLAIM);
        barrier();
        barrier();
        start_recv(&node, &request, ANYONE, .bytes = bytes, .size = VAST, .flags = FI_CLAIM);
        check_whole_or_failed(&node, &request, bytes);
    }
    leave(&node);
    guarded_free(bytes, VAST);
}

static void close_in_mid_transfer(struct node *node, int closer, int64_t delay_ms)
{
    struct request request;
    uint8_t *bytes = rank == 0 ? pattern_new(VAST, TAG) : blank_new(VAST);
    if (rank == 0) {
        start_send(node, &request, 1, .bytes = bytes, .size = VAST, .tag = TAG);
    } else {
        await_arrival(node, &request, TAG, 0);
        start_recv(node, &request, 0, .bytes = bytes, .size = VAST, .tag = TAG);
    }
    barrier();
    if (rank == closer) {
        node_poll_for(node, delay_ms);
        node_close_endpoint(node);
        blank_fill(bytes, VAST);
    } else {
        check_whole_or_failed(node, &request, bytes);
    }
    polling_barrier(node);
    if (rank == closer) {
        node_poll_for(node, AFTERMATH_MS);
        blank_check(bytes, VAST);
    }
    guarded_free(bytes, VAST);
}

/* The domain's other endpoint shares the connection, and must not suffer. */
static void interrupt_transfers(int closer)
{
    struct node owner = join(0);
    for (int64_t delay_ms = 0; delay_ms < 3; delay_ms++) {
        step("closing after %d ms", (int)delay_ms);
        struct node node = node_open_sibling(&owner);
        node_introduce(&node);
        close_in_mid_transfer(&node, closer, delay_ms);
        leave(&node);
        swap_every_size_class(&owner);
    }
    leave(&owner);
}

TEST(sender_closes_in_mid_transfer, .may_log = true)
{
    interrupt_transfers(0);
}

TEST(receiver_closes_in_mid_transfer, .may_log = true)
{
    interrupt_transfers(1);
}
