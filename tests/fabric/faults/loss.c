/* Who is lost, who is not, and what becomes of pending operations. */
#include "faults/soak.h"

#include <signal.h>
#include <stdlib.h>

#define SHORT_TIMEOUT "FI_WEFT_PEER_TIMEOUT=1s"
#define ENDLESS_TIMEOUT "FI_WEFT_PEER_TIMEOUT=600s"

enum { TIMEOUT_MS = 1000, UNMATCHED = 99, AFTERMATH_MS = 100 };

/* Operations that cannot finish without the partner's application. */
struct pending {
    struct request sends[SIZE_CLASSES], receive, wildcard;
    uint8_t *bytes;
};

static void start_pending(struct node *node, struct pending *pending)
{
    pending->bytes = blank_new(LARGE);
    for (int i = 0; i < SIZE_CLASSES; i++)
        start_send(node, &pending->sends[i], partner(), .bytes = pending->bytes,
                   .size = size_classes[i], .tag = UNMATCHED + 1, .flags = FI_MATCH_COMPLETE);
    start_recv(node, &pending->receive, partner(), .tag = UNMATCHED);
    start_recv(node, &pending->wildcard, ANYONE, .tag = UNMATCHED);
}

/* Polling fails the test if anything completes twice. */
static void check_each_fails_once(struct node *node, struct pending *pending, int error)
{
    for (int i = 0; i < SIZE_CLASSES; i++)
        check_equal(outcome(node, &pending->sends[i]), error);
    check_equal(outcome(node, &pending->receive), error);
    node_poll_for(node, AFTERMATH_MS);
    check(!pending->wildcard.done);
    check_equal(times_logged("lost "), 1);
    guarded_free(pending->bytes, LARGE);
}

static void check_is_refused(struct node *node)
{
    struct request request;
    start_send(node, &request, partner(), .flags = FI_DELIVERY_COMPLETE);
    check(outcome(node, &request) != 0);
}

static void insert_again(struct node *node)
{
    check_ok(fi_av_remove(node->av, node->peers, ranks, 0));
    node_introduce(node);
}

TEST(unreachable_peer_is_lost_until_it_is_inserted_again, .on = TCP_IPV4, .may_log = true,
     .settings = {SHORT_TIMEOUT})
{
    struct node node = node_join(DOZING);
    struct pending pending;
    swap_burst(&node);
    int64_t start = now_ms(); /* on both ranks, before the cut */
    barrier();
    if (rank == 1)
        shell("cluster isolate host2");
    barrier();
    start_pending(&node, &pending);
    check_each_fails_once(&node, &pending, FI_EHOSTUNREACH);
    check_at_least(now_ms() - start, TIMEOUT_MS);
    check(logged(rank == 0 ? "on host host2" : "on host host1"));
    check(logged("no working path for 1 s (FI_WEFT_PEER_TIMEOUT)"));
    barrier();
    if (rank == 1)
        shell("cluster rejoin host2");
    barrier();
    check_is_refused(&node);
    barrier();
    insert_again(&node);
    swap_burst(&node);
    leave(&node);
}

TEST(message_says_what_each_address_answered, .on = TCP_IPV4, .may_log = true,
     .settings = {SHORT_TIMEOUT, "FI_WEFT_PORTS=24000"})
{
    if (rank == 1)
        firewall("iifname mgmt drop; iifname rail1 reject with tcp reset");
    else
        shell("ip route add unreachable 10.77.2.2");
    struct node node = node_join(DOZING);
    if (rank == 0) {
        check_is_refused(&node);
        check(logged("10.77.0.2 port 24000 from mgmt: no answer"));
        check(logged("10.77.1.2 port 24000 from rail1: Connection refused"));
        check(logged("10.77.2.2 port 24000 from rail2: No route to host"));
    }
    leave(&node);
}

TEST(rank_that_only_waits_notices_the_loss, .on = TCP_IPV4, .may_log = true,
     .settings = {SHORT_TIMEOUT})
{
    struct node node = node_join(DOZING);
    struct request request;
    swap_burst(&node);
    start_recv(&node, &request, partner(), .tag = UNMATCHED);
    node_poll_for(&node, AFTERMATH_MS);
    barrier();
    if (rank == 1)
        shell("cluster isolate host2");
    check_equal(outcome(&node, &request), FI_EHOSTUNREACH);
    leave(&node);
}

