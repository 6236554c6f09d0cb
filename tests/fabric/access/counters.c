/* Counters, on their own and bound to endpoints and regions. */
#include "access/window.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

TEST(a_counter_is_read_added_to_and_set, .ranks = 1, .on = ONCE)
{
    const uint64_t big = UINT64_C(1) << 40;
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    struct fid_cntr *counter = counter_open(&node);
    check_ok(fi_cntr_add(counter, big));
    check_ok(fi_cntr_add(counter, 2));
    check_equal(fi_cntr_read(counter), big + 2);
    check_ok(fi_cntr_wait(counter, big, -1));
    check_ok(fi_cntr_set(counter, 5));
    check_equal(fi_cntr_wait(counter, 6, 0), -FI_ETIMEDOUT);
    int64_t start = now_ms();
    check_equal(fi_cntr_wait(counter, 6, 20), -FI_ETIMEDOUT);
    check_at_least(now_ms() - start, 19);

    check_ok(fi_cntr_adderr(counter, 3));
    check_equal(fi_cntr_readerr(counter), 3);
    check_ok(fi_cntr_seterr(counter, 1));
    check_equal(fi_cntr_readerr(counter), 1);
    check_equal(fi_cntr_read(counter), 5);
    check_ok(fi_close(&counter->fid));
    leave(&node);
}

static void check_counts(struct node *node, const uint64_t expected[COUNTED_KINDS])
{
    for (size_t i = 0; i < COUNTED_KINDS; i++) {
        step("counter %zu", i);
        await_count(node->counters[i], expected[i]);
        check_equal(fi_cntr_readerr(node->counters[i]), 0);
    }
}

TEST(lowering_the_error_count_neither_fakes_nor_hides_a_failure, .ranks = 1, .on = ONCE)
{
    struct node node = join(.wait = FI_WAIT_UNSPEC);
    struct fid_cntr *counter = counter_open(&node);
    for (int fails_again = 0; fails_again < 2; fails_again++) {
        check_ok(fi_cntr_adderr(counter, 1));
        check_equal(fi_cntr_readerr(counter), 1);
        check_ok(fi_cntr_seterr(counter, 0));
        check_ok(fi_cntr_adderr(counter, fails_again));
        check_equal(fi_cntr_wait(counter, 1, 0), fails_again ? -FI_EAVAIL : -FI_ETIMEDOUT);
    }
    check_ok(fi_close(&counter->fid));
    node_close(&node);
}

TEST(each_event_counts_once_on_its_own_counter, .ranks = 2)
{
    struct node node = join(COUNTED);
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    struct place at = window.places[partner()];
    struct request request;
    uint64_t one = 1;
    check_equal(fi_close(&node.counters[SENDS]->fid), -FI_EBUSY);
    swap_every_size_class(&node);
    send_marker(&node, partner());
    recv_marker(&node, partner());
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        check_ok(write_pattern(&node, at, size_classes[i], i));
        check_ok(read_pattern(&node, at, size_classes[i], i));
    }
    post(&node,
         fi_inject_write(node.ep, &one, sizeof one, node.peers[at.rank], at.address, at.key));
    post(&node, fi_inject_atomic(node.ep, &one, 1, node.peers[at.rank], at.address, at.key,
                                 FI_UINT64, FI_SUM));
    start_add(&node, &request, at, &one, NULL);
    await(&node, &request);
    settle(&node);
    check_counts(&node, (uint64_t[]){[SENDS] = 5,
                                     [RECEIVES] = 5,
                                     [WRITES] = 7,
                                     [READS] = 4,
                                     [REMOTE_WRITES] = 7,
                                     [REMOTE_READS] = 4});
    settle(&node);
    check_equal(draw(&node, at), 3);
    await_count(node.counters[READS], 5);
    await_count(node.counters[WRITES], 7);
    leave_window(&node, &window);
}

TEST(silent_operations_count_after_their_last_byte, .ranks = 2)
{
    struct node node = join(COUNTED, .selective = true, .wait = FI_WAIT_UNSPEC);
    struct window window = window_open(&node, BULK, ALL_RIGHTS);
    struct request unseen;
    uint8_t *bytes = pattern_new(BULK, rank);
    start_write(&node, &unseen, window.places[partner()], bytes, BULK, .flags = 0);
    check_ok(fi_cntr_wait(node.counters[REMOTE_WRITES], 1, -1));
    pattern_check(window.bytes, BULK, partner());
    check_ok(fi_cntr_wait(node.counters[WRITES], 1, -1));
    blank_fill(bytes, BULK);
    settle(&node);

    start_read(&node, &unseen, window.places[partner()], bytes, BULK, .flags = 0);
    check_ok(fi_cntr_wait(node.counters[REMOTE_READS], 1, -1));
    blank_fill(window.bytes, BULK);
    check_ok(fi_cntr_wait(node.counters[READS], 1, -1));
    pattern_check(bytes, BULK, rank);
    check(!read_completion(&node, &(struct completion){0}));
    guarded_free(bytes, BULK);
    leave_window(&node, &window);
}

/* The failure is to find its waiter asleep. */
static void *resume_during_wait(void *process)
{
    await_sleep(getpid());
    check_ok(kill(*(pid_t *)process, SIGCONT));
    return NULL;
}

TEST(a_failure_counts_as_an_error_and_ends_a_wait, .ranks = 2)
{
    struct node node = join(COUNTED, .wait = FI_WAIT_UNSPEC);
    struct request request;
    uint64_t word = 0;
    pid_t stopped = stop_rank(1);
    if (rank == 0) {
        start_write(&node, &request, {.rank = 1}, &word, sizeof word, .flags = 0);
        pthread_t waker;
        check_ok(pthread_create(&waker, NULL, resume_during_wait, &stopped));
        check_equal(fi_cntr_wait(node.counters[WRITES], 1, -1), -FI_EAVAIL);
        check_ok(pthread_join(waker, NULL));
        check_equal(outcome(&node, &request), FI_ENOKEY);
        check_equal(fi_cntr_readerr(node.counters[WRITES]), 1);
    }
    settle(&node);
    check_equal(fi_cntr_read(node.counters[WRITES]), 0);
    check_equal(fi_cntr_read(node.counters[REMOTE_WRITES]), 0);
    leave(&node);
}

TEST(a_region_counts_only_its_own_writes, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED | FI_RMA_EVENT);
    struct window counted = window_open(&node, LARGE, ALL_RIGHTS);
    struct window other = window_open(&node, LARGE, ALL_RIGHTS);
    struct fid_cntr *counter = counter_open(&node);
    check_ok(fi_mr_bind(counted.mr, &counter->fid, FI_REMOTE_WRITE));
    check_ok(fi_mr_enable(counted.mr));
    check_equal(fi_close(&counter->fid), -FI_EBUSY);
    settle(&node);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        check_ok(write_pattern(&node, other.places[partner()], size_classes[i], i));
        check_ok(write_pattern(&node, counted.places[partner()], size_classes[i], i));
        check_ok(read_pattern(&node, counted.places[partner()], size_classes[i], i));
    }
    draw(&node, counted.places[partner()]);
    settle(&node);
    await_count(counter, SIZE_CLASSES + 1);
    window_close(&node, &counted);
    check_ok(fi_close(&counter->fid));
    leave_window(&node, &other);
}
