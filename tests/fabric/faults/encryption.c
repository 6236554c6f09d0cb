/* Networks that change data, and peers that disagree about encryption. */
#include "faults/soak.h"

#include <stdlib.h>

#define ENCRYPT "FI_WEFT_ENCRYPT=on"

/* Virtual Ethernet checks no checksum, just as a middlebox would mend it. */
#define REWRITE(rails, one_in)                                     \
    "iifname " rails " meta length > 1400 numgen inc mod " #one_in \
    " == 0 @th,4000,32 set 0x12345678"

static struct node join_behind(const char *rule)
{
    struct node node = join_without_offload();
    meet_one_way(&node);
    polling_barrier(&node);
    firewall(rule);
    barrier();
    return node;
}

static void survive_rewriting(void)
{
    struct node node = join_behind(REWRITE("rail1", 2000));
    soak_until(&node, logged("from rail1 failed: data was changed on the way"));
    leave(&node);
}

TEST(rewritten_bytes_are_resent, .on = TCP_IPV4,
     .settings = {ENCRYPT, ONE_RAIL, "FI_WEFT_LOG=info"}, .may_log = true)
{
    survive_rewriting();
}

TEST(rewritten_bytes_are_resent_without_aes, .on = TCP_IPV4,
     .settings = {ENCRYPT, ONE_RAIL, "FI_WEFT_LOG=info", "FI_WEFT_TUNE=aes=0"}, .may_log = true)
{
    survive_rewriting();
}

TEST(rail_that_keeps_corrupting_is_left, .on = TCP_IPV4, .settings = {ENCRYPT, BOTH_RAILS},
     .may_log = true)
{
    struct node node = join_behind(REWRITE("rail1", 10));
    while (!both_agree(send_one_way(&node, MIB, 16, "rail1") < 64 * KIB))
        continue;
    leave(&node);
}

TEST(peer_is_lost_if_every_rail_corrupts, .on = TCP_IPV4,
     .settings = {ENCRYPT, BOTH_RAILS, "FI_WEFT_PEER_TIMEOUT=3s"}, .may_log = true)
{
    struct node node = join_behind(REWRITE("{ rail1, rail2 }", 1));
    if (rank == 0) {
        struct request request;
        uint8_t *bytes = pattern_new(MIDDLE, 1);
        start_send(&node, &request, 1, .bytes = bytes, .size = MIDDLE,
                   .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
        guarded_free(bytes, MIDDLE);
    }
    barrier();
    check(!both_agree(!logged("data is changed on the way"))); /* whichever gave up first */
    firewall_open();
    leave(&node);
}

TEST(closing_waits_until_the_last_record_is_accepted, .on = TCP_IPV4,
     .settings = {ENCRYPT, ONE_RAIL, "FI_WEFT_HELPER=off", "FI_WEFT_LOG=info"}, .may_log = true)
{
    enum { SIZE = 3 * SMALL };
    struct node node = join_behind(REWRITE("rail1", 1));
    if (rank == 0) {
        uint8_t bytes[SIZE];
        pattern_fill(bytes, SIZE, 1);
        post(&node, fi_tinject(node.ep, bytes, SIZE, node.peers[1], 1));
    }
    int connections = times_logged("is up");
    barrier();
    if (rank == 1) {
        sleep_ms(1500);
        firewall_open();
        recv_pattern(&node, 0, SIZE, 1);
        check(times_logged("is up") > connections);
    }
    node_close(&node);
}

static void refuse_each_other(bool dialler_encrypts)
{
    bool encrypts = (rank == 0) == dialler_encrypts;
    setenv("FI_WEFT_ENCRYPT", encrypts ? "on" : "off", 1);
    struct node node = node_join(DOZING);
    if (rank == 0) {
        struct request request;
        start_send(&node, &request, 1, .bytes = "secret", .size = 6, .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
    }
    barrier();
    check(logged(encrypts ? "has FI_WEFT_ENCRYPT=off, and this process has FI_WEFT_ENCRYPT=on"
                          : "has FI_WEFT_ENCRYPT=on, and this process has FI_WEFT_ENCRYPT=off"));
    leave(&node);
}

TEST(encrypting_dialler_is_told_of_the_mismatch, .on = TCP_IPV4,
     .settings = {ONE_RAIL, "FI_WEFT_PEER_TIMEOUT=1h"}, .may_log = true)
{
    refuse_each_other(true);
}

TEST(clear_dialler_is_told_of_the_mismatch, .on = TCP_IPV4,
     .settings = {ONE_RAIL, "FI_WEFT_PEER_TIMEOUT=1h"}, .may_log = true)
{
    refuse_each_other(false);
}
