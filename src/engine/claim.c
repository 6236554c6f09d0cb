#include "engine/claim.h"

#include "engine/endpoint.h"

#include <errno.h>

/* ---- The initiator ---- */

static bool transmit_lock(struct peer *peer, struct op *op)
{
    struct wire_lock *body = channel_reserve(peer->channel, sizeof *body);
    if (!body)
        return false;
    *body = (struct wire_lock){op->request.key, op->request.lock_action};
    channel_commit(peer->channel, (struct frame){.size = sizeof *body, .type = FRAME_LOCK});
    if (op->request.wants_answer)
        list_append(&peer->lock_requests, op_link(op));
    else
        op_complete(op, 0);
    return true;
}

void lock_start(struct op *op, uint64_t key, enum lock_action action)
{
    buffer_set(&op->buffer, NULL, 0);
    op->request = (struct op_request){.transmit = transmit_lock,
                                      .wants_answer = action <= LOCK_TAKE_EXCLUSIVE,
                                      .key = key,
                                      .lock_action = action};
    peer_submit(op->remote.peer, op);
}

bool claim_on_grant(struct peer *peer, uint64_t key, int error)
{
    list_for_each (link, &peer->lock_requests) {
        if (op_at(link)->request.key == key) {
            list_remove(link);
            op_complete(op_at(link), error);
            return true;
        }
    }
    return false;
}

/* ---- The target ---- */

struct claim {
    struct peer *peer;
    struct region *region;
    struct list link; /* among the region's waiting claims, while it waits */
    struct fair_request request;
    bool is_refusing, overtakes;
};

static void send_grant(struct peer *peer, uint64_t key, int error)
{
    struct wire_status status = {key, (uint32_t)error};
    peer_reply(peer, (struct frame){.size = sizeof status, .type = FRAME_GRANT}, &status);
    if (peer->channel)
        channel_urge(peer->channel);
}

static void set_refusing(struct claim *claim, bool is_refusing)
{
    claim->peer->refusing_claims += (size_t)is_refusing - claim->is_refusing;
    claim->is_refusing = is_refusing;
}

static void stop_waiting(struct claim *claim)
{
    if (!list_empty(&claim->link))
        atomic_fetch_sub(&claim->region->guard->proxies, 1);
    list_detach(&claim->link);
}

static void try_claim(struct claim *claim)
{
    struct guard *guard = claim->region->guard;
    bool is_held = fair_lock_try(&guard->lock, &claim->request, claim->overtakes);
    if (!is_held && !atomic_load(&guard->is_broken))
        return;
    stop_waiting(claim);
    int success = claim->is_refusing ? EAGAIN : 0;
    send_grant(claim->peer, claim->region->key, is_held ? success : ECONNRESET);
}

void region_grant_locks(struct region *region)
{
    list_for_each_safe (link, &region->waiting_claims)
        try_claim(CONTAINER_OF(link, struct claim, link));
}

static void add_claim(struct peer *peer, struct region *region, bool is_exclusive)
{
    struct claim *claim = malloc(sizeof *claim);
    if (!claim || map_put(&peer->claims, region->key, claim) < 0) {
        free(claim);
        peer_lose_later(peer, ENOMEM);
        return;
    }
    *claim = (struct claim){.peer = peer, .region = region};
    region->holds++;
    /* Counted before the lock is tried: a releasing process then either sees the count and asks
     * for a recheck, or has released early enough for the try to succeed. */
    atomic_fetch_add(&region->guard->proxies, 1);
    claim->request = fair_lock_request(&region->guard->lock, is_exclusive);
    list_append(&region->waiting_claims, &claim->link);
    try_claim(claim);
    set_refusing(claim, !claim->request.is_held);
}

static void free_claim(struct claim *claim)
{
    stop_waiting(claim);
    set_refusing(claim, false);
    claim->region->holds--;
    free(claim);
}

void claim_forget(struct peer *peer, const struct region *region)
{
    struct claim *claim = map_get(&peer->claims, region->key);
    if (!claim)
        return;
    if (!list_empty(&claim->link))
        send_grant(peer, region->key, ENOKEY);
    map_remove(&peer->claims, region->key);
    free_claim(claim);
}

/* A release may come after its region has gone. */
static bool release(struct peer *peer, struct claim *claim)
{
    if (!claim || !list_empty(&claim->link))
        return !claim;
    struct region *region = claim->region;
    if (claim->request.is_held)
        fair_lock_release(&region->guard->lock, claim->request);
    claim_forget(peer, region);
    region_grant_locks(region);
    return true;
}

bool claim_on_lock(struct peer *peer, struct wire_lock request)
{
    struct claim *claim = map_get(&peer->claims, request.key);
    struct region *region = map_get(&peer->worker->regions, request.key);
    bool has_lock = region && region->guard;
    switch (request.action) {
    case LOCK_TAKE_SHARED:
    case LOCK_TAKE_EXCLUSIVE:
        if (!has_lock)
            send_grant(peer, request.key, ENOKEY);
        else if (region->holds >= FAIR_LOCK_USERS_MAX / 2) /* the rest is for its own host */
            peer_lose_later(peer, EUSERS);
        else if (!claim)
            add_claim(peer, region, request.action == LOCK_TAKE_EXCLUSIVE);
        return !claim;
    case LOCK_RESUME:
        if (claim && claim->request.is_held)
            set_refusing(claim, false);
        return true;
    case LOCK_OVERTAKE:
        if (claim && !list_empty(&claim->link)) {
            claim->overtakes = true;
            try_claim(claim);
        }
        return true;
    case LOCK_RELEASE:
        return release(peer, claim);
    case LOCK_RECHECK:
        if (has_lock)
            region_grant_locks(region);
        return true;
    default:
        return false;
    }
}

bool claim_refuses(const struct peer *peer, uint64_t key)
{
    const struct claim *claim = map_get(&peer->claims, key);
    return claim && claim->is_refusing;
}

void claims_abandon(struct peer *peer)
{
    for (size_t i = 0; i < peer->claims.capacity; i++) {
        struct claim *claim = peer->claims.slots[i].value;
        if (!claim)
            continue;
        struct region *region = claim->region;
        free_claim(claim);
        atomic_store(&region->guard->is_broken, true);
        region_grant_locks(region);
    }
    map_clear(&peer->claims);
}
