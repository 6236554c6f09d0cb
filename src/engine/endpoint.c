#include "engine/endpoint.h"

#include "engine/payload.h"
#include "engine/receive.h"
#include "engine/unexpected.h"

#include <errno.h>

enum { ENDPOINTS_MAX = UINT16_MAX + 1, MIN_MULTI_RECV = 64 };

static int free_slot(struct worker *worker)
{
    for (size_t i = 0; i < worker->endpoint_count; i++)
        if (!worker->endpoints[i].endpoint)
            return (int)i;
    if (worker->endpoint_count == ENDPOINTS_MAX)
        return -ENOSPC;
    struct endpoint_slot *slots =
        realloc(worker->endpoints, (worker->endpoint_count + 1) * sizeof *slots);
    if (!slots)
        return -ENOMEM;
    slots[worker->endpoint_count] = (struct endpoint_slot){0};
    worker->endpoints = slots;
    return (int)worker->endpoint_count++;
}

int endpoint_open(struct worker *worker, const struct endpoint_config *config,
                  struct endpoint **opened)
{
    worker_assert_locked(worker);
    int index = free_slot(worker);
    if (index < 0)
        return index;
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        return -ENOMEM;
    struct endpoint_slot *slot = &worker->endpoints[index];
    *endpoint = (struct endpoint){.id = (uint32_t)index | (uint32_t)slot->generation++ << 16,
                                  .worker = worker,
                                  .identity = &worker->identity,
                                  .min_multi_recv = MIN_MULTI_RECV,
                                  .hooks = *config->hooks,
                                  .rights = config->rights,
                                  .owner = config->owner};
    int status = config->service
                     ? service_open(worker, config->service, endpoint->id, &endpoint->identity)
                     : 0;
    if (status < 0) {
        free(endpoint);
        return status;
    }
    for (size_t tagged = 0; tagged < 2; tagged++) {
        match_init(&endpoint->posted[tagged], &worker->match_nodes);
        match_init(&endpoint->unexpected[tagged], &worker->match_nodes);
    }
    list_init(&endpoint->claimed);
    *opened = slot->endpoint = endpoint;
    return 0;
}

static void take_back_from(struct peer *peer, void *endpoint)
{
    peer->last_endpoint = NULL;
    payloads_withdraw(peer, endpoint, ENOTCONN);
    peer_return_ops(peer, endpoint);
}

void endpoint_abort(struct endpoint *endpoint)
{
    worker_assert_locked(endpoint->worker);
    identity_visit_peers(endpoint->identity, take_back_from, endpoint);
    for (size_t tagged = 0; tagged < 2; tagged++) {
        struct match_queue *posted = &endpoint->posted[tagged];
        while (!list_empty(&posted->entries))
            receive_withdraw(op_at(posted->entries.next), ESHUTDOWN);
    }
    unexpected_drop_all(endpoint);
}

void endpoint_close(struct endpoint *endpoint)
{
    endpoint_abort(endpoint);
    endpoint->worker->endpoints[endpoint->id & UINT16_MAX].endpoint = NULL;
    if (endpoint->identity != &endpoint->worker->identity)
        service_close(endpoint->identity);
    free(endpoint);
}

void endpoint_fail_receives(struct endpoint *endpoint, struct peer *peer)
{
    for (size_t tagged = 0; tagged < 2; tagged++) {
        list_for_each_safe (link, &endpoint->posted[tagged].entries) {
            struct op *op = op_at(link);
            if (receive_names(op, peer))
                receive_withdraw(op, peer_report_error(peer));
        }
    }
}

struct address endpoint_address(const struct endpoint *endpoint)
{
    struct address address = endpoint->identity->transport.address;
    address.endpoint = endpoint->id;
    return address;
}

void endpoint_long_address(const struct endpoint *endpoint, struct long_address *address)
{
    *address = (struct long_address){.address = endpoint_address(endpoint)};
    transport_extend_address(&endpoint->identity->transport, address);
}

void endpoint_set_min_multi_recv(struct endpoint *endpoint, size_t size)
{
    endpoint->min_multi_recv = size;
}
