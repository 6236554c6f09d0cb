/* Leaving one peer by agreement, and all of them as a worker, a service or an endpoint closes. */
#include "engine/peer.h"

#include "base/clock.h"
#include "engine/endpoint.h"
#include "engine/payload.h"
#include "engine/unexpected.h"

#include <errno.h>
#include <stdio.h>

static bool has_nothing_to_send(const struct peer *peer)
{
    return peer->request_count == 0 && list_empty(&peer->replies) && peer->confirmations_owed == 0;
}

static bool is_idle(const struct peer *peer)
{
    return has_nothing_to_send(peer) && list_empty(&peer->awaiting) &&
           list_empty(&peer->rendezvous) && list_empty(&peer->lock_requests) &&
           peer->assembly.at == peer->assembly.size;
}

static bool send_bare(struct peer *peer, enum frame_type type, uint8_t flags)
{
    if (!channel_reserve(peer->channel, 0))
        return false;
    channel_commit(peer->channel, (struct frame){.type = (uint8_t)type, .flags = flags});
    channel_urge(peer->channel);
    return true;
}

static void finish(struct peer *peer)
{
    peer_set_state(peer, PEER_DRAINING);
    peer->channel->ops->finish(peer->channel);
}

void peer_try_leaving(struct peer *peer)
{
    if (!is_idle(peer))
        peer->leaves_when_idle = true; /* that may take for ever, so no timer runs meanwhile */
    else if (send_bare(peer, FRAME_BYE, 0))
        peer_set_state(peer, PEER_DISCONNECTING);
    else
        peer_schedule(peer);
}

/* A side that still uses the session refuses to end it, since it may be unable to dial again. */
void peer_on_bye(struct peer *peer)
{
    if (peer->state == PEER_DISCONNECTING ||
        (peer->users == 0 && is_idle(peer) && send_bare(peer, FRAME_BYE, 0))) {
        finish(peer);
        return;
    }
    peer_reply(peer, (struct frame){.type = FRAME_STAY}, NULL);
    channel_urge(peer->channel);
    if (peer->users == 0)
        peer_schedule(peer);
}

void peer_on_stay(struct peer *peer)
{
    if (peer->state == PEER_DISCONNECTING)
        peer_set_state(peer, PEER_OPEN);
}

bool peer_say_goodbye(struct peer *peer)
{
    if (peer->state == PEER_LOOKING_UP && peer->request_count == 0) {
        peer_on_parted(peer);
        return true;
    }
    if (!has_nothing_to_send(peer) ||
        !send_bare(peer, FRAME_GONE, peer->worker->is_abrupt ? FLAG_ABRUPT : 0))
        return false;
    finish(peer);
    return true;
}

/* One that has only just been called may be about to answer, and would see a loss. */
static bool ignores_survey(const struct peer *peer)
{
    return peer->channel && !channel_was_answered(peer->channel) &&
           !channel_outlives_sender(peer->channel) && peer_is_only_surveyed(peer) &&
           worker_now(peer->worker) - peer->surveyed_at > tuning.survey_retry_delay;
}

static void start_leaving(struct peer *peer, void *unused)
{
    (void)unused;
    if (ignores_survey(peer))
        peer_drop_channel(peer, PEER_IDLE);
    peer_mark_busy(peer);
}

static void cut_off(struct peer *peer, void *patience)
{
    if (!peer->channel)
        return;
    char why[128];
    snprintf(why, sizeof why, "closing waited %g s for it to take %zu queued sends and %zu bytes",
             (double)*(uint64_t *)patience / SEC, peer->request_count,
             channel_in_flight(peer->channel));
    peer_lose(peer, ETIMEDOUT, why);
}

static bool has_queued_requests(const struct identity *identity)
{
    list_for_each (link, &identity->worker->busy_peers) {
        const struct peer *peer = CONTAINER_OF(link, struct peer, busy_link);
        if (peer->identity == identity && peer->request_count > 0)
            return true;
    }
    return false;
}