TEST(peer_that_gave_up_is_lost_in_turn, .on = TCP_IPV4, .may_log = true)
{
    if (rank == 0)
        check_ok(putenv(SHORT_TIMEOUT));
    struct node node = node_join(DOZING);
    struct request receive;
    swap_burst(&node);
    if (rank == 1) /* its helper may be refused first, and this takes the error then */
        start_recv(&node, &receive, 0, .tag = UNMATCHED);
    barrier();
    if (rank == 0) {
        shell("cluster isolate host2");
        check_is_refused(&node);
        shell("cluster rejoin host2");
    }
    barrier();
    if (rank == 1) {
        check_is_refused(&node);
        check(outcome(&node, &receive) != 0);
        check(logged("given this process up for lost"));
    }
    barrier();
    insert_again(&node);
    swap_burst(&node);
    leave(&node);
}

TEST(killed_process_is_noticed_at_once, .on = SHM | TCP_LOCAL | TCP_IPV4, .may_log = true,
     .settings = {ENDLESS_TIMEOUT})
{
    struct node node = node_join(DOZING);
    struct pending pending;
    swap_burst(&node);
    if (rank == 0)
        start_pending(&node, &pending);
    barrier();
    if (rank == 1)
        crash();
    check_each_fails_once(&node, &pending, outcome(&node, &pending.receive));
    check(pending.receive.entry.err != 0);
    check_is_refused(&node);
    node_close(&node);
}

TEST(process_killed_before_first_contact_is_noticed, .on = SHM | TCP_IPV4, .may_log = true,
     .settings = {ENDLESS_TIMEOUT})
{
    struct node node = node_join(DOZING);
    struct request request;
    if (rank == 1)
        crash();
    await_exit(1);
    start_recv(&node, &request, 1, .tag = UNMATCHED);
    check(outcome(&node, &request) != 0);
    check(logged("lost "));
    node_close(&node);
}

TEST(survivors_carry_on, .ranks = 3, .hosts = {1, 2, 3}, .on = SHM | TCP_IPV4, .may_log = true)
{
    struct node node = node_join(DOZING);
    struct request request = {0};
    if (rank == 2) {
        recv_marker(&node, 0);
        recv_marker(&node, 1);
        crash();
    }
    start_recv(&node, &request, 2, .tag = UNMATCHED);
    send_marker(&node, 2);
    soak_until(&node, request.done);
    check(request.entry.err != 0);
    swap_burst(&node);
    both_agree(true);
    node_close(&node);
}

/* ---- Absent, but alive ---- */

/* Long enough for keepalive to give up, and for the probes of a full window to back off. */
enum { ABSENCE_MS = 5 * TIMEOUT_MS };

/* Rank 0 sends more than the kernels hold, if the count is high. */
static void outlast_absence(bool stops, bool has_met, int count)
{
    struct node node = node_join(DOZING);
    struct request *requests = calloc(count, sizeof *requests);
    uint8_t *bytes = pattern_new(MIDDLE, 1);
    if (has_met)
        swap_burst(&node);
    pid_t absentee = stops ? stop_rank(1) : 0;
    if (rank == 0) {
        for (int i = 0; i < count; i++)
            start_send(&node, &requests[i], 1, .bytes = bytes, .size = MIDDLE, .tag = 1,
                       .flags = FI_DELIVERY_COMPLETE);
        node_poll_for(&node, ABSENCE_MS);
        if (stops)
            check_ok(kill(absentee, SIGCONT));
    } else if (!stops) {
        sleep_ms(ABSENCE_MS);
    }
    for (int i = 0; i < count; i++) {
        if (rank == 0)
            await(&node, &requests[i]);
        else
            recv_pattern(&node, 0, MIDDLE, 1);
    }
    swap_burst(&node);
    guarded_free(bytes, MIDDLE);
    free(requests);
    leave(&node);
}

enum { FLOOD = 500 };

/* To weft, a rank that computes is one that sleeps: neither makes a call. */
TEST(busy_rank_is_not_lost, .on = TCP_IPV4, .settings = {SHORT_TIMEOUT})
{
    outlast_absence(false, true, FLOOD);
}

TEST(busy_rank_without_helper_is_not_lost, .on = TCP_IPV4,
     .settings = {SHORT_TIMEOUT, "FI_WEFT_HELPER=off"})
{
    outlast_absence(false, false, 1);
}

TEST(stopped_rank_is_not_lost, .on = TCP_IPV4, .settings = {SHORT_TIMEOUT})
{
    outlast_absence(true, true, 1);
}

TEST(stopped_rank_with_a_full_window_is_not_lost, .on = SHM | TCP_IPV4, .settings = {SHORT_TIMEOUT})
{
    outlast_absence(true, true, FLOOD);
}

TEST(rank_stopped_before_first_contact_is_not_lost, .on = SHM | TCP_IPV4,
     .settings = {SHORT_TIMEOUT})
{
    outlast_absence(true, false, 1);
}
