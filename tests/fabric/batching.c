/* Sends may share a write, but none may linger. Here the helper never comes to the rescue, and a
 * sender that waits in barrier() makes no call: a send that lingers hangs its test. */
#include "harness/traffic.h"

/* Only a deliberate sleep is a pause, however busy the machine is. */
#define SLOW_MOTION "FI_WEFT_TUNE=burst_gap=1s,batch_delay=1h,batch_memory=1h"
#define IDLE_HELPER .on = TCP_IPV4, .settings = {"FI_WEFT_HELPER_INTERVAL=1h", SLOW_MOTION}

enum { PAUSE_MS = 1100, WINDOW = 16, TRAINING_ROUNDS = 8 };

static void inject(struct node *node, int count)
{
    uint8_t bytes[TINY];
    for (int i = 0; rank == 0 && i < count; i++) {
        pattern_fill(bytes, TINY, i);
        post(node, fi_tinject(node->ep, bytes, TINY, node->peers[1], i));
    }
}

static void receive(struct node *node, int first, int end)
{
    for (int i = first; rank == 1 && i < end; i++)
        recv_pattern(node, 0, TINY, i);
}

/* Bursts that are followed by a poll, after which weft expects the same of the next. */
static void train(struct node *node)
{
    for (int round = 0; round < TRAINING_ROUNDS; round++) {
        inject(node, WINDOW);
        receive(node, 0, WINDOW);
        swap_patterns(node, TINY);
        polling_barrier(node);
        node_poll(node);
    }
}

static struct node connected(struct node node)
{
    swap_patterns(&node, TINY);
    polling_barrier(&node);
    node_poll(&node);
    return node;
}

static void burst_arrives_unattended(struct node *node, int count)
{
    step("%d messages", count);
    inject(node, count);
    receive(node, 0, count);
    barrier();
}

/* Also shows that the other tests have something to get wrong. */
TEST(burst_is_batched_once_bursts_have_been_followed_by_polls, IDLE_HELPER)
{
    enum { GLANCE_MS = 50 };
    struct node node = connected(join(0));
    struct request second;
    uint8_t bytes[TINY];
    train(&node);
    inject(&node, 2);
    barrier();
    if (rank == 1) {
        receive(&node, 0, 1);
        start_recv(&node, &second, 0, .bytes = bytes, .size = TINY, .tag = 1);
        node_poll_for(&node, GLANCE_MS);
        check(!second.done);
    }
    barrier();
    if (rank == 1)
        await(&node, &second);
    polling_barrier(&node);
    leave(&node);
}

TEST(first_bursts_are_not_held, IDLE_HELPER)
{
    struct node node = connected(join(0));
    for (int count = 2; count <= 16; count *= 2)
        burst_arrives_unattended(&node, count);
    leave(&node);
}

TEST(burst_is_not_held_at_a_length_that_was_left_behind, IDLE_HELPER)
{
    enum { LENGTH = 5, ROUNDS = 4 };
    struct node node = connected(join(0));
    train(&node);
    inject(&node, LENGTH);
    sleep_ms(PAUSE_MS);
    node_poll(&node);
    receive(&node, 0, LENGTH);
    for (int round = 0; round < ROUNDS; round++) {
        train(&node);
        burst_arrives_unattended(&node, LENGTH);
        node_poll(&node);
    }
    leave(&node);
}

TEST(no_burst_is_held_after_two_were_left_behind, IDLE_HELPER)
{
    struct node node = connected(join(0));
    train(&node);
    for (int count = 3; count <= 4; count++) {
        inject(&node, count);
        sleep_ms(PAUSE_MS);
        node_poll(&node);
        receive(&node, 0, count);
    }
    burst_arrives_unattended(&node, 9);
    leave(&node);
}

/* The longer bursts run out of credit, and of room in a ring. */
TEST(nothing_is_held_without_a_helper, .on = SHM | TCP_IPV4,
     .settings = {"FI_WEFT_HELPER=off", SLOW_MOTION ",long_burst=8,unaided_send_wait=1h"})
{
    struct node node = connected(join(0));
    for (int count = 2; count <= 2048; count *= 4) {
        train(&node);
        burst_arrives_unattended(&node, count);
    }
    leave(&node);
}

TEST(first_send_without_a_helper_waits_for_its_connection, .on = SHM | TCP_IPV4,
     .settings = {"FI_WEFT_HELPER=off", "FI_WEFT_TUNE=unaided_send_wait=1h"})
{
    struct node node = join(0);
    burst_arrives_unattended(&node, 1);
    leave(&node);
}

/* Between them they need far more credit than a session starts with. */
TEST(sender_without_a_helper_gets_credit_without_polling, .on = SHM | TCP_IPV4,
     .settings = {"FI_WEFT_HELPER=off"})
{
    enum { ROUNDS = 100 };
    struct node node = connected(join(0));
    for (int round = 0; round < ROUNDS; round++) {
        burst_arrives_unattended(&node, WINDOW);
        if (rank == 1)
            node_poll_for(&node, 2); /* in which it writes any grant */
        barrier();
    }
    leave(&node);
}

static void completed_sends_arrive(struct node *node, void (*await_sends)(struct node *, int))
{
    static struct request requests[WINDOW];
    uint8_t bytes[WINDOW][TINY];
    train(node);
    for (int i = 0; rank == 0 && i < WINDOW; i++) {
        pattern_fill(bytes[i], TINY, i);
        start_send(node, &requests[i], 1, .bytes = bytes[i], .size = TINY, .tag = i);
    }
    if (rank == 0)
        await_sends(node, WINDOW);
    receive(node, 0, WINDOW);
    barrier();
    leave(node);
}

static void read_entries(struct node *node, int count)
{
    while (count-- > 0)
        check_ok(next_completion(node).entry.err);
}

/* All that were sent are counted already, so it need not poll to see that. */
static void wait_for_counter(struct node *node, int count)
{
    check_ok(fi_cntr_wait(node->counters[SENDS], count, -1));
}

TEST(sends_that_a_read_has_reported_are_not_held, IDLE_HELPER)
{
    struct node node = connected(join(0));
    completed_sends_arrive(&node, read_entries);
}

TEST(sends_that_a_blocking_read_has_reported_are_not_held, IDLE_HELPER)
{
    struct node node = connected(join(.wait = FI_WAIT_YIELD, .dozes = true));
    completed_sends_arrive(&node, read_entries);
}

TEST(sends_that_a_counter_has_reported_are_not_held, IDLE_HELPER)
{
    struct node node = connected(join(.counted = true));
    completed_sends_arrive(&node, wait_for_counter);
}

TEST(helper_writes_what_was_held_in_error, .on = TCP_IPV4, .settings = {SLOW_MOTION})
{
    struct node node = connected(join(0));
    train(&node);
    burst_arrives_unattended(&node, 3);
    leave(&node);
}
