/* Several connections on one rail: where they help, and only there. */
#include "faults/soak.h"

/* A busy machine can spoil one search, so they are repeated often. */
#define SEARCHING                    \
    .on = TCP_IPV4, .may_log = true, \
    .settings = {ONE_RAIL, "FI_WEFT_LOG=info", "FI_WEFT_TUNE=network_memory=3s,bulk_linger=1s"}

enum { BULK = 2 * MIB };

#define send_bulk_until(node, condition)      \
    do                                        \
        send_one_way(node, BULK, 1, "rail1"); \
    while (!both_agree(rank == 1 || (condition)))

static bool has_chosen_lanes(void)
{
    return times_logged("keeping ") > times_logged("keeping 0");
}

TEST(lanes_open_where_connections_are_capped_and_close_when_idle, SEARCHING)
{
    change_network("cluster flowcap 50mbit 200mbit");
    struct node node = node_join(DOZING);
    send_bulk_until(&node, has_chosen_lanes() && connection_count() > 3);
    trickle_until(&node, connection_count() == 1);
    leave(&node);
}

TEST(no_lane_stays_where_one_connection_fills_the_link, SEARCHING)
{
    change_network("cluster shape 200mbit off");
    struct node node = node_join(DOZING);
    send_bulk_until(&node, logged("keeping 0") && connection_count() == 1);
    leave(&node);
}

TEST(lanes_that_are_reset_lose_nothing, SEARCHING)
{
    change_network("cluster flowcap 100mbit 800mbit");
    struct node node = node_join(DOZING);
    for (int round = 0; round < 3; round++) {
        struct burst burst;
        soak_until(&node, connection_count() > 3);
        burst_start(&node, &burst);
        sleep_ms(5);
        if (rank == round % 2)
            reset_connections();
        burst_finish(&node, &burst);
    }
    leave(&node);
}

enum { LONG = 32 * MIB };

/* How many small messages pass in the middle of a long one, with little ahead of them. On one
 * connection, each would wait for at least half of the unsent 4 MiB. The shaper queues under 1 MiB.
 */
static int count_overtaking(struct node *node)
{
    enum { QUEUE_MAX = MIB };
    struct request request;
    uint8_t *bytes = rank == 0 ? pattern_new(LONG, 2) : blank_new(LONG);
    if (rank == 0)
        start_send(node, &request, 1, .bytes = bytes, .size = LONG, .tag = 2);
    else
        start_recv(node, &request, 0, .bytes = bytes, .size = LONG, .tag = 2);
    int64_t start = bytes_sent_on("rail1");
    int count = 0;
    while (!both_agree(request.done)) {
        int64_t ahead = send_one_way(node, TINY, 1, "rail1");
        int64_t sent = bytes_sent_on("rail1") - start;
        count += ahead < QUEUE_MAX && sent > LONG / 4 && sent < LONG * 3 / 4;
    }
    await(node, &request);
    pattern_check(bytes, LONG, 2);
    guarded_free(bytes, LONG);
    return count;
}

TEST(small_messages_overtake_bulk_data, .on = TCP_IPV4,
     .settings = {ONE_RAIL, "FI_WEFT_TUNE=tcp_unsent_max=4MiB,network_memory=1h"})
{
    enum { OVERTAKING_MIN = 3 };
    change_network("cluster shape 200mbit off");
    struct node node = node_join(DOZING);
    send_one_way(&node, LONG / 2, 1, "rail1"); /* the search for more lanes is over */
    /* Bulk data also passes while a rank waits for a core, so a busy machine spoils some tries. */
    step("waiting for small messages to overtake");
    for (bool has_seen = false; !has_seen;)
        has_seen = both_agree(count_overtaking(&node) >= OVERTAKING_MIN || rank != 0);
    leave(&node);
}
