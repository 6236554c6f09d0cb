/* Completion queues: formats, errors and blocking reads. */
#include "harness/traffic.h"

#include <pthread.h>
#include <string.h>

enum { FOREVER = -1, BATCH = 3 };

static void check_entry(enum fi_cq_format format, struct fi_cq_tagged_entry entry, void *context)
{
    check(entry.op_context == context);
    if (format >= FI_CQ_FORMAT_MSG) {
        check_equal(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
        check_equal(entry.len, TINY);
    }
    if (format >= FI_CQ_FORMAT_DATA)
        check_equal(entry.data, 42);
    if (format >= FI_CQ_FORMAT_TAGGED)
        check_equal(entry.tag, 7);
}

static void read_in_format(enum fi_cq_format format, size_t entry_size)
{
    step("format %d", format);
    struct node node = join(.format = format);
    struct request requests[BATCH];
    uint8_t bytes[BATCH][TINY], *entries = blank_new(BATCH * entry_size);
    check_equal(fi_cq_read(node.cq, entries, BATCH), -FI_EAGAIN);
    for (size_t i = 0; i < BATCH; i++) {
        start_recv(&node, &requests[i], 0, .bytes = bytes[i], .size = TINY, .tag = 7);
        post(&node, fi_tinjectdata(node.ep, "payload", TINY, 42, node.peers[0], 7));
    }
    for (size_t have = 0; have < BATCH;) {
        ssize_t count = fi_cq_read(node.cq, entries + have * entry_size, BATCH - have);
        check(count > 0 || count == -FI_EAGAIN);
        have += count > 0 ? count : 0;
    }
    for (size_t i = 0; i < BATCH; i++) {
        struct fi_cq_tagged_entry entry = {0};
        memcpy(&entry, entries + i * entry_size, entry_size);
        check_entry(format, entry, &requests[i]);
    }
    guarded_free(entries, BATCH * entry_size);
    node_close(&node);
}

TEST(every_format_fills_its_fields_and_no_more, .ranks = 1, .on = ONCE)
{
    read_in_format(FI_CQ_FORMAT_CONTEXT, sizeof(struct fi_cq_entry));
    read_in_format(FI_CQ_FORMAT_MSG, sizeof(struct fi_cq_msg_entry));
    read_in_format(FI_CQ_FORMAT_DATA, sizeof(struct fi_cq_data_entry));
    read_in_format(FI_CQ_FORMAT_TAGGED, sizeof(struct fi_cq_tagged_entry));
}

TEST(error_entry_waits_until_it_is_read, .ranks = 1, .on = ONCE)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    struct request request;
    struct fi_cq_tagged_entry entry;
    struct fi_cq_err_entry error = {0};
    check_equal(fi_cq_readerr(node.cq, &error, 0), -FI_EAGAIN);
    start_recv(&node, &request, ANYONE, .tag = 1);
    check_ok(fi_cancel(&node.ep->fid, &request));
    check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, FOREVER), -FI_EAVAIL);
    check_equal(fi_cq_read(node.cq, &entry, 1), -FI_EAVAIL);
    check_equal(fi_cq_readerr(node.cq, &error, 0), 1);
    check_equal(error.err, FI_ECANCELED);
    check(error.op_context == &request);
    check(fi_cq_strerror(node.cq, error.prov_errno, error.err_data, NULL, 0) != NULL);
    check_equal(fi_cq_read(node.cq, &entry, 1), -FI_EAGAIN);
    node_close(&node);
}

TEST(blocking_read_times_out, .ranks = 1, .on = ONCE)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    struct fi_cq_tagged_entry entry;
    check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, 0), -FI_EAGAIN);
    int64_t start = now_ms();
    check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, 50), -FI_EAGAIN);
    check_at_least(now_ms() - start, 49);
    node_close(&node);
}

static void read_in_vain(void *cq)
{
    check_equal(fi_cq_sread(cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, 200), -FI_EAGAIN);
}

TEST(blocking_read_sleeps, .ranks = 1, .on = SHM | TCP_LOCAL, .measures = true)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    check_at_most(least_cpu_ms(read_in_vain, node.cq, 50), 50);
    node_close(&node);
}

