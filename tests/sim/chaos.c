/* One seed: a random network, and a random run of traffic and faults on it. Each seed allows only
 * some kinds of fault, so that the rest cannot excuse what goes wrong. */
#include "process.h"

#include "base/tuning.h"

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
    if (one_in(2))
        tuning.unexpected_budget = random_scale(64 * KIB, MIB);
    if (one_in(4))
        tuning.credit_window_max = random_scale(CREDIT_MIN, MIB);
    world.encrypts = one_in(4);
    tuning.aes = one_in(2);
    run.one_host = one_in(6);
    run.has_nat = !run.one_host && one_in(6);
    run.slot_count = one_in(4) ? 3 : 2;
    for (size_t slot = 0; slot < run.slot_count; slot++)
        start_in_slot(slot);
}

/* ---- What a process may do ---- */

/* Nobody can dial a process behind NAT, so it must call first and is never left. */
static bool can_reach(struct contact *contact)
{
    struct remote remote;
    struct process *other = contact->other;
    if (contact->self->node.behind_nat && other->endpoint)
        contact_use(contact_between(other, contact->self), &remote);
    const struct peer *peer = contact->peer;
    return !other->node.behind_nat || (peer && peer->state == PEER_OPEN);
}

static void send_one(struct contact *contact, unsigned tag, size_t size)
{
    static const uint32_t kinds[] = {0, 0, OP_COPY, OP_COPY, OP_TRANSMIT, OP_DELIVER, OP_MATCH};
    uint32_t flags = kinds[random_below(COUNT_OF(kinds))];
    if (can_reach(contact))
        message_send(contact, tag, size, size > INJECT_MAX ? flags & ~(uint32_t)OP_COPY : flags);
}

static void send_messages(struct contact *contact)
{
    size_t most = min_u64(run.size_max / 4, one_in(8) ? PAYLOAD_MAX : KIB);
    for (size_t count = random_scale(1, 16); count > 0; count--)
        send_one(contact, random_below(TAGS), random_scale(1, most) - 1);
}

static void send_both_ways(struct contact *contact)
{
    send_messages(contact);
    if (process_is_free(contact->other))
        send_messages(contact_between(contact->other, contact->self));
}

static void send_large(struct contact *contact)
{
    send_one(contact, random_below(TAGS), 1 + random_below(run.size_max));
}

/* Its receive is posted first, and is sometimes too short. */
static void send_expected(struct contact *contact)
{
    unsigned tag = random_below(TAGS);
    size_t size = 1 + random_below(run.size_max);
    if (process_is_free(contact->other)) {
        messages_receive_sent(contact->other, tag);
        message_receive(contact_between(contact->other, contact->self), tag,
                        one_in(8) ? random_below(size) : size);
    }
    send_one(contact, tag, size);
}

static void flood(struct contact *contact)
{
    unsigned tag = random_below(TAGS);
    size_t size = run.size_max > MIB ? PAYLOAD_MAX : random_scale(KIB, 2 * INJECT_MAX);
    for (int i = 0; i < 40; i++)
        send_one(contact, tag, size);
}

static void receive(struct contact *contact)
{
    messages_receive_sent(contact->self, random_below(TAGS));
}

static void wait_or_compute(struct contact *contact)
{
    process_set_waiting(contact->self, one_in(2));
}

static void access_memory(struct contact *contact)
{
    for (size_t count = random_scale(1, 4); count > 0 && can_reach(contact); count--)
        access_start(contact, random_below(3),
                     one_in(2) ? random_scale(1, run.size_max) : 1 + random_below(run.size_max));
}

static void revoke_region(struct contact *contact)
{
    process_call(contact->self, regions_revoke_one, contact->self);
}

static void replace_endpoint(struct contact *contact)
{
    process_replace_endpoint(contact->self);
}

static void remove_peer(struct contact *contact)
{
    if (!contact->other->node.behind_nat)
        contact_remove(contact);
}

static void insert_again(struct contact *contact)
{
    worker_expect(contact->self->worker, &contact->other->address);
}

static void restart(struct contact *contact)
{
    if (one_in(4))
        process_close(contact->self);
}

static void crash(struct contact *contact)
{
    if (one_in(4))
        process_kill(contact->self);
}

static void stop(struct contact *contact)
{
    bool outlasts_timeout = !run.has_nat && one_in(32);
    contact->self->stopped_until =
        world.now + (outlasts_timeout ? PEER_TIMEOUT + 3 * SEC : random_scale(MSEC, SEC));
    trace("stops until %.6f", (double)contact->self->stopped_until / SEC);
}

