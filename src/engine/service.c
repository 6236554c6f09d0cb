/* Named services: the identity of an endpoint that is bound to one, and the end of a look-up. */
#include "engine/endpoint.h"

#include "engine/receive.h"

#include <errno.h>

struct service {
    struct identity identity;
    struct settings settings;
    struct watch watch; /* its poller within the worker's, so that a sleeper has one to wait on */
};

static void service_ready(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events; /* each poll visits every service anyway */
}

static int narrow_settings(struct settings *settings, const struct address *name)
{
    struct ip ips[ADDRESS_IPS_MAX];
    size_t count = address_ips(name, ips);
    if (!settings->tcp) {
        log_error("a named service needs tcp, which FI_WEFT_TRANSPORTS leaves out");
        return -EOPNOTSUPP;
    }
    settings->port_low = settings->port_high = name->port;
    settings->service_ip_count = (unsigned)count;
    memcpy(settings->service_ips, ips, count * sizeof *ips);
    settings->is_service = true;
    return 0;
}

int service_open(struct worker *worker, const struct address *name, uint32_t endpoint,
                 struct identity **opened)
{
    struct service *service = calloc(1, sizeof *service);
    if (!service)
        return -ENOMEM;
    service->settings = worker->settings;
    int status = narrow_settings(&service->settings, name);
    if (status == 0)
        status = identity_open(&service->identity, worker, &service->settings, endpoint);
    if (status == 0) {
        service->watch = (struct watch){service->identity.transport.poller.fd, service_ready};
        if ((status = poller_add(&worker->identity.transport.poller, &service->watch, EPOLLIN)) < 0)
            identity_close(&service->identity);
    }
    if (status < 0)
        free(service);
    else
        *opened = &service->identity;
    return status;
}

void service_close(struct identity *identity)
{
    struct service *service = CONTAINER_OF(identity, struct service, identity);
    identity_shut_down(identity, service->settings.peer_timeout_ns);
    poller_remove(&identity->worker->identity.transport.poller, &service->watch);
    identity_close(identity);
    free(service);
}

void peer_on_resolved(struct channel *channel, const struct address *address)
{
    struct peer *named = peer_of(channel);
    struct peer *peer = peer_find_or_add(named->identity, address);
    if (!peer) {
        peer_lose(named, ENOMEM, error_text(ENOMEM));
        return;
    }
    peer_drop_channel(named, PEER_IDLE);
    if (peer->state == PEER_LOST)
        peer_revive(peer);
    struct remote remote = {peer, address->endpoint};
    list_for_each (link, &named->requests)
        op_at(link)->remote = remote;
    list_splice(&peer->requests, &named->requests);
    peer->request_count += named->request_count;
    named->request_count = 0;
    peer_hold_requests(peer);

    const struct worker *worker = peer->worker;
    for (size_t i = 0; i < worker->endpoint_count; i++) {
        struct endpoint *endpoint = worker->endpoints[i].endpoint;
        if (!endpoint || endpoint->identity != peer->identity)
            continue;
        if (endpoint->hooks.resolved)
            endpoint->hooks.resolved(endpoint->owner, named, address);
        receives_redirect(endpoint, named, remote);
    }
}