/* Pauses of many lengths catch the partner spinning, falling asleep and sleeping. */
static void play_ping_pong_asleep(void)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    uint8_t *bytes = pattern_new(LARGE, 1);
    for (int round = 0; round < 120; round++) {
        struct request request;
        struct fi_cq_tagged_entry entry;
        size_t size = size_classes[round / 2 % SIZE_CLASSES];
        step("round %d", round);
        if (round % 2 == rank) {
            sleep_ms(round % 7 / 3);
            start_send(&node, &request, partner(), .bytes = bytes, .size = size);
        } else {
            start_recv(&node, &request, partner(), .bytes = bytes, .size = size);
        }
        check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, FOREVER), 1);
        check(entry.op_context == &request);
    }
    pattern_check(bytes, LARGE, 1);
    guarded_free(bytes, LARGE);
    leave(&node);
}

TEST(traffic_wakes_a_blocking_read, .ranks = 2)
{
    play_ping_pong_asleep();
}

TEST(traffic_wakes_a_blocking_read_without_the_helper, .settings = {"FI_WEFT_HELPER=off"})
{
    play_ping_pong_asleep();
}

static ssize_t read_with_threshold(struct node *node, size_t count, size_t threshold, int timeout)
{
    struct fi_cq_tagged_entry entries[BATCH];
    return fi_cq_sread(node->cq, entries, count, (void *)threshold, timeout);
}

/* A peek that finds its message completes at once, so this adds exactly one entry. */
static void add_entry(struct node *node)
{
    static struct request request;
    start_recv(node, &request, ANYONE, .tag = 1, .flags = FI_PEEK);
}

static struct node join_with_condition(enum fi_cq_wait_cond condition)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC, .wait_condition = condition);
    send_pattern(&node, 0, 0, 1);
    await_arrival(&node, &(struct request){0}, 1, 0);
    return node;
}

TEST(time_out_signal_or_failure_ends_a_read_below_its_threshold, .ranks = 1, .on = ONCE)
{
    struct node node = join_with_condition(FI_CQ_COND_THRESHOLD);
    struct request cancelled;
    check_equal(read_with_threshold(&node, BATCH, BATCH, 0), -FI_EAGAIN);

    add_entry(&node);
    int64_t start = now_ms();
    check_equal(read_with_threshold(&node, BATCH, BATCH, 20), 1);
    check_at_least(now_ms() - start, 19);

    add_entry(&node);
    check_ok(fi_cq_signal(node.cq));
    check_equal(read_with_threshold(&node, BATCH, BATCH, FOREVER), 1);

    add_entry(&node);
    start_recv(&node, &cancelled, ANYONE, .tag = 2);
    check_ok(fi_cancel(&node.ep->fid, &cancelled));
    check_equal(read_with_threshold(&node, BATCH, BATCH, FOREVER), 1);
    check_equal(read_with_threshold(&node, BATCH, BATCH, FOREVER), -FI_EAVAIL);
    check_equal(outcome(&node, &cancelled), FI_ECANCELED);
    node_close(&node);
}

TEST(threshold_does_not_limit_a_read, .ranks = 1, .on = ONCE)
{
    struct node node = join_with_condition(FI_CQ_COND_THRESHOLD);
    for (int i = 0; i < BATCH; i++)
        add_entry(&node);
    check_equal(read_with_threshold(&node, BATCH, BATCH - 1, FOREVER), BATCH);
    node_close(&node);
}

TEST(threshold_is_ignored_if_too_high_or_not_asked_for, .ranks = 1, .on = ONCE)
{
    for (int asked = 0; asked < 2; asked++) {
        struct node node = join_with_condition(asked ? FI_CQ_COND_THRESHOLD : FI_CQ_COND_NONE);
        add_entry(&node);
        check_equal(read_with_threshold(&node, BATCH, BATCH + asked, FOREVER), 1);
        node_close(&node);
    }
}

static void *signal_soon(void *cq)
{
    sleep_ms(20);
    check_ok(fi_cq_signal(cq));
    return NULL;
}

TEST(signal_ends_a_blocking_read, .ranks = 1, .on = ONCE)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC, .threading = FI_THREAD_SAFE);
    struct fi_cq_tagged_entry entry;
    pthread_t thread;
    check_ok(pthread_create(&thread, NULL, signal_soon, node.cq));
    check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, FOREVER), -FI_EAGAIN);
    check_ok(pthread_join(thread, NULL));
    node_close(&node);
}
