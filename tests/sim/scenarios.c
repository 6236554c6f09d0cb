/* Promises of speed, which the fake clock can check exactly. */
#include "process.h"

#include <stdio.h>

#define GBIT 0.125 /* in bytes per nanosecond */

enum { ROUNDS = 8 };

static struct peer *sender, *receiver;

static void start(struct rail first, struct rail second)
{
    simulation_start(1);
    net.rails[0] = first;
    net.rails[1] = second;
    net.rail_count = second.rate > 0 ? 2 : 1;
    struct process *a = process_start(1, 1);
    struct process *b = process_start(2, 2);
    sender = peer_between(a, b);
    receiver = peer_between(b, a);
}

/* Returns how long it took to arrive. */
static uint64_t deliver(enum frame_type type, size_t size)
{
    uint64_t started = world.now;
    uint64_t landed = receiver->bytes_landed + (type == FRAME_OFFER ? size : 0);
    uint64_t received = receiver->received + 1;
    traffic_request(sender, type, size);
    while (receiver->bytes_landed < landed || receiver->received < received)
        require(world_step(started + 60 * SEC), "nothing arrived");
    return world.now - started;
}

static uint64_t time_transfers(struct rail first, struct rail second, size_t size)
{
    start(first, second);
    uint64_t time = 0;
    for (int i = 0; i < ROUNDS; i++)
        time += deliver(FRAME_OFFER, size);
    simulation_finish();
    return time;
}

static void rails_add_up(double first, double second)
{
    uint64_t time = time_transfers((struct rail){first * GBIT, 25 * USEC, 0},
                                   (struct rail){second * GBIT, 25 * USEC, 0}, TRANSFER_MAX);
    double share = (double)ROUNDS * TRANSFER_MAX / (double)time / ((first + second) * GBIT);
    printf("rails of %g and %g Gbit/s give %.1f%% of their sum\n", first, second, 100 * share);
    require(share >= 0.95, "the rails do not add up");
}

static void slow_rail_does_no_harm(size_t size, bool slow_first)
{
    struct rail fast = {10 * GBIT, 25 * USEC, 0};
    struct rail slow = {0.01 * GBIT, 25 * USEC, 0};
    uint64_t alone = time_transfers(fast, (struct rail){0}, size);
    uint64_t both = time_transfers(slow_first ? slow : fast, slow_first ? fast : slow, size);
    printf(
        "%d transfers of %zu KiB at 10 Gbit/s take %.1f ms, and %.1f ms with 10 Mbit/s as the %s "
        "rail\n",
        ROUNDS, size / KIB, (double)alone / MSEC, (double)both / MSEC,
        slow_first ? "first" : "second");
    /* Leaving a slow first rail takes a tick or two, once. */
    require(both < alone + alone / 10 + 25 * MSEC, "the slow rail holds transfers up");
}

static void messages_find_the_quickest_rail(void)
{
    start((struct rail){GBIT, 2 * MSEC, 0}, (struct rail){GBIT, 20 * USEC, 0});
    uint64_t latency = 0;
    for (uint64_t end = world.now + 500 * MSEC; world.now < end; world_run_for(MSEC))
        latency = deliver(FRAME_MESSAGE, 8);
    printf("with rails of 2 ms and 20 us, a message takes %.0f us\n", (double)latency / USEC);
    require(latency < 40 * USEC, "messages stay on the slow rail");
    simulation_finish();
}

static void small_messages_take_one_path(void)
{
    struct rail rail = {.rate = 1, .delay = 20 * USEC};
    start(rail, rail);
    for (int i = 0; i < 100; i++)
        deliver(FRAME_MESSAGE, 8);
    require(net.dials == 1, "small messages opened %u connections", net.dials);
    simulation_finish();
}

static void cut_costs_a_pause(enum frame_type type, size_t size)
{
    struct rail rail = {0.1 * GBIT, 25 * USEC, 0};
    start(rail, rail);
    deliver(type, size);
    world.paths_harmed = true;
    uint64_t longest = 0;
    for (size_t turn = 0; turn < 4; turn++) {
        net.rails[turn % 2].silent_until = world.now + 3 * SEC;
        for (uint64_t end = world.now + 6 * SEC; world.now < end; world_run_for(20 * MSEC))
            longest = max_u64(longest, deliver(type, size));
    }
    printf("while rails are cut in turn, %zu bytes take at most %.0f ms; %u warnings\n", size,
           (double)longest / MSEC, world.warnings);
    require(longest < SEC, "a cut costs too much");
    require(world.warnings >= 3, "a cut went unreported");
    simulation_finish();
}

static void silence_ends_in_loss(void)
{
    struct rail rail = {GBIT, 25 * USEC, 0};
    start(rail, rail);
    deliver(FRAME_MESSAGE, 8);
    net.rails[0].silent_until = net.rails[1].silent_until = world.now + 2 * PEER_TIMEOUT;
    traffic_request(sender, FRAME_MESSAGE, 8);
    world_run_for(PEER_TIMEOUT - SEC);
    sender->excused = true;
    world_run_for(2 * SEC);
    require(sender->state == PEER_LOST, "a peer without a path outlived the time-out");
    simulation_finish();
}

static void dial_back_calls(bool is_hidden, size_t expected_calls)
{
    enum { CALLERS = 20 };
    simulation_start(1);
    net.rails[0] = net.rails[1] = (struct rail){GBIT, 25 * USEC, 0};
    net.rails[0].silent_until = is_hidden ? NEVER : 0;
    net.rail_count = net.unpublished = 2;
    struct process *host = process_start(1, 1);
    net.unpublished = 0;
    for (unsigned i = 0; i < CALLERS; i++) {
        struct process *caller = process_start(2 + i, 2 + i);
        process_enter(host);
        mesh_expect(host->mesh, &caller->address);
    }
    if (is_hidden)
        traffic_request(peer_between(processes[CALLERS], host), FRAME_MESSAGE, 8);
    world_run_for(SEC);
    require(host->channels == expected_calls, "%zu peers were dialled back", host->channels);
    simulation_finish();
}

void run_scenarios(void)
{
    dial_back_calls(false, 1);
    dial_back_calls(true, 20);
    rails_add_up(2, 0.5);
    rails_add_up(0.5, 2);
    rails_add_up(10, 10);
    messages_find_the_quickest_rail();
    small_messages_take_one_path();
    cut_costs_a_pause(FRAME_MESSAGE, 8);
    cut_costs_a_pause(FRAME_OFFER, 512 * KIB);
    silence_ends_in_loss();
    for (size_t size = TRANSFER_MAX; size >= 512 * KIB; size /= 4) {
        slow_rail_does_no_harm(size, false);
        slow_rail_does_no_harm(size, true);
    }
}
