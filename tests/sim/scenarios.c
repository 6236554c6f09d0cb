/* Promises of speed and memory, which the fake clock can check exactly. */
#include "process.h"

#include "base/tuning.h"

#include <stdio.h>

#define GBIT 0.125 /* in bytes per nanosecond */

enum { ROUNDS = 8 };

static struct contact *sender, *receiver;

static struct rail rail_with(double rate, uint64_t delay)
{
    return (struct rail){.rate = rate, .delay = delay};
}

static void start(struct rail first, struct rail second)
{
    simulation_start(1);
    net.rails[0] = first;
    net.rails[1] = second;
    net.rail_count = second.rate > 0 ? 2 : 1;
    struct process *a = process_start(1, 1);
    struct process *b = process_start(2, 2);
    sender = contact_between(a, b);
    receiver = contact_between(b, a);
}

/* Returns how long it took to arrive. */
static uint64_t deliver(size_t size)
{
    uint64_t started = world.now;
    uint64_t received = receiver->self->received + 1;
    message_receive(receiver, 0, size);
    message_send(sender, 0, size, 0);
    while (receiver->self->received < received)
        require(world_step(started + 60 * SEC), "nothing arrived");
    return world.now - started;
}

static uint64_t time_rounds(size_t size)
{
    uint64_t time = 0;
    for (int i = 0; i < ROUNDS; i++)
        time += deliver(size);
    return time;
}

static uint64_t time_transfers(struct rail first, struct rail second, size_t size)
{
    start(first, second);
    uint64_t time = time_rounds(size);
    simulation_finish();
    return time;
}

static void rails_add_up(double first, double second)
{
    start(rail_with(first * GBIT, 25 * USEC), rail_with(second * GBIT, 25 * USEC));
    for (uint64_t end = world.now + 250 * MSEC; world.now < end;)
        deliver(TRANSFER_MAX); /* while lanes are tried, and found to gain nothing */
    uint64_t time = time_rounds(TRANSFER_MAX);
    simulation_finish();
    double share = (double)ROUNDS * TRANSFER_MAX / (double)time / ((first + second) * GBIT);
    printf("rails of %g and %g Gbit/s give %.1f%% of their sum\n", first, second, 100 * share);
    require(share >= 0.95, "the rails do not add up");
}

static void slow_rail_does_no_harm(size_t size, bool slow_first)
{
    struct rail fast = rail_with(10 * GBIT, 25 * USEC);
    struct rail slow = rail_with(0.01 * GBIT, 25 * USEC);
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
    start(rail_with(GBIT, 2 * MSEC), rail_with(GBIT, 20 * USEC));
    uint64_t latency = 0;
    for (uint64_t end = world.now + 500 * MSEC; world.now < end; world_run_for(MSEC))
        latency = deliver(8);
    printf("with rails of 2 ms and 20 us, a message takes %.0f us\n", (double)latency / USEC);
    require(latency < 40 * USEC, "messages stay on the slow rail");
    simulation_finish();
}

static void small_messages_take_one_path(void)
{
    struct rail rail = {.rate = 1, .delay = 20 * USEC};
    start(rail, rail);
    for (int i = 0; i < 100; i++)
        deliver(8);
    require(net.dials == 1, "small messages opened %u connections", net.dials);
    simulation_finish();
}

static void cut_costs_a_pause(size_t size)
{
    struct rail rail = rail_with(0.1 * GBIT, 25 * USEC);
    start(rail, rail);
    deliver(size);
    world.paths_harmed = true;
    uint64_t longest = 0;
    for (size_t turn = 0; turn < 4; turn++) {
        net.rails[turn % 2].silent_until = world.now + 3 * SEC;
        for (uint64_t end = world.now + 6 * SEC; world.now < end; world_run_for(20 * MSEC))
            longest = max_u64(longest, deliver(size));
    }
    printf("while rails are cut in turn, %zu bytes take at most %.0f ms; %u warnings\n", size,
           (double)longest / MSEC, world.warnings);
    require(longest < SEC, "a cut costs too much");
    require(world.warnings >= 3, "a cut went unreported");
    simulation_finish();
}

static void silence_ends_in_loss(void)
{
    struct rail rail = rail_with(GBIT, 25 * USEC);
    start(rail, rail);
    deliver(8);
    net.rails[0].silent_until = net.rails[1].silent_until = world.now + 2 * PEER_TIMEOUT;
    message_send(sender, 0, 8, 0);
    world_run_for(PEER_TIMEOUT - SEC);
    sender->is_excused = true;
    world_run_for(2 * SEC);
    require(sender->has_lost, "a peer without a path outlived the time-out");
    simulation_finish();
}

static void dial_back_calls(bool is_hidden, size_t expected_calls)
{
    enum { CALLERS = 20 };
    simulation_start(1);
    net.rails[0] = net.rails[1] = rail_with(GBIT, 25 * USEC);
    net.rails[0].silent_until = is_hidden ? NEVER : 0;
    net.rail_count = net.unpublished = 2;
    struct process *host = process_start(1, 1);
    net.unpublished = 0;
    for (unsigned i = 0; i < CALLERS; i++) {
        struct process *caller = process_start(2 + i, 2 + i);
        process_enter(host);
        worker_expect(host->worker, &caller->address);
    }
    if (is_hidden)
        message_send(contact_between(processes[CALLERS], host), 0, 8, 0);
    world_run_for(SEC);
    size_t channels = host->worker->identity.channels;
    require(channels == expected_calls, "%zu peers were dialled back", channels);
    simulation_finish();
}

