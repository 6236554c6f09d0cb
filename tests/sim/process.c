#include "process.h"

#include <stdio.h>

#define SETTLING_TIME (60 * SEC)

struct process *processes[PORTS_MAX];
size_t process_count;

void simulation_start(uint64_t seed)
{
    world_start(seed);
    net_start();
    process_count = 0;
}

static void wake(struct node *node)
{
    struct process *process = CONTAINER_OF(node, struct process, node);
    uint64_t due = world.now + USEC + random_below(process->reaction);
    timer_hasten(&process->timer, max_u64(due, process->stopped_until));
}

static void become(struct process *process)
{
    world.actor = process->name;
    world.heap = &process->heap;
}

void process_enter(struct process *process)
{
    become(process);
    wake(&process->node);
}

static void end(struct process *process, enum process_state state)
{
    trace("ends");
    process->state = state;
    for (size_t i = 0; i < process->peer_count; i++)
        if (process->peers[i] &&
            (process->peers[i]->channel || !list_empty(&process->peers[i]->requests)))
            peer_break_off(process->peers[i]);
    mesh_close(process->mesh);
    process->mesh = NULL;
    node_close(&process->node);
    timer_set(&process->timer, NEVER);
    timer_set(&process->cut_off, NEVER);
    require(process->heap.bytes == 0, "%zu bytes were leaked", process->heap.bytes);
}

static void serve_peers(struct process *process)
{
    struct list turn;
    for (list_take(&turn, &process->busy_peers); !list_empty(&turn);) {
        struct peer *peer = list_first(&turn, struct peer, busy_link);
        list_detach(&peer->busy_link);
        peer_serve(peer);
    }
}

/* The mesh gets only the flushes and ticks that it has asked for. */
static void poll_once(struct process *process)
{
    struct mesh *mesh = process->mesh;
    mesh_flush(mesh);
    node_poll(&process->node, mesh);
    if (world.now >= mesh_deadline(mesh))
        mesh_tick(mesh);
    serve_peers(process);
    if (mesh_is_urgent(mesh)) {
        mesh_flush(mesh);
        serve_peers(process);
    }
}

static uint64_t processor_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

static void run(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, timer);
    if (world.now < process->stopped_until) {
        wake(&process->node);
        return;
    }
    become(process);
    uint64_t start = process->is_timed ? processor_time() : 0;
    poll_once(process);
    if (process->is_timed)
        process->processor_time += processor_time() - start;

    timer_set(timer, mesh_deadline(process->mesh));
    if (process->state == PROCESS_CLOSING && process->channels == 0 &&
        list_empty(&process->busy_peers))
        end(process, PROCESS_CLOSED);
    else if (mesh_is_dirty(process->mesh) || node_has_events(&process->node, process->mesh))
        wake(&process->node);
    world.actor = NULL;
}

static void cut_off(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, cut_off);
    become(process);
    for (size_t i = 0; i < process->peer_count; i++) {
        struct peer *peer = process->peers[i];
        require(!peer || !peer->channel || peer_is_excused(peer) || !peer->other->mesh ||
                    peer_is_out_of_reach(peer) || process->last_delivery + SEC > world.now ||
                    max_u64(peer->other->stopped_until, process->stopped_until) + PEER_TIMEOUT / 2 >
                        world.now,
                "closing waited in vain for %s", peer->other->name);
    }
    end(process, PROCESS_KILLED);
}

struct process *process_start(unsigned host, uint16_t port)
{
    struct process *process = world_alloc(sizeof *process);
    *process = (struct process){.node = {.host = host, .port = port, .wake = wake},
                                .index = process_count,
                                .timer.fire = run,
                                .cut_off.fire = cut_off};
    processes[process_count++] = process;
    snprintf(process->name, sizeof process->name, "p%zu", process->index);
    list_init(&process->busy_peers);
    become(process);

    struct mesh_config config = {.events = &peer_events,
                                 .context = process,
                                 .address = {.version = WIRE_VERSION, .endpoint = process->index},
                                 .peer_timeout = PEER_TIMEOUT};
    random_fill(config.address.token, TOKEN_SIZE);
    snprintf(config.host, sizeof config.host, "host%u", host);
    node_open(&process->node, &config);
    process->address = config.address;
    process->mesh = mesh_open(&config);
    trace("starts on host %u at port %u", host, port);
    return process;
}

void process_power_down(struct process *process)
{
    process_enter(process);
    trace("powers down");
    process->state = PROCESS_CLOSING;
    timer_set(&process->cut_off, world.now + PEER_TIMEOUT);
    for (size_t i = 0; i < process->peer_count; i++)
        if (process->peers[i])
            peer_mark_busy(process->peers[i]);
}

void process_kill(struct process *process)
{
    become(process);
    world.paths_harmed = true;
    end(process, PROCESS_KILLED);
}

static void settle(void)
{
    world_settle(SETTLING_TIME);
    for (size_t i = 0; i < process_count; i++) {
        become(processes[i]);
        for (size_t j = 0; j < processes[i]->peer_count; j++)
            if (processes[i]->peers[j])
                peer_check_at_rest(processes[i]->peers[j]);
    }
}

void simulation_finish(void)
{
    settle();
    for (size_t i = 0; i < process_count; i++) {
        if (processes[i]->state == PROCESS_RUNNING)
            process_power_down(processes[i]);
        if (one_in(2))
            world_run_for(random_scale(USEC, MSEC));
    }
    settle();
    for (size_t i = 0; i < process_count; i++) {
        require(!processes[i]->mesh, "%s has not closed", processes[i]->name);
        own_free(processes[i]->peers);
    }
}
