#include "engine/peer.h"

int identity_open(struct identity *identity, struct worker *worker, const struct settings *settings,
                  uint32_t endpoint)
{
    identity->worker = worker;
    int status = transport_open(&identity->transport, settings, endpoint, &peer_events, identity);
    if (status < 0)
        return status;
    list_append(&worker->identities, &identity->link);
    identity->id = address_id(&identity->transport.address);
    stats_add_identity(worker->stats, identity->id);
    transport_observe(&identity->transport, &worker->rails.observer);
    return 0;
}

void identity_close(struct identity *identity)
{
    list_remove(&identity->link);
    identity_free_peers(identity);
    transport_close(&identity->transport);
}
