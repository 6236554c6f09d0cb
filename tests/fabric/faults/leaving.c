/* Removing peers, closing on peers that cannot answer, and giving everything back. */
#include "faults/soak.h"
#include "harness/ledger.h"
#include "harness/random.h"

#include <signal.h>

static void remove_partner(struct node *node)
{
    check_ok(fi_av_remove(node->av, &node->peers[partner()], 1, 0));
}

TEST(peer_is_removed_and_added_again_under_traffic, .on = SHM | TCP_IPV4)
{
    /* weft starts to leave a removed peer after about the longer of these. */
    static const int64_t pauses_ms[] = {0, 1, 195, 200, 205, 230};
    struct node node = node_join(DOZING);
    struct name names[RANKS_MAX];
    uint64_t state = job_seed + rank;
    exchange_names(&node, names);
    for (int round = 0; round < 20; round++) {
        uint8_t bytes[SMALL];
        step("round %d", round);
        swap_burst(&node);
        pattern_fill(bytes, SMALL, round);
        post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[partner()], round));
        remove_partner(&node);
        node_poll_for(&node, pauses_ms[random_below(&state, COUNT_OF(pauses_ms))]);
        node.peers[partner()] = node_insert(&node, names[partner()]);
        recv_pattern(&node, partner(), SMALL, round);
    }
    swap_burst(&node);
    leave(&node);
}

TEST(descriptors_return_once_both_sides_have_removed, .on = SHM | TCP_IPV4)
{
    struct node node = node_open(DOZING);
    const int before = descriptor_count();
    node_introduce(&node);
    for (int round = 0; round < 3; round++) {
        swap_burst(&node);
        if (rank == 0) {
            remove_partner(&node);
            recv_pattern(&node, ANYONE, LARGE, 1);
        } else {
            node_poll_for(&node, 300);
            send_pattern(&node, 0, LARGE, 1);
            remove_partner(&node);
        }
        step("round %d: waiting for descriptors", round);
        while (descriptor_count() > before)
            sleep_ms(10);
        barrier();
        node_introduce(&node);
    }
    leave(&node);
}

/* ---- Power-down ---- */

enum { TIMEOUT_MS = 2000, MANY = 8 };

#define AMONG_MANY                                                     \
    .ranks = MANY, .hosts = {1, 2, 2, 2, 2, 2, 2, 2}, .may_log = true, \
    .settings = {"FI_WEFT_PEER_TIMEOUT=2s"}

static struct node join_and_meet_rank_0(void)
{
    struct node node = node_join(DOZING);
    for (int other = 1; other < ranks; other++) {
        if (rank == 0)
            recv_pattern(&node, other, SMALL, 1);
        else if (rank == other)
            send_pattern(&node, 0, SMALL, 1);
    }
    barrier();
    return node;
}

/* More than any peer's ring or socket takes. Waiting for them in turn would take seven time-outs.
 */
static void close_on_backlogs(struct node *node)
{
    static uint8_t bytes[INJECT_SIZE];
    for (int other = 1; other < ranks; other++)
        for (int i = 0; i < 2000; i++)
            if (fi_tinject(node->ep, bytes, sizeof bytes, node->peers[other], 2) != 0)
                break;
    int64_t start = now_ms();
    node_close(node);
    check_at_most(now_ms() - start, (MANY - 1) * TIMEOUT_MS - 1);
    check_equal(times_logged("lost "), ranks - 1);
}

TEST(stopped_peers_share_one_deadline, AMONG_MANY, .on = SHM | TCP_IPV4)
{
    struct node node = join_and_meet_rank_0();
    pid_t stopped[MANY];
    for (int other = 1; other < MANY; other++)
        stopped[other] = stop_rank(other);
    if (rank == 0) {
        close_on_backlogs(&node);
        check(logged("closing waited 2 s"));
        for (int other = 1; other < MANY; other++)
            check_ok(kill(stopped[other], SIGCONT));
    } else {
        node_close(&node);
    }
}

TEST(unreachable_peers_share_one_deadline, AMONG_MANY, .on = TCP_IPV4)
{
    struct node node = join_and_meet_rank_0();
    if (rank == 0) {
        shell("cluster isolate host2");
        close_on_backlogs(&node);
    } else {
        await_exit(0);
        node_close(&node);
    }
}

TEST(stopped_peer_that_is_owed_nothing_does_not_hold_up_closing, .on = SHM | TCP_IPV4,
     .settings = {"FI_WEFT_PEER_TIMEOUT=600s", IN_THE_CLEAR})
{
    struct node node = node_join(DOZING);
    swap_burst(&node);
    pid_t stopped = stop_rank(1);
    node_close(&node);
    if (rank == 0)
        check_ok(kill(stopped, SIGCONT));
}

TEST(closing_delivers_across_a_failover, .on = TCP_IPV4, .may_log = true)
{
    struct node node = node_join(DOZING);
    swap_patterns(&node, SMALL);
    barrier();
    if (rank == 0) {
        uint8_t bytes[SMALL];
        pattern_fill(bytes, SMALL, 1);
        shell("cluster cut host2 mgmt; cluster cut host2 rail1");
        post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[1], 1));
    } else {
        await_exit(0);
        recv_pattern(&node, 0, SMALL, 1);
    }
    node_close(&node);
}

static void open_talk_and_close(void)
{
    struct node node = node_join(DOZING);
    swap_patterns(&node, SMALL);
    barrier();
    node_close(&node);
}

TEST(thousand_cycles_leak_nothing, .on = SHM | TCP_IPV4, .seconds = 240)
{
    ledger_open();
    for (int cycle = 0; cycle < 20; cycle++)
        open_talk_and_close();
    const int descriptors = descriptor_count(), mappings = mapping_count();
    const int threads = thread_count();
    const int64_t balance = ledger_balance();
    for (int cycle = 0; cycle < 1000; cycle++) {
        step("cycle %d", cycle);
        open_talk_and_close();
    }
    check_equal(descriptor_count(), descriptors);
    check_equal(ledger_balance(), balance);
    /* The C library keeps a thread's stack and arena for the next. */
    check(SANITIZED || mapping_count() <= mappings + 4);
    await_thread_count(threads);
}
