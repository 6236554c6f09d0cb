/* Several threads in one process. */
#include "harness/traffic.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 100 };

struct lane {
    pthread_t thread;
    struct node *node;
    uint64_t first_tag;
};

static void *play_ping_pong(void *argument)
{
    const struct lane *lane = argument;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = round % 25 < 2 ? LARGE : size_classes[round % (SIZE_CLASSES - 1)];
        if (round % 2 == rank)
            send_pattern(lane->node, partner(), size, lane->first_tag + round);
        else
            recv_pattern(lane->node, partner(), size, lane->first_tag + round);
    }
    return NULL;
}

static void run_threads(struct node *nodes, size_t node_count)
{
    struct lane lanes[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        lanes[i] = (struct lane){.node = &nodes[i % node_count], .first_tag = i * ROUNDS};
        check_ok(pthread_create(&lanes[i].thread, NULL, play_ping_pong, &lanes[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        check_ok(pthread_join(lanes[i].thread, NULL));
    for (size_t i = node_count; i-- > 0;)
        leave(&nodes[i]);
}

TEST(threads_share_an_endpoint_and_its_queue, .ranks = 2)
{
    struct node node = join(.threading = FI_THREAD_SAFE);
    run_threads(&node, 1);
}

TEST(threads_share_a_domain, .ranks = 2)
{
    struct node nodes[THREADS] = {join(.threading = FI_THREAD_SAFE)};
    for (size_t i = 1; i < THREADS; i++) {
        nodes[i] = node_open_sibling(&nodes[0]);
        node_introduce(&nodes[i]);
    }
    run_threads(nodes, THREADS);
}

TEST(threads_have_a_domain_each, .ranks = 2)
{
    struct node nodes[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        nodes[i] = join(.threading = FI_THREAD_DOMAIN);
    run_threads(nodes, THREADS);
}

/* Chapel asks for FI_THREAD_DOMAIN, and then uses an endpoint from each thread at once. */
TEST(threads_share_a_domain_that_was_promised_one_at_a_time, .ranks = 2)
{
    struct node nodes[THREADS] = {join(.threading = FI_THREAD_DOMAIN)};
    for (size_t i = 1; i < THREADS; i++) {
        nodes[i] = node_open_sibling(&nodes[0]);
        node_introduce(&nodes[i]);
    }
    run_threads(nodes, THREADS);
}

/* Runs of calls that are long enough to win the lock's bias, and pauses in which others can. */
enum { CONTENDERS = 12, RUNS = 6, ADDS_PER_RUN = 10000 };

static void *add_in_runs(void *counter)
{
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < ADDS_PER_RUN; i++)
            check_ok(fi_cntr_add(counter, 1));
        sleep_ms(run);
    }
    return NULL;
}

TEST(no_call_is_lost_as_the_bias_moves_between_threads, .ranks = 1, .on = ONCE)
{
    struct node node = join(.threading = FI_THREAD_DOMAIN);
    struct fid_cntr *counter = counter_open(&node);
    pthread_t threads[CONTENDERS];
    for (size_t i = 0; i < CONTENDERS; i++)
        check_ok(pthread_create(&threads[i], NULL, add_in_runs, counter));
    add_in_runs(counter);
    for (size_t i = 0; i < CONTENDERS; i++)
        check_ok(pthread_join(threads[i], NULL));
    check_equal(fi_cntr_read(counter), (CONTENDERS + 1) * RUNS * ADDS_PER_RUN);
    check_ok(fi_close(&counter->fid));
    leave(&node);
}