static void black_hole_is_passed(size_t mtu)
{
    start((struct rail){.rate = GBIT, .delay = 25 * USEC, .black_hole_until = NEVER, .mtu = mtu},
          (struct rail){0});
    world.paths_harmed = true;
    uint64_t time = deliver(MIB);
    printf("1 MiB passes a black hole for segments above %zu bytes in %.1f s\n", mtu,
           (double)time / SEC);
    require(world.warnings > 0, "the black hole went unreported");
    simulation_finish();
}

static void eager_messages_fill_a_long_link(void)
{
    enum { COUNT = 16384 };
    start(rail_with(GBIT, 10 * MSEC), (struct rail){0});
    net.buffer_size = 4 * MIB;
    deliver(8);
    uint64_t started = world.now;
    for (int i = 0; i < COUNT; i++) {
        message_receive(receiver, 0, INJECT_MAX);
        message_send(sender, 0, INJECT_MAX, 0);
    }
    while (receiver->self->received <= COUNT)
        require(world_step(started + 60 * SEC), "they did not all arrive");
    double share = (double)COUNT * INJECT_MAX / (double)(world.now - started) / GBIT;
    printf("messages of 4 KiB fill %.0f%% of 1 Gbit/s with a round trip of 20 ms\n", 100 * share);
    require(share >= 0.85, "credit or the replay window holds them up");
    simulation_finish();
}

/* The receiver computes, and in the end takes the last message of each sender first. */
static void flood_stays_within_budget(unsigned senders, size_t size)
{
    simulation_start(senders);
    tuning.unexpected_budget = 4 * MIB;
    net.rails[0] = rail_with(10 * GBIT, 25 * USEC);
    net.rail_count = 1;
    struct process *away = process_start(1, 1);
    for (unsigned i = 0; i < senders; i++) {
        struct contact *contact = contact_between(process_start(2 + i, 2 + i), away);
        for (size_t sent = 0; sent < 6 * tuning.unexpected_budget / senders;
             sent += size + CREDIT_PER_MESSAGE)
            message_send(contact, 1, size, 0);
        message_send(contact, 0, 8, 0);
    }
    world_settle(PEER_TIMEOUT);
    double taken = (double)away->heap.bytes / MIB;
    printf("%u senders of %zu bytes grow a rank with a budget of 4 MiB to %.1f MiB\n", senders,
           size, taken);
    require(away->heap.bytes <
                tuning.unexpected_budget + MIB + senders * (CREDIT_MIN + 8 * (size_t)KIB),
            "that is too much");
    simulation_finish();
}

/* The middle rank waits in its sends for the slow last one, and takes a message only now and then.
 */
static void pipeline_slows_down(size_t forwarded_size)
{
    start(rail_with(10 * GBIT, 25 * USEC), (struct rail){0});
    tuning.unexpected_budget = MIB;
    struct process *relay = receiver->self;
    struct contact *onward = contact_between(relay, process_start(3, 3));
    for (size_t sent = 0; sent < 4 * (size_t)MIB; sent += forwarded_size)
        message_send(onward, 0, forwarded_size, 0);
    for (size_t sent = 0; sent < 8 * (size_t)MIB; sent += KIB)
        message_send(sender, 0, KIB, 0);
    world_run_for(100 * MSEC);
    process_set_waiting(relay, true);
    for (int i = 0; i < 50; i++) {
        message_receive(receiver, 0, KIB);
        world_run_for(100 * MSEC);
    }
    size_t stored = relay->worker->budget.stored;
    require(stored <= MIB + CREDIT_MIN, "a stage of a pipeline has stored %zu bytes", stored);
    simulation_finish();
}

/* The second message waits for the first session to end, and then opens another. */
static void peer_removed_twice_is_left(void)
{
    start(rail_with(GBIT, 25 * USEC), (struct rail){0});
    deliver(8);
    receiver->self->stopped_until = world.now + SEC;
    contact_remove(sender);
    world_run_for(300 * MSEC);
    message_send(sender, 0, 8, 0);
    contact_remove(sender);
    world_settle(PEER_TIMEOUT);
    require(sender->self->node.sockets == 0, "a removed peer is still connected");
    simulation_finish();
}

/* More than the replay window holds, and all of it beyond the receiver's budget. */
static void closing_delivers_what_waits_for_credit(void)
{
    start(rail_with(GBIT, 25 * USEC), (struct rail){0});
    tuning.unexpected_budget = 64 * (size_t)KIB;
    uint64_t accepted = 0;
    while (message_send(sender, 0, INJECT_MAX, OP_COPY))
        accepted++;
    world_settle(PEER_TIMEOUT);
    require(sender->peer->request_count > accepted / 2, "nothing was held back");
    process_close(sender->self);
    simulation_finish();
    require(receiver->self->received == accepted, "closing dropped accepted messages");
}

void run_scenarios(void)
{
    closing_delivers_what_waits_for_credit();
    peer_removed_twice_is_left();
    pipeline_slows_down(KIB);
    pipeline_slows_down(MIB);
    flood_stays_within_budget(1, 8);
    flood_stays_within_budget(200, KIB);
    flood_stays_within_budget(20, 30 * KIB);
    flood_stays_within_budget(4, MIB);
    eager_messages_fill_a_long_link();
    black_hole_is_passed(1300);
    black_hole_is_passed(600);
    dial_back_calls(false, 1);
    dial_back_calls(true, 20);
    rails_add_up(2, 0.5);
    rails_add_up(0.5, 2);
    rails_add_up(10, 10);
    messages_find_the_quickest_rail();
    small_messages_take_one_path();
    cut_costs_a_pause(8);
    cut_costs_a_pause(512 * KIB);
    silence_ends_in_loss();
    for (size_t size = TRANSFER_MAX; size >= 512 * KIB; size /= 4) {
        slow_rail_does_no_harm(size, false);
        slow_rail_does_no_harm(size, true);
    }
}