static void run_out_of_memory(struct contact *contact)
{
    contact->self->heap.fails_in = random_scale(1, 16);
}

static void run_short_of_descriptors(struct contact *contact)
{
    while (mesh_close_idle(contact->self->mesh))
        trace("suspends a session");
}

/* ---- What the network may do ---- */

static void reset_connection(struct contact *contact)
{
    (void)contact;
    net_reset_after(random_scale(1, run.size_max));
}

static void tamper(struct contact *contact)
{
    (void)contact;
    world.paths_harmed |= world.encrypts;
    if (world.encrypts)
        net_tamper();
}

static void reset_handshakes(struct contact *contact)
{
    (void)contact;
    net.doom_odds = net.doom_odds ? 0 : 2;
}

static void abort_one_end(struct contact *contact)
{
    (void)contact;
    net_abort_one_end();
}

static void silence_rail(struct contact *contact)
{
    (void)contact;
    size_t rail = random_below(net.rail_count);
    if (net.rails[rail].silent_until == NEVER)
        return;
    net.rails[rail].silent_until = world.now + random_scale(50 * MSEC, SILENCE_MAX);
    trace("rail %zu is silent until %.6f", rail, (double)net.rails[rail].silent_until / SEC);
}

static void stall_connection(struct contact *contact)
{
    (void)contact;
    net_stall(random_scale(100 * USEC, 500 * MSEC));
}

static struct rail *random_rail(void)
{
    return &net.rails[random_below(net.rail_count)];
}

static void change_delay(struct contact *contact)
{
    (void)contact;
    random_rail()->delay = random_scale(5 * USEC, 40 * MSEC);
}

static void lose_packets(struct contact *contact)
{
    (void)contact;
    random_rail()->loss_odds = random_scale(4, 256);
}

/* On every rail, as while a firewall reloads its rules. */
static void reject(struct contact *contact)
{
    (void)contact;
    uint64_t until = world.now + random_scale(10 * MSEC, SILENCE_MAX);
    bool by_reset = one_in(2);
    for (size_t i = 0; i < net.rail_count; i++) {
        net.rails[i].rejects_until = until;
        net.rails[i].rejects_by_reset = by_reset;
    }
    trace("a firewall rejects until %.6f", (double)until / SEC);
}

static void drop_large_packets(struct contact *contact)
{
    (void)contact;
    struct rail *rail = random_rail();
    rail->mtu = one_in(2) ? 1300 : 600;
    rail->black_hole_until = world.now + random_scale(50 * MSEC, SILENCE_MAX);
    trace("a rail drops segments above %zu bytes until %.6f", rail->mtu,
          (double)rail->black_hole_until / SEC);
}

static const struct action {
    void (*act)(struct contact *);
    unsigned odds; /* that a seed allows it */
    bool harms_paths;
} actions[] = {
    {send_messages, 1, false},
    {send_both_ways, 2, false},
    {send_large, 2, false},
    {send_expected, 2, false},
    {flood, 3, false},
    {receive, 2, false},
    {wait_or_compute, 3, false},
    {access_memory, 2, false},
    {revoke_region, 3, false},
    {replace_endpoint, 4, false},
    {remove_peer, 2, false},
    {remove_peer, 3, false},
    {insert_again, 2, false},
    {restart, 4, false},
    {crash, 8, false},
    {stop, 3, false},
    {run_out_of_memory, 6, false},
    {stall_connection, 3, false},
    {change_delay, 4, false},
    {run_short_of_descriptors, 2, true},
    {reset_connection, 3, true},
    {tamper, 1, false},
    {reset_handshakes, 5, true},
    {abort_one_end, 5, true},
    {silence_rail, 4, true},
    {lose_packets, 4, true},
    {reject, 5, true},
    {drop_large_packets, 5, true},
};

static void act(const struct action *action)
{
    size_t slot = random_below(run.slot_count);
    size_t other = (slot + 1 + random_below(run.slot_count - 1)) % run.slot_count;
    struct process *process = run.slots[slot];
    if (!process->worker) {
        start_in_slot(slot);
    } else if (process_is_free(process)) {
        process_enter(process);
        world.paths_harmed |= action->harms_paths;
        action->act(contact_between(process, run.slots[other]));
    }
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
    for (size_t i = 0; i < net.rail_count; i++)
        net.rails[i].loss_odds = 0;
    simulation_finish();
}
