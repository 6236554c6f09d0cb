/* Many initiators draw numbers from one word of rank 0. Each number must be drawn once. */
#include "access/window.h"
#include "harness/network.h"

#include <pthread.h>

enum { AT_ONCE = 16, THREADS = 4, DRAWS_MAX = 1 << 15 };

struct batch {
    struct request requests[AT_ONCE];
    uint64_t numbers[AT_ONCE];
};

static const uint64_t one = 1;

static void start_draws(struct node *node, const struct window *window, struct batch *batch)
{
    for (size_t i = 0; i < AT_ONCE; i++)
        start_add(node, &batch->requests[i], window->places[0], &one, &batch->numbers[i]);
}

/* Word 0 is drawn from, and word 1 + N counts how often N was drawn. */
static void record_draws(struct node *node, const struct window *window, struct batch *batch)
{
    for (size_t i = 0; i < AT_ONCE; i++) {
        await(node, &batch->requests[i]);
        start_add(node, &batch->requests[i],
                  place_in(window, 0, (1 + batch->numbers[i]) * sizeof one), &one, NULL);
    }
    for (size_t i = 0; i < AT_ONCE; i++)
        await(node, &batch->requests[i]);
}

static void leave_with_tally(struct node *node, struct window *window, uint64_t own_draws)
{
    settle(node);
    tell(0, &own_draws, sizeof own_draws);
    if (rank == 0) {
        uint64_t total = 0, draws;
        for (int from = 0; from < ranks; from++, total += draws)
            hear(from, &draws, sizeof draws);
        check_equal(window->words[0], total);
        for (size_t i = 0; i < DRAWS_MAX; i++)
            check_equal(window->words[1 + i], i < total);
    }
    leave_window(node, window);
}

static void disturb(int turn)
{
    static const char *const scripts[] = {"cluster cut host1 rail1",
                                          "cluster mend host1 rail1; cluster cut host1 rail2",
                                          "cluster mend host1 rail2"};
    if (turn < (int)COUNT_OF(scripts))
        shell(scripts[turn]);
    else
        reset_connections();
}

TEST(every_number_is_drawn_once_while_rails_are_cut, .ranks = 5, .on = TCP_IPV4, .may_log = true,
     .seconds = 60, .settings = {"FI_WEFT_IFACE=rail*"})
{
    enum { TURNS = 12, ROUNDS = 20, DISTURBER = 1 };
    struct node node =
        join(.extra_caps = ONE_SIDED, .op_flags = FI_DELIVERY_COMPLETE, .dozes = true);
    struct window window = window_of_zeros(&node, 1 + DRAWS_MAX);
    struct batch batch;
    for (int round = 0; round < TURNS * ROUNDS; round++) {
        step("round %d", round);
        start_draws(&node, &window, &batch);
        if (rank == DISTURBER && round % ROUNDS == 1)
            disturb(round / ROUNDS);
        record_draws(&node, &window, &batch);
        if (round % ROUNDS == 1)
            barrier();
    }
    step("waiting for word of a failover");
    while (rank == DISTURBER && !logged("carrying on"))
        node_poll(&node);
    leave_with_tally(&node, &window, TURNS * ROUNDS * AT_ONCE);
}

struct lane {
    pthread_t thread;
    struct node *node;
    struct window *numbers;
    struct place own;
};

enum { LANE_ROUNDS = 24 };

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    for (size_t round = 0; round < LANE_ROUNDS; round++) {
        size_t size = size_classes[round % SIZE_CLASSES];
        struct batch batch;
        start_draws(lane->node, lane->numbers, &batch);
        record_draws(lane->node, lane->numbers, &batch);
        check_ok(write_pattern(lane->node, lane->own, size, lane->own.address + round));
        check_ok(read_pattern(lane->node, lane->own, size, lane->own.address + round));
    }
    return NULL;
}

TEST(threads_on_one_endpoint_draw_write_and_read, .ranks = 2)
{
    struct node node = join(COUNTED, .threading = FI_THREAD_SAFE, .op_flags = FI_DELIVERY_COMPLETE,
                            .wait = FI_WAIT_UNSPEC);
    struct window numbers = window_of_zeros(&node, 1 + DRAWS_MAX);
    struct window data = window_open(&node, THREADS * LARGE, ALL_RIGHTS);
    struct lane lanes[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        lanes[i] = (struct lane){
            .node = &node, .numbers = &numbers, .own = place_in(&data, partner(), i * LARGE)};
        check_ok(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]));
    }
    check_ok(fi_cntr_wait(node.counters[READS], THREADS * LANE_ROUNDS * (AT_ONCE + 1), -1));
    for (size_t i = 0; i < THREADS; i++)
        check_ok(pthread_join(lanes[i].thread, NULL));
    await_count(node.counters[WRITES], THREADS * LANE_ROUNDS * (AT_ONCE + 1));
    window_close(&node, &data);
    leave_with_tally(&node, &numbers, THREADS * LANE_ROUNDS * AT_ONCE);
}
