/* One seed: a random network, and a random run of traffic and faults on it. Each seed allows only
 * some kinds of fault, so that the rest cannot excuse what goes wrong. */
#include "process.h"

enum { SLOTS_MAX = 3, ACTIONS_MAX = 48 };

#define SILENCE_MAX (1500 * MSEC)
#define FAULTS_LAST (2 * SEC) /* with the kernel's back-off, still well inside the time-out */

static struct {
    struct process *slots[SLOTS_MAX]; /* a restart replaces one */
    size_t slot_count;
    bool has_nat; /* in front of slot 0 */
    bool one_host;
    size_t size_max;
} run;

static void start_in_slot(size_t slot)
{
    struct process *process = process_start(run.one_host ? 1 : slot + 1, slot + 1);
    process->reaction = random_scale(USEC, one_in(4) ? 50 * MSEC : 100 * USEC);
    process->node.behind_nat = run.has_nat && slot == 0;
    run.slots[slot] = process;
}

static void build_world(void)
{
    net.rail_count = 1 + random_below(RAILS_MAX);
    for (size_t i = 0; i < net.rail_count; i++)
        net.rails[i] = (struct rail){.rate = (double)random_scale(4, 4000) / 1000,
                                     .delay = random_scale(5 * USEC, one_in(4) ? 40 * MSEC : MSEC)};
    if (net.rail_count > 1 && one_in(6))
        net.rails[random_below(net.rail_count)].silent_until = NEVER;
    net.aliases = one_in(4);
    net.buffer_size = random_scale(2 * KIB, MIB);
    net.short_odds = one_in(2) ? 2 + random_below(8) : 0;
    run.size_max = min_u64(32 * net.buffer_size, one_in(16) ? 2 * MIB : 400 * KIB);
    run.one_host = one_in(6);
    run.has_nat = !run.one_host && one_in(6);
    run.slot_count = one_in(4) ? 3 : 2;
    for (size_t slot = 0; slot < run.slot_count; slot++)
        start_in_slot(slot);
}

/* ---- What a process may do ---- */

/* Nobody can dial a process behind NAT, so it must call first and is never left. */
static bool can_reach(struct peer *peer)
{
    return !peer->other->node.behind_nat || (peer->state == PEER_OPEN && peer->in_use);
}

static void request(struct peer *peer, enum frame_type type, size_t size)
{
    if (peer->self->node.behind_nat)
        peer_between(peer->other, peer->self)->in_use = true;
    if (can_reach(peer))
        traffic_request(peer, type, size);
}

static void send_messages(struct peer *peer)
{
    size_t most = min_u64(run.size_max / 4, one_in(8) ? PAYLOAD_MAX : KIB);
    for (size_t count = random_scale(1, 16); count > 0; count--)
        request(peer, FRAME_MESSAGE, random_scale(1, most) - 1);
}

static void send_both_ways(struct peer *peer)
{
    send_messages(peer);
    if (peer->other->state == PROCESS_RUNNING && world.now >= peer->other->stopped_until)
        send_messages(peer_between(peer->other, peer->self));
}

static void offer(struct peer *peer)
{
    request(peer, FRAME_OFFER, 1 + random_below(run.size_max));
}

static void fill_the_window(struct peer *peer)
{
    for (int i = 0; i < 40 && run.size_max > MIB; i++)
        request(peer, FRAME_MESSAGE, PAYLOAD_MAX);
}

static void remove_peer(struct peer *peer)
{
    if (!peer->other->node.behind_nat)
        peer_remove(peer);
}

static void restart(struct peer *peer)
{
    if (one_in(4))
        process_power_down(peer->self);
}

static void crash(struct peer *peer)
{
    if (one_in(4))
        process_kill(peer->self);
}

static void stop(struct peer *peer)
{
    bool outlasts_timeout = !run.has_nat && one_in(32);
    peer->self->stopped_until =
        world.now + (outlasts_timeout ? PEER_TIMEOUT + 3 * SEC : random_scale(MSEC, SEC));
    trace("stops until %.6f", (double)peer->self->stopped_until / SEC);
}

static void run_out_of_memory(struct peer *peer)
{
    peer->self->heap.fails_in = random_scale(1, 16);
}

/* ---- What the network may do ---- */

static void reset_connection(struct peer *peer)
{
    (void)peer;
    net_reset_after(random_scale(1, run.size_max));
}

static void reset_handshakes(struct peer *peer)
{
    (void)peer;
    net.doom_odds = net.doom_odds ? 0 : 2;
}

static void abort_one_end(struct peer *peer)
{
    (void)peer;
    net_abort_one_end();
}

static void silence_rail(struct peer *peer)
{
    (void)peer;
    size_t rail = random_below(net.rail_count);
    if (net.rails[rail].silent_until == NEVER)
        return;
    net.rails[rail].silent_until = world.now + random_scale(50 * MSEC, SILENCE_MAX);
    trace("rail %zu is silent until %.6f", rail, (double)net.rails[rail].silent_until / SEC);
}

static void stall_connection(struct peer *peer)
{
    (void)peer;
    net_stall(random_scale(100 * USEC, 500 * MSEC));
}

static const struct action {
    void (*act)(struct peer *);
    unsigned odds; /* that a seed allows it */
    bool harms_paths;
} actions[] = {
    {send_messages, 1, false},
    {send_both_ways, 2, false},
    {offer, 2, false},
    {offer, 2, false},
    {fill_the_window, 4, false},
    {traffic_withdraw_one, 3, false},
    {remove_peer, 2, false},
    {remove_peer, 3, false},
    {peer_revive, 2, false},
    {restart, 4, false},
    {crash, 8, false},
    {stop, 3, false},
    {run_out_of_memory, 6, false},
    {stall_connection, 3, false},
    {reset_connection, 3, true},
    {reset_handshakes, 5, true},
    {abort_one_end, 5, true},
    {silence_rail, 4, true},
};

static void act(const struct action *action)
{
    size_t slot = random_below(run.slot_count);
    size_t other = (slot + 1 + random_below(run.slot_count - 1)) % run.slot_count;
    struct process *process = run.slots[slot];
    if (!process->mesh) {
        start_in_slot(slot);
    } else if (process->state == PROCESS_RUNNING && world.now >= process->stopped_until) {
        process_enter(process);
        world.paths_harmed |= action->harms_paths;
        action->act(peer_between(process, run.slots[other]));
    }
    world.actor = NULL;
}

void run_seed(uint64_t seed)
{
    simulation_start(seed);
    build_world();
    const struct action *allowed[COUNT_OF(actions)];
    size_t allowed_count = 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (one_in(actions[i].odds))
            allowed[allowed_count++] = &actions[i];

    uint64_t end = world.now + FAULTS_LAST;
    uint64_t gap_max = random_scale(MSEC, SEC);
    for (size_t left = 2 + random_below(ACTIONS_MAX); left > 0 && world.now < end; left--) {
        act(allowed[random_below(allowed_count)]);
        world_run_for(random_scale(USEC, gap_max));
    }
    net.doom_odds = 0;
    simulation_finish();
}
