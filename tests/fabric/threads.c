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
