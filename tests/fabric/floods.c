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
    enum { AT_ONCE = 64 }; /* on a busy machine, a round trip for each would take a minute */
    static struct request requests[COUNT];
    struct node node = join(0);
    uint8_t *out = pattern_new(SIZE, rank), *in = blank_new((size_t)AT_ONCE * SIZE);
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

    for (int last = COUNT - 1; last >= 0; last -= AT_ONCE) {
        struct request receives[AT_ONCE];
        blank_fill(in, (size_t)AT_ONCE * SIZE);
        for (size_t i = 0; i < AT_ONCE; i++)
            start_recv(&node, &receives[i], partner(), .bytes = in + i * SIZE, .size = SIZE,
                       .tag = FIRST_TAG + last - i);
        for (size_t i = 0; i < AT_ONCE; i++) {
            await(&node, &receives[i]);
            pattern_check(in + i * SIZE, SIZE, partner());
        }
    }
    for (int i = 0; i < COUNT; i++)
        await(&node, &requests[i]);
    guarded_free(out, SIZE);
    guarded_free(in, (size_t)AT_ONCE * SIZE);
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

/* ---- Back-pressure ---- */

#define SMALL_BUDGET "FI_WEFT_TUNE=unexpected_budget=4MiB"

enum { PAST_SMALL_BUDGET = 12 * MIB / SMALL };

static ssize_t inject_numbered(struct node *node, int64_t number)
{
    uint8_t bytes[SMALL];
    pattern_fill(bytes, sizeof bytes, number);
    return fi_tinject(node->ep, bytes, sizeof bytes, node->peers[0], number);
}

/* Returns how many it took. A stall of the machine can only make that fewer. */
static int64_t inject_until_refused(struct node *node)
{
    int64_t count = 0;
    for (int64_t last = now_ms(); count < PAST_SMALL_BUDGET && now_ms() < last + 100;) {
        ssize_t status = inject_numbered(node, count);
        if (status == -FI_EAGAIN)
            continue;
        check_ok(status);
        count++;
        last = now_ms();
    }
    return count;
}

TEST(senders_wait_for_a_rank_that_is_away, .ranks = 5, .settings = {SMALL_BUDGET})
{
    enum { QUEUED_AT_SENDER = 1024, BEYOND_BUDGET = 16 };
    struct node node = join(0);
    int64_t counts[RANKS_MAX] = {0}, total = 0;
    if (rank > 0) {
        counts[rank] = inject_until_refused(&node);
        tell(0, &counts[rank], sizeof *counts);
    }
    for (int from = 1; rank == 0 && from < ranks; from++) {
        hear(from, &counts[from], sizeof *counts);
        total += counts[from];
    }
    check_at_most(total, 4 * MIB / SMALL + (ranks - 1) * (QUEUED_AT_SENDER + BEYOND_BUDGET));
    for (int from = 1; rank == 0 && from < ranks; from++)
        for (int64_t i = 0; i < counts[from]; i++)
            recv_pattern(&node, from, SMALL, i);
    leave(&node);
}

TEST(a_sleeper_gets_a_message_from_behind_the_budget, .settings = {SMALL_BUDGET})
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    if (rank == 1) {
        for (int64_t i = 0; i <= PAST_SMALL_BUDGET; i++)
            post(&node, inject_numbered(&node, i));
    } else {
        struct request request;
        struct fi_cq_tagged_entry entry;
        uint8_t last[SMALL];
        start_recv(&node, &request, 1, .bytes = last, .size = SMALL, .tag = PAST_SMALL_BUDGET);
        check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, -1), 1);
        pattern_check(last, SMALL, PAST_SMALL_BUDGET);
        for (int64_t i = 0; i < PAST_SMALL_BUDGET; i++)
            recv_pattern(&node, 1, SMALL, i);
    }
    leave(&node);
}