/* How long closing still waits. Time for which this process was stopped, as when a scheduler
 * suspends the job, does not count against its peers. Short sleeps tell that time from waiting. */
struct countdown {
    uint64_t left, counted_at;
};

#define SLEEP_MAX (100 * MSEC)

static bool has_time_left(struct worker *worker, struct countdown *countdown)
{
    uint64_t now = worker_now(worker);
    countdown->left -=
        min_u64(min_u64(now - countdown->counted_at, 2 * SLEEP_MAX), countdown->left);
    countdown->counted_at = now;
    return countdown->left > 0;
}

static void sleep_until_work(struct worker *worker, uint64_t wake, struct countdown countdown)
{
    uint64_t latest = countdown.counted_at + min_u64(countdown.left, SLEEP_MAX);
    worker->clock->sleep(worker->clock, min_u64(wake, latest),
                         worker->identity.transport.poller.fd);
}

void identity_shut_down(struct identity *identity, uint64_t patience)
{
    struct worker *worker = identity->worker;
    struct countdown countdown = {patience, worker_now(worker)};
    identity->closing = true;
    identity_visit_peers(identity, start_leaving, NULL);
    do {
        uint64_t wake = worker_poll_all(worker) ? 0 : worker_prepare_sleep(worker);
        if (wake != 0 && identity->channels > 0)
            sleep_until_work(worker, wake, countdown);
    } while ((identity->channels > 0 || has_queued_requests(identity)) &&
             has_time_left(worker, &countdown));
    identity_visit_peers(identity, cut_off, &patience);
}

/* ---- An endpoint's last sends ---- */

struct tally {
    const struct endpoint *endpoint;
    size_t sends;
};

static void tally_sends(struct peer *peer, void *context)
{
    struct tally *tally = context;
    list_for_each (link, &peer->requests)
        tally->sends += op_at(link)->endpoint == tally->endpoint;
    list_for_each (link, &peer->unfunded)
        tally->sends += op_at(link)->endpoint == tally->endpoint;
    list_for_each (link, &peer->rendezvous) {
        const struct rendezvous *rndv = CONTAINER_OF(link, struct rendezvous, link);
        tally->sends += !rndv->is_sink && rndv->op->endpoint == tally->endpoint;
    }
}

static size_t count_sends(const struct endpoint *endpoint)
{
    struct tally tally = {endpoint, 0};
    identity_visit_peers(endpoint->identity, tally_sends, &tally);
    return tally.sends;
}

/* Counting visits every peer, so a millisecond of polls shares one count. */
static size_t work_and_count_sends(const struct endpoint *endpoint)
{
    struct worker *worker = endpoint->worker;
    uint64_t pause = worker_now(worker) + MSEC;
    while (worker_poll_all(worker) && worker_now(worker) < pause)
        continue;
    return count_sends(endpoint);
}

/* Two endpoints that close with rendezvous sends to each other would wait for each other, so each
 * declines those that it has no receive for. */
void endpoint_finish_sends(struct endpoint *endpoint)
{
    worker_assert_locked(endpoint->worker);
    struct worker *worker = endpoint->worker;
    uint64_t patience = worker->settings.peer_timeout_ns;
    struct countdown countdown = {patience, worker_now(worker)};
    endpoint->is_closing = worker->is_finishing_sends = true;
    unexpected_decline_rendezvous(endpoint);
    size_t left = count_sends(endpoint);
    while (left > 0 && has_time_left(worker, &countdown)) {
        size_t before = left;
        left = work_and_count_sends(endpoint);
        if (left < before)
            countdown = (struct countdown){patience, worker_now(worker)};
        else
            sleep_until_work(worker, worker_prepare_sleep(worker), countdown);
    }
    worker->is_finishing_sends = false;
    if (left > 0)
        log_error("closing drops %zu sends that nobody has received in %g s (FI_WEFT_PEER_TIMEOUT)",
                  left, (double)patience / SEC);
}
