/* Networks on which connections come up and data does not arrive, and buffers that fault. */
#include "faults/soak.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SHORT_TIMEOUT "FI_WEFT_PEER_TIMEOUT=3s"

static void raise_firewalls(const char *at_host1, const char *at_host2)
{
    const char *rule = rank == 0 ? at_host1 : at_host2;
    barrier();
    if (rule)
        firewall(rule);
    barrier();
}

/* ---- Black holes ---- */

static void pass_black_hole(bool has_met, const char *at_host1, const char *at_host2)
{
    struct node node = join_without_offload();
    if (has_met)
        swap_burst(&node);
    raise_firewalls(at_host1, at_host2);
    for (int i = 0; i < 3; i++)
        swap_burst(&node);
    check(!both_agree(!logged("large ones seem not to")));
    leave(&node);
}

#define DROP_ABOVE(size) "meta length > " #size " drop"
#define BLACK_HOLE(name, rails, has_met, at_host1, at_host2)         \
    TEST(name, .on = TCP_IPV4, .settings = {rails}, .may_log = true) \
    {                                                                \
        pass_black_hole(has_met, at_host1, at_host2);                \
    }

BLACK_HOLE(black_hole_on_every_rail_is_passed, BOTH_RAILS, true, DROP_ABOVE(1400), DROP_ABOVE(1400))
BLACK_HOLE(black_hole_in_one_direction_is_passed, ONE_RAIL, true, DROP_ABOVE(1400), NULL)
BLACK_HOLE(black_hole_from_the_start_is_passed, ONE_RAIL, false, DROP_ABOVE(1400), DROP_ABOVE(1400))
BLACK_HOLE(black_hole_for_the_handshake_is_passed, ONE_RAIL, false, DROP_ABOVE(700),
           DROP_ABOVE(700))

/* ---- Loops of connecting and failing ---- */

