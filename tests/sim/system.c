/* Where the engine meets the simulated host: its sockets, its poller and its clock. Shared memory
 * is turned off. All else, down to the transport layer's dispatch, is the product's own code. */
#include "process.h"

#include <stdio.h>

__typeof__(tcp_open) __wrap_tcp_open;
__typeof__(tcp_close) __wrap_tcp_close;
__typeof__(poller_open) __wrap_poller_open;
__typeof__(poller_close) __wrap_poller_close;
__typeof__(poller_run) __wrap_poller_run;

int __wrap_tcp_open(struct tcp *tcp, const struct transport_config *config)
{
    struct process *process = running_process;
    struct mesh_config *mesh = &tcp->config;
    *mesh = (struct mesh_config){.events = config->events,
                                 .context = config->context,
                                 .address = *config->address,
                                 .peer_timeout = config->settings->peer_timeout_ns,
                                 .cipher = world.encrypts ? cipher_choose() : CIPHER_NONE,
                                 .rank = -1};
    random_fill(mesh->address.token, TOKEN_SIZE);
    memcpy(mesh->address.token, &process->index, sizeof process->index); /* for process_at() */
    snprintf(mesh->host, sizeof mesh->host, "host%u", process->node.host);
    node_open(&process->node, mesh);
    if (world.encrypts)
        process->node.network.write_zero_copy = NULL;
    *config->address = mesh->address;
    tcp->monitor.due = NEVER;
    tcp->mesh = process->mesh = mesh_open(mesh);
    return 0;
}

struct process *process_at(const struct address *address)
{
    size_t index;
    memcpy(&index, address->token, sizeof index);
    return processes[index];
}

void __wrap_tcp_close(struct tcp *tcp)
{
    mesh_close(tcp->mesh);
    node_close(&running_process->node);
}

int __wrap_poller_open(struct poller *poller)
{
    poller->fd = INT_MAX; /* only ever passed to the clock */
    return 0;
}

void __wrap_poller_close(struct poller *poller)
{
    (void)poller;
}

bool __wrap_poller_run(struct poller *poller)
{
    (void)poller;
    struct process *process = running_process;
    if (process->call) /* a call that polls in a loop must let time pass */
        process_sleep(process, world.now + USEC, false);
    return node_poll(&process->node, process->mesh);
}

/* As on a real clock, a time taken earlier in a call is already past. */
static uint64_t simulated_now(const struct clock *clock)
{
    (void)clock;
    return ++world.now;
}

static void simulated_sleep(const struct clock *clock, uint64_t deadline, int fd)
{
    (void)clock;
    process_sleep(running_process, deadline, fd >= 0);
}

const struct clock simulated_clock = {simulated_now, simulated_sleep};

/* The compiler calls this in each basic block of the engine: a measure of work that is exact. */
void __sanitizer_cov_trace_pc(void)
{
    world.blocks++;
}
