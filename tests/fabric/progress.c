/* What happens while the application makes no call. */
#include "harness/traffic.h"

TEST(started_sends_arrive_while_the_sender_is_away, .ranks = 2)
{
    static const size_t sizes[] = {TINY, 0, SMALL, INJECT_SIZE, MIDDLE, LARGE, (size_t)8 * MIB};
    struct node node = join(0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        step("%zu bytes", sizes[i]);
        if (rank == 0) {
            struct request request;
            uint8_t *bytes = pattern_new(sizes[i], i);
            start_send(&node, &request, 1, .bytes = bytes, .size = sizes[i], .tag = i);
            barrier();
            await(&node, &request);
            guarded_free(bytes, sizes[i]);
        } else {
            recv_pattern(&node, 0, sizes[i], i);
            barrier();
        }
    }
    leave(&node);
}

TEST(end_of_a_burst_arrives_while_the_sender_is_away, .ranks = 2)
{
    struct node node = join(0);
    uint8_t bytes[SMALL];
    for (int count = 1; count <= 4096; count *= 4) {
        step("%d messages", count);
        for (int i = 0; i < count; i++) {
            pattern_fill(bytes, SMALL, i);
            if (rank == 0)
                post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[1], i));
            else
                recv_pattern(&node, 0, SMALL, i);
        }
        barrier();
    }
    leave(&node);
}

TEST(posted_receives_fill_while_the_receiver_is_away, .ranks = 2)
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        struct request request;
        size_t size = size_classes[i];
        uint8_t *bytes = rank == 0 ? pattern_new(size, i) : blank_new(size);
        step("%zu bytes", size);
        if (rank == 0) {
            start_send(&node, &request, 1, .bytes = bytes, .size = size,
                       .flags = FI_MATCH_COMPLETE);
            await(&node, &request);
        } else {
            start_recv(&node, &request, 0, .bytes = bytes, .size = size);
        }
        barrier();
        await(&node, &request);
        pattern_check(bytes, size, i);
        guarded_free(bytes, size);
    }
    leave(&node);
}

/* Timers left from the traffic may still fire, so this waits for a quiet spell. */
TEST(idle_process_does_not_tick, .measures = true)
{
    enum { GLANCE_MS = 50, QUIET_MS = 1100 };
    struct node node = join(0);
    swap_every_size_class(&node);
    barrier();
    int64_t start = background_cpu_ms(), quiet_since = now_ms(), switches = 0;
    while (now_ms() - quiet_since < QUIET_MS) {
        sleep_ms(GLANCE_MS);
        int64_t latest = background_context_switches();
        if (latest != switches)
            quiet_since = now_ms();
        switches = latest;
        step("%lld context switches", (long long)switches);
    }
    check_at_most(background_cpu_ms() - start, QUIET_MS / 10);
    barrier();
    node_close(&node);
}

/* This waits for a spell with few ticks, as a crowded machine adds some. */
TEST(unneeded_helper_ticks_seldom_and_still_takes_over, .measures = true)
{
    enum { SPELL_MS = 200, BURST = 16 };
    struct node node = join(0);
    uint8_t bytes[SMALL];
    swap_every_size_class(&node);
    for (int64_t switches = SPELL_MS; rank == 0 && switches > SPELL_MS / 5;) {
        int64_t before = background_context_switches();
        node_poll_for(&node, SPELL_MS);
        switches = background_context_switches() - before;
        step("%lld context switches", (long long)switches);
    }
    pattern_fill(bytes, SMALL, 1);
    for (int i = 0; rank == 0 && i < BURST; i++)
        post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[1], 1));
    barrier();
    for (int i = 0; rank == 1 && i < BURST; i++)
        recv_pattern(&node, 0, SMALL, 1);
    barrier();
    leave(&node);
}

TEST(helper_can_be_turned_off, .settings = {"FI_WEFT_HELPER=off"})
{
    int threads = thread_count();
    struct node node = join(0);
    swap_every_size_class(&node);
    check_equal(thread_count(), threads);
    leave(&node);
}

static void exchange_bursts_and_every_size(void)
{
    enum { ROUNDS = 6, BURST = 300 };
    struct node node = join(0);
    uint8_t bytes[SMALL];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BURST; i++) {
            pattern_fill(bytes, SMALL, i);
            post(&node, fi_tinject(node.ep, bytes, SMALL, node.peers[partner()], i));
        }
        for (int i = 0; i < BURST; i++)
            recv_pattern(&node, partner(), SMALL, i);
        swap_every_size_class(&node);
    }
    leave(&node);
}

TEST(least_thresholds_deliver_everything,
     .settings = {"FI_WEFT_TUNE=clock_resolution=1ns,clock_stride_max=1,backoff_divisor=1,"
                  "socket_poll_interval=1ns,direct_read_streak=1,ring_idle_time=1ns,"
                  "items_per_turn=16,copies_per_turn=1,spin_time=1ns,crowded_yields=1,"
                  "dormant_time=1ns,batch_delay=1ns,batch_size=1,long_burst=1,queued_ops_max=1,"
                  "lock_bias_entries=1,shm_eager_limit=4KiB,streaming_min=1,idle_backlog=0"})
{
    exchange_bursts_and_every_size();
}

TEST(greatest_thresholds_deliver_everything,
     .settings = {"FI_WEFT_TUNE=clock_resolution=1h,clock_stride_max=1024,backoff_divisor=1024,"
                  "socket_poll_interval=1h,ring_idle_time=1h,items_per_turn=65536,"
                  "copies_per_turn=1024,spin_time=1h,burst_gap=1h,batch_delay=1h,batch_size=64MiB,"
                  "batch_caution=65536,batch_memory=1h,helper_backoff_max=1h"})
{
    exchange_bursts_and_every_size();
}
