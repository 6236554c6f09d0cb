/* Many peers against one: all call at once, talk, lose a rail and are told goodbye. */
#include "process.h"

#include <stdio.h>

enum { FEWEST = 64, MOST = 4096 };

struct cost {
    double idle_bytes, peak_bytes, calls, time;
};

static void exchange(struct process *hub)
{
    for (size_t i = 1; i < process_count; i++) {
        traffic_request(peer_between(processes[i], hub), FRAME_MESSAGE, KIB);
        traffic_request(peer_between(hub, processes[i]), FRAME_MESSAGE, KIB);
    }
    world_settle(PEER_TIMEOUT);
}

static struct cost cost_per_peer(size_t peers)
{
    simulation_start(peers);
    net.rails[0] = net.rails[1] = (struct rail){.rate = 1, .delay = 25 * USEC};
    net.rail_count = 2;
    for (size_t i = 0; i <= peers; i++)
        process_start(i + 1, i + 1)->reaction = 100 * USEC;
    struct process *hub = processes[0];
    size_t bytes_alone = hub->heap.bytes;
    hub->is_timed = true;

    exchange(hub);
    exchange(hub);
    world.paths_harmed = true;
    net.rails[0].silent_until = world.now + 2 * SEC;
    exchange(hub);
    size_t idle_bytes = hub->heap.bytes - bytes_alone;
    process_power_down(hub);
    simulation_finish();

    double count = (double)peers;
    return (struct cost){(double)idle_bytes / count, (double)(hub->heap.peak - bytes_alone) / count,
                         (double)hub->node.calls / count, (double)hub->processor_time / count};
}

void run_scale(void)
{
    struct cost first = {0};
    puts("peers   and for each: idle bytes  peak bytes  socket calls  processor us");
    for (size_t peers = FEWEST; peers <= MOST; peers *= 4) {
        struct cost cost = cost_per_peer(peers);
        printf("%5zu %26.0f %11.0f %13.1f %13.1f\n", peers, cost.idle_bytes, cost.peak_bytes,
               cost.calls, cost.time / USEC);
        if (peers == FEWEST)
            first = cost;
        require(cost.peak_bytes < 1.5 * first.peak_bytes && cost.calls < 1.5 * first.calls,
                "the cost of a peer grows with their number");
    }
}
