#include "process.h"

#include "base/tuning.h"
#include "fiber.h"

#include <stdio.h>

#define SETTLING_TIME (60 * SEC)

struct process *processes[PORTS_MAX];
size_t process_count;
struct process *running_process;

void simulation_start(uint64_t seed)
{
    static struct tuning defaults;
    if (defaults.unexpected_budget == 0)
        defaults = tuning;
    tuning = defaults;
    tuning.unaided_send_wait = 1; /* no peer can answer while a process spins */
    world_start(seed);
    net_start();
    messages_start();
    accesses_start();
    process_count = 0;
}

/* ---- Scheduling ---- */

static void wake(struct node *node)
{
    struct process *process = CONTAINER_OF(node, struct process, node);
    uint64_t due = world.now + USEC + random_below(process->reaction);
    if (process->watches_sockets)
        timer_hasten(&process->timer, due);
}

static void become(struct process *process)
{
    if (running_process)
        running_process->blocks += world.blocks;
    world.blocks = 0;
    running_process = process;
    world.actor = process ? process->name : NULL;
    world.heap = process ? &process->heap : NULL;
}

static void resume(struct process *process)
{
    become(process);
    fiber_resume(process->fiber);
    become(NULL);
}

static void on_timer(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, timer);
    if (world.now < process->stopped_until)
        timer_set(timer, process->stopped_until);
    else
        resume(process);
}

void process_sleep(struct process *process, uint64_t deadline, bool watches_sockets)
{
    process->watches_sockets = watches_sockets;
    timer_set(&process->timer, deadline);
    if (node_has_events(&process->node, process->mesh))
        wake(&process->node);
    fiber_yield();
}

bool process_is_free(const struct process *process)
{
    return process->is_idle && world.now >= process->stopped_until;
}

void process_enter(struct process *process)
{
    become(process);
    wake(&process->node);
}

void process_call(struct process *process, void (*call)(void *), void *argument)
{
    require(process->is_idle, "%s cannot take a call", process->name);
    process->call = call;
    process->argument = argument;
    resume(process);
}

/* ---- Life ---- */

static void open_endpoint(struct process *process)
{
    static const struct endpoint_hooks hooks;
    struct endpoint_config config = {.hooks = &hooks, .rights = ACCESS_READ | ACCESS_WRITE};
    unsigned fails_in = process->heap.fails_in;
    process->heap.fails_in = 0;
    require(endpoint_open(process->worker, &config, &process->endpoint) == 0, "no endpoint");
    process->heap.fails_in = fails_in;
    process->address = endpoint_address(process->endpoint);
}

static void close_endpoint(struct process *process)
{
    struct endpoint *endpoint = process->endpoint;
    process->endpoint = NULL;
    world.may_fail = true;
    regions_revoke_all(process);
    if (one_in(2))
        endpoint_finish_sends(endpoint);
    endpoint_close(endpoint);
    require(list_empty(&process->buffers), "a closed endpoint has kept a buffer");
}

/* Each session brings some credit of its own, and takes at least one dial. */
static void check_budget(const struct process *process)
{
    size_t stored = process->worker->budget.stored;
    require(process->has_waited || world.may_fail ||
                stored <= tuning.unexpected_budget + (size_t)net.dials * CREDIT_MIN,
            "unexpected messages take %zu bytes", stored);
}

/* It polls only when the engine has asked for that, so a lost wake-up shows as a hang. */
static void live(void *argument)
{
    struct process *process = argument;
    while (process->state == PROCESS_RUNNING) {
        uint64_t deadline = 0;
        if (!worker_poll_all(process->worker))
            deadline = worker_prepare_sleep(process->worker);
        check_budget(process);
        do {
            if (deadline == 0)
                deadline = world.now + USEC + random_below(process->reaction);
            process->call = NULL;
            process->is_idle = true;
            process_sleep(process, deadline, true);
            process->is_idle = false;
            if (process->call)
                process->call(process->argument);
            deadline = 0;
        } while (process->call && process->state == PROCESS_RUNNING);
    }
}

