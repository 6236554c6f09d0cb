/* Many peers against one: all call at once, talk, lose a rail and are told goodbye. Work is counted
 * in basic blocks of the engine's code, so the figures are exact and repeat. */
#include "process.h"

#include <stdio.h>

enum { FEWEST = 64, MOST = 4096, ROUND_TRIPS = 200 };

struct cost {
    double idle_bytes, peak_bytes, sockets, calls, work; /* for each peer */
    double exchange_work, round_trip_work;
};

/* Half of the messages are unexpected. */
static void exchange(struct process *hub)
{
    for (size_t i = 1; i < process_count; i++) {
        struct contact *out = contact_between(hub, processes[i]);
        if (i % 2)
            message_receive(out, 0, KIB);
        message_send(contact_between(processes[i], hub), 0, KIB, 0);
        message_send(out, 0, KIB, 0);
    }
    world_settle(PEER_TIMEOUT);
    messages_receive_sent(NULL, 0);
    world_settle(PEER_TIMEOUT);
}

static void deliver(struct process *from, struct process *to, size_t size)
{
    uint64_t received = to->received;
    message_receive(contact_between(to, from), 0, size);
    message_send(contact_between(from, to), 0, size, 0);
    while (to->received == received)
        require(world_step(NEVER), "nothing arrived");
}

/* With one peer, while the others are idle. Every tenth goes by rendezvous. */
static void ping_pong(struct process *hub)
{
    for (int i = 0; i < ROUND_TRIPS; i++) {
        deliver(hub, processes[1], 8);
        deliver(processes[1], hub, i % 10 ? 8 : 2 * EAGER_MAX);
    }
    world_settle(PEER_TIMEOUT);
}

static double work_of(void (*phase)(struct process *), struct process *hub)
{
    uint64_t before = hub->blocks;
    phase(hub);
    return (double)(hub->blocks - before);
}

static struct cost cost_with(size_t peers)
{
    simulation_start(peers);
    net.rails[0] = net.rails[1] = (struct rail){.rate = 1, .delay = 25 * USEC};
    net.rail_count = 2;
    for (size_t i = 0; i <= peers; i++)
        process_start(i + 1, i + 1)->reaction = 100 * USEC;
    struct process *hub = processes[0];
    size_t bytes_alone = hub->heap.bytes;
    double count = (double)peers;
    struct cost cost;

    exchange(hub);
    cost.exchange_work = work_of(exchange, hub) / count;
    cost.sockets = (double)hub->node.sockets / count;
    cost.idle_bytes = (double)(hub->heap.bytes - bytes_alone) / count;
    cost.round_trip_work = work_of(ping_pong, hub) / ROUND_TRIPS;

    uint64_t calls = hub->node.calls, blocks = hub->blocks;
    world.paths_harmed = true;
    net.rails[0].silent_until = world.now + SEC;
    exchange(hub);
    process_close(hub);
    simulation_finish();
    cost.calls = (double)(hub->node.calls - calls) / count;
    cost.work = (double)(hub->blocks - blocks) / count;
    cost.peak_bytes = (double)(hub->heap.peak - bytes_alone) / count;
    return cost;
}

void run_scale(void)
{
    struct cost first = {0};
    puts("       for each peer:                       failover and goodbye:  one peer's\n"
         "peers  idle bytes  peak  sockets  exchange       calls        work  round trip");
    for (size_t peers = FEWEST; peers <= MOST; peers *= 8) {
        struct cost cost = cost_with(peers);
        printf("%5zu %11.0f %5.0f %8.2f %9.0f %11.1f %11.0f %11.0f\n", peers, cost.idle_bytes,
               cost.peak_bytes, cost.sockets, cost.exchange_work, cost.calls, cost.work,
               cost.round_trip_work);
        if (peers == FEWEST)
            first = cost;
        require(cost.peak_bytes < 1.5 * first.peak_bytes && cost.sockets < 1.1 &&
                    cost.calls < 1.5 * first.calls && cost.work < 1.5 * first.work,
                "the cost of a peer grows with their number");
        require(cost.exchange_work < 1.2 * first.exchange_work &&
                    cost.round_trip_work < 1.2 * first.round_trip_work,
                "the work for a message grows with the number of peers");
    }
}