/* The first `senders` ranks send into the fault. */
static void lose_peer_behind(const char *rule, const char *cause, int senders)
{
    struct node node = join_without_offload();
    meet_one_way(&node);
    raise_firewalls(rule, rule);
    if (rank < senders) {
        struct request request;
        uint8_t *bytes = pattern_new(MIDDLE, 1);
        start_send(&node, &request, partner(), .bytes = bytes, .size = MIDDLE,
                   .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
        check_equal(times_logged("lost "), 1);
        check(logged(cause));
        guarded_free(bytes, MIDDLE);
    }
    barrier();
    firewall_open();
    leave(&node);
}

#define GO_SILENT "ct bytes > 4000 drop"
#define HOPELESS(name, rule, cause)                                                    \
    TEST(name, .on = TCP_IPV4, .settings = {ONE_RAIL, SHORT_TIMEOUT}, .may_log = true) \
    {                                                                                  \
        lose_peer_behind(rule, cause, 1);                                              \
    }

HOPELESS(black_hole_below_the_least_mtu_is_named, DROP_ABOVE(300), "wrong MTU")
HOPELESS(connections_that_all_go_silent_are_a_loss, GO_SILENT, "go silent")
HOPELESS(connections_that_are_all_reset_are_a_loss, "meta length > 1400 reject with tcp reset",
         "they are broken off")

TEST(silence_is_named_also_when_the_peer_gives_up_first, .on = TCP_IPV4, .may_log = true,
     .settings = {ONE_RAIL})
{
    check_ok(setenv("FI_WEFT_PEER_TIMEOUT", rank == 0 ? "600s" : "3s", 1));
    lose_peer_behind(GO_SILENT, "go silent", 2);
}

/* ---- Refusals ---- */

static void outlast_rejects(const char *rule)
{
    struct node node = node_join(DOZING);
    struct burst burst;
    swap_burst(&node);
    raise_firewalls(rule, rule);
    burst_start(&node, &burst);
    node_poll_for(&node, 2500);
    firewall_open();
    burst_finish(&node, &burst);
    leave(&node);
}

#define LONG_REFUSALS "FI_WEFT_TUNE=refusal_timeout=30s" /* a busy machine is slow to run nft */

TEST(brief_icmp_rejects_are_survived, .on = TCP_IPV4, .may_log = true, .settings = {LONG_REFUSALS})
{
    outlast_rejects("meta l4proto tcp reject");
}

TEST(brief_resets_are_survived, .on = TCP_IPV4, .may_log = true, .settings = {LONG_REFUSALS})
{
    outlast_rejects("tcp flags & rst == 0 reject with tcp reset");
}

TEST(lasting_refusal_is_a_loss, .on = TCP_IPV4, .may_log = true,
     .settings = {ONE_RAIL, "FI_WEFT_PEER_TIMEOUT=600s", "FI_WEFT_TUNE=refusal_timeout=1s"})
{
    lose_peer_behind("tcp flags & rst == 0 reject with tcp reset", "a firewall now rejects", 1);
}

/* ---- Random loss ---- */

TEST(lost_packets_lose_no_message, .on = TCP_IPV4, .settings = {BOTH_RAILS}, .may_log = true)
{
    change_network("cluster lose 3");
    struct node node = node_join(DOZING);
    for (int i = 0; i < 5; i++)
        swap_burst(&node);
    for (int i = 0; i < 50; i++)
        swap_patterns(&node, TINY);
    check(!logged("lost "));
    leave(&node);
}

/* ---- Buffers that fault ---- */

/* The page is not at the start of a chunk, which weft may copy by itself. */
static void transfer_with_bad_page(int owner, const char *complaint)
{
    enum { SIZE = 8 * MIB, PAGE_MAX = 64 * KIB, BAD_AT = 5 * MIB + 3 * PAGE_MAX };
    struct node node = node_join(DOZING);
    struct request request;
    char *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(bytes != MAP_FAILED);
    swap_patterns(&node, TINY);
    if (rank == owner)
        check_ok(mprotect(bytes + BAD_AT, PAGE_MAX, PROT_NONE));
    if (rank == 1)
        start_recv(&node, &request, 0, .bytes = bytes, .size = SIZE, .tag = 1);
    barrier();
    if (rank == 0)
        start_send(&node, &request, 1, .bytes = bytes, .size = SIZE, .tag = 1);
    int error = outcome(&node, &request);
    if (rank == owner) {
        check_equal(error, EFAULT);
        check(logged(complaint));
    } else if (rank == 1) {
        check(error != 0);
    }
    swap_burst(&node);
    check(!logged("lost "));
    check_ok(munmap(bytes, SIZE));
    leave(&node);
}

TEST(unreadable_buffer_fails_only_its_send, .on = TCP_IPV4, .may_log = true,
     .settings = {ONE_RAIL, IN_THE_CLEAR})
{
    transfer_with_bad_page(0, "not readable");
}

TEST(unreadable_buffer_fails_only_its_striped_send, .on = TCP_IPV4, .may_log = true,
     .settings = {IN_THE_CLEAR})
{
    transfer_with_bad_page(0, "not readable");
}

TEST(unwritable_buffer_fails_only_its_receive, .on = TCP_IPV4, .may_log = true,
     .settings = {ONE_RAIL, IN_THE_CLEAR})
{
    transfer_with_bad_page(1, "not writable");
}

/* ---- Idleness afterwards ---- */

/* Timers run for a few seconds after bulk data. Then a whole half second must be quiet. */
static void await_idleness(void)
{
    enum { SPELL_MS = 500, SWITCHES_MAX = 3 };
    for (bool is_idle = false; !is_idle;) {
        int64_t switches = background_context_switches(), cpu = background_cpu_ms();
        sleep_ms(SPELL_MS);
        is_idle = background_context_switches() - switches <= SWITCHES_MAX &&
                  background_cpu_ms() - cpu <= 1;
    }
}

static void idle_after(void (*last_act)(struct node *))
{
    struct node node = node_join(DOZING);
    swap_burst(&node);
    polling_barrier(&node);
    if (rank == 1) {
        last_act(&node);
    } else {
        await_exit(1);
        await_idleness();
    }
    node_close(&node);
}

static void go_on(struct node *node)
{
    (void)node;
}

static void die(struct node *node)
{
    (void)node;
    crash();
}

static void vanish(struct node *node)
{
    shell("cluster isolate host2");
    die(node);
}

TEST(rank_is_idle_after_its_peer_has_left, .on = TCP_IPV4, .measures = true)
{
    idle_after(go_on);
}

TEST(rank_is_idle_after_its_peer_has_died, .on = TCP_IPV4, .measures = true, .may_log = true)
{
    idle_after(die);
}

TEST(rank_is_idle_after_its_peer_has_vanished, .on = TCP_IPV4, .measures = true, .may_log = true,
     .settings = {"FI_WEFT_PEER_TIMEOUT=1s"})
{
    idle_after(vanish);
}
