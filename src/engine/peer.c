#include "engine/peer.h"

#include "base/clock.h"
#include "engine/claim.h"
#include "engine/endpoint.h"
#include "engine/layout.h"

#include <errno.h>
#include <stdlib.h>

static struct peer *find(struct identity *identity, struct public_id id)
{
    return map_get(&identity->peers, id.words[0]);
}

struct peer *peer_find_or_add(struct identity *identity, const struct address *address)
{
    worker_assert_locked(identity->worker);
    struct public_id id = address_id(address);
    struct peer *peer = find(identity, id);
    if (peer)
        return id_equal(peer->id, id) ? peer : NULL;
    peer = calloc(1, sizeof *peer);
    if (!peer || map_put(&identity->peers, id.words[0], peer) < 0) {
        free(peer);
        return NULL;
    }
    peer->id = id;
    peer->last_sender = peer->known_rank = -1;
    peer->address = *address;
    peer->identity = identity;
    peer->worker = identity->worker;
    peer->stats = stats_for_peer(identity->worker->stats, id);
    struct list *lists[] = {&peer->requests,  &peer->replies,  &peer->awaiting, &peer->rendezvous,
                            &peer->busy_link, &peer->unfunded, &peer->due_link};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    list_init(&peer->lock_requests);
    return peer;
}

static void peer_free(struct peer *peer)
{
    list_remove(&peer->busy_link);
    list_remove(&peer->due_link);
    free(peer->message);
    free(peer->more_ips);
    free(peer);
}

bool peer_free_if_unused(struct peer *peer)
{
    if (peer->channel || peer->users > 0 || peer->holds > 0 || peer->request_count > 0)
        return false;
    /* An address may be inserted and not yet used, so a peer that has closed or been lost is
     * kept while the table is small. A closing worker keeps all, to refuse any that connect again.
     */
    if (peer->identity->closing)
        return false;
    if (peer->state >= PEER_GONE && peer->identity->peers.count <= tuning.ended_peers_max)
        return false;
    map_remove(&peer->identity->peers, peer->id.words[0]);
    peer_free(peer);
    return true;
}

void identity_visit_peers(struct identity *identity, void (*visit)(struct peer *, void *),
                          void *context)
{
    worker_assert_locked(identity->worker);
    const struct map *peers = &identity->peers;
    uint64_t first = hash_u64(identity->id.words[0]);
    for (size_t i = 0; i < peers->capacity; i++) {
        struct peer *peer = peers->slots[(first + i) % peers->capacity].value;
        if (peer)
            visit(peer, context);
    }
}

void identity_free_peers(struct identity *identity)
{
    for (size_t i = 0; i < identity->peers.capacity; i++)
        if (identity->peers.slots[i].value)
            peer_free(identity->peers.slots[i].value);
    map_clear(&identity->peers);
}

void peer_set_state(struct peer *peer, enum peer_state state)
{
    peer->state = state;
    peer_hold_requests(peer);
}

static void adopt_channel(struct peer *peer, struct channel *channel)
{
    channel->owner = peer;
    peer->channel = channel;
    peer->identity->channels++;
    credit_open(peer);
    stats_note_channel(peer->stats, channel_transport_name(channel));
    peer_set_state(peer, address_is_named(&peer->address) ? PEER_LOOKING_UP : PEER_OPEN);
}

void peer_drop_channel(struct peer *peer, enum peer_state state)
{
    struct channel *channel = peer->channel;
    if (channel) {
        peer->identity->channels--;
        peer->known_rank = channel_rank(channel) >= 0 ? channel_rank(channel) : peer->known_rank;
        credit_close(peer);
        channel->ops->close(channel);
    }
    peer->channel = NULL;
    peer->sessions++;
    peer->leaves_when_idle = false;
    peer->surveyed_at = 0;
    peer->awaited_bytes = 0;
    peer_merge_requests(peer);
    peer_drop_replies(peer);
    map_clear(&peer->rendezvous_by_id);
    claims_abandon(peer);
    layout_release(peer->layout);
    peer->layout = NULL;
    peer->layouts_sent++;
    peer_set_state(peer, state);
}