struct process *process_start(unsigned host, uint16_t port)
{
    static const struct settings settings = {.tcp = true, .peer_timeout_ns = PEER_TIMEOUT};
    struct process *process = world_alloc(sizeof *process);
    *process = (struct process){.node = {.host = host, .port = port, .wake = wake},
                                .fiber = fiber_new(process_count, live, process),
                                .index = process_count,
                                .timer.fire = on_timer};
    processes[process_count++] = process;
    snprintf(process->name, sizeof process->name, "p%zu", process->index);
    list_init(&process->heap.blocks);
    list_init(&process->buffers);
    list_init(&process->regions);

    become(process);
    trace("starts on host %u at port %u", host, port);
    int status = worker_open_with_clock(&settings, &simulated_clock, &process->worker);
    require(status == 0, "a worker cannot open");
    worker_lock(process->worker);
    open_endpoint(process);
    resume(process);
    return process;
}

void process_set_waiting(struct process *process, bool is_waiting)
{
    process_enter(process);
    trace("%s", is_waiting ? "waits" : "computes");
    process->worker->helper.has_sleeper = is_waiting;
    process->has_waited |= is_waiting;
}

static void replace_endpoint(void *argument)
{
    struct process *process = argument;
    trace("replaces its endpoint");
    close_endpoint(process);
    open_endpoint(process);
}

void process_replace_endpoint(struct process *process)
{
    process_call(process, replace_endpoint, process);
}

static void end(struct process *process, enum process_state state)
{
    trace("ends");
    process->state = state;
    process->is_idle = process->watches_sockets = false;
    process->worker = NULL;
    process->endpoint = NULL;
    timer_set(&process->timer, NEVER);
}

static void close_worker(void *argument)
{
    struct process *process = argument;
    trace("closes");
    process->state = PROCESS_CLOSING;
    close_endpoint(process);
    worker_unlock(process->worker);
    worker_close(process->worker);
    end(process, PROCESS_CLOSED);
    require(process->heap.bytes == 0, "%zu bytes were leaked", process->heap.bytes);
}

void process_close(struct process *process)
{
    process_call(process, close_worker, process);
}

/* The engine runs no further, and the kernel closes its sockets. */
void process_kill(struct process *process)
{
    become(process);
    world.paths_harmed = world.may_fail = true;
    list_remove(&process->worker->link);
    shm_close_transport(&process->worker->identity.transport.shm);
    end(process, PROCESS_KILLED);
    node_kill(&process->node);
    user_buffers_abandon(process);
    heap_clear(&process->heap);
}

/* ---- The end of a simulation ---- */

static void check_all_at_rest(void)
{
    for (size_t i = 0; i < process_count; i++) {
        become(processes[i]);
        for (size_t j = 0; processes[i]->worker && j < processes[i]->contact_count; j++)
            if (processes[i]->contacts[j])
                contact_check_at_rest(processes[i]->contacts[j]);
    }
}

void simulation_finish(void)
{
    /* Accesses need no receiver, and must have overtaken the messages that are held back. */
    world_settle(SETTLING_TIME);
    accesses_check_complete();

    /* One tag at a time, so that a receiver may need messages from beyond its budget. */
    for (unsigned tag = 0; tag < TAGS; tag++) {
        for (size_t i = 0; tag == 0 && i < process_count; i++)
            if (processes[i]->worker)
                process_set_waiting(processes[i], true);
        messages_receive_sent(NULL, tag);
        world_settle(SETTLING_TIME);
        messages_check_delivered(tag);
    }
    check_all_at_rest();

    for (size_t i = 0; i < process_count; i++) {
        while (processes[i]->state == PROCESS_RUNNING && !process_is_free(processes[i]))
            world_run_for(MSEC);
        if (processes[i]->state == PROCESS_RUNNING)
            process_close(processes[i]);
        if (one_in(2))
            world_run_for(random_scale(USEC, MSEC));
    }
    world_settle(SETTLING_TIME);
    become(NULL);
    for (size_t i = 0; i < process_count; i++) {
        require(!processes[i]->worker, "%s has not closed", processes[i]->name);
        own_free(processes[i]->contacts);
    }
    user_buffers_finish();
}