bool peer_admit(void *identity, struct channel *channel, const struct address *address)
{
    struct peer *peer = peer_find_or_add(identity, address);
    /* Inserting an address again gives a lost peer another chance. A service's client may never
     * have been inserted, so its connecting again does that instead. */
    if (peer && peer->state == PEER_LOST && peer->users == 0 &&
        peer->identity != &peer->worker->identity)
        peer_revive(peer);
    if (!peer || peer->state != PEER_IDLE)
        return false;
    adopt_channel(peer, channel);
    return true;
}

void peer_connect(struct peer *peer)
{
    struct channel *channel = NULL;
    const char *why = NULL;
    int status = transport_connect(&peer->identity->transport, &peer->address, peer->more_ips,
                                   &channel, &why);
    if (status == 0)
        adopt_channel(peer, channel);
    else if (status != -EEXIST)
        peer_lose(peer, -status, why);
}

void peer_revive(struct peer *peer)
{
    free(peer->message);
    peer->message = NULL;
    peer->error = 0;
    peer_set_state(peer, PEER_IDLE);
}

void peer_schedule(struct peer *peer)
{
    if (!list_empty(&peer->due_link))
        return;
    peer->due = worker_now(peer->worker) + tuning.peer_dial_delay;
    list_append(&peer->worker->due_peers, &peer->due_link);
}

int peer_await(struct peer *peer)
{
    peer->is_used = true;
    if (peer->state == PEER_IDLE)
        peer_schedule(peer);
    return peer->state == PEER_LOST ? peer_report_error(peer) : 0;
}

uint64_t peers_deadline(const struct worker *worker)
{
    return list_empty(&worker->due_peers)
               ? NEVER
               : list_first(&worker->due_peers, struct peer, due_link)->due;
}

void peers_tick(struct worker *worker, uint64_t now)
{
    while (now >= peers_deadline(worker)) {
        struct peer *peer = list_first(&worker->due_peers, struct peer, due_link);
        list_detach(&peer->due_link);
        if (peer->identity->closing)
            continue;
        if (peer->users > 0 && peer->state == PEER_IDLE)
            peer_connect(peer);
        else if (peer->users == 0 && peer->state == PEER_OPEN)
            peer_try_leaving(peer);
    }
}

int remote_open(struct endpoint *endpoint, const struct address *address, struct remote *remote)
{
    struct peer *peer = peer_find_or_add(endpoint->identity, address);
    if (!peer)
        return -ENOMEM;
    peer->users++;
    *remote = (struct remote){peer, address->endpoint};
    return 0;
}

int remote_open_long(struct endpoint *endpoint, const struct long_address *address,
                     struct remote *remote)
{
    int status = remote_open(endpoint, &address->address, remote);
    if (status < 0 || address->more_count == 0 || remote->peer->more_ips)
        return status;
    size_t size = address->more_count * sizeof(struct ip);
    struct ip_list *more = remote->peer->more_ips = malloc(sizeof *more + size);
    if (!more) {
        remote_close(*remote);
        return -ENOMEM;
    }
    more->count = address->more_count;
    memcpy(more->ips, address->more, size);
    return 0;
}

void remote_close(struct remote remote)
{
    worker_assert_locked(remote.peer->worker);
    struct peer *peer = remote.peer;
    if (--peer->users > 0)
        return;
    if (peer->channel)
        peer_schedule(peer);
    else if (peer->state >= PEER_GONE)
        peer_revive(peer); /* a later insertion starts afresh */
    else
        peer_mark_busy(peer);
}

struct address remote_address(struct remote remote)
{
    struct address address = remote.peer->address;
    address.endpoint = remote.endpoint;
    return address;
}

ALWAYS_INLINE int remote_await(struct remote remote)
{
    return likely(remote.peer->channel) ? 0 : peer_await(remote.peer);
}

void remote_count_shared(struct remote reader, size_t bytes)
{
    struct peer_stats *stats = reader.peer->stats;
    if (stats && !stats->transport)
        stats_note_channel(stats, "shm");
    stats_count_sent(stats, bytes);
}

void remote_set_name(struct remote remote, const char *noun, int number)
{
    remote.peer->noun = noun;
    remote.peer->number = number;
}

void worker_expect(struct worker *worker, const struct address *address)
{
    worker_assert_locked(worker);
    transport_expect(&worker->identity.transport, address);
    list_for_each (link, &worker->identities) {
        struct identity *identity = CONTAINER_OF(link, struct identity, link);
        struct peer *peer = identity->peers.count ? find(identity, address_id(address)) : NULL;
        if (peer && peer->state == PEER_LOST)
            peer_revive(peer);
    }
}
