/* What happens when a peer dies, becomes unreachable or closes. */
#include "engine/peer.h"

#include "base/clock.h"
#include "engine/endpoint.h"
#include "engine/payload.h"
#include "engine/receive.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_SIZE = 256 };

static bool shows_peer_has_ended(int error)
{
    return error == ECONNRESET || error == ECONNREFUSED || error == ENOTCONN;
}

/* When a rank exits, crashes or is interrupted, the launcher ends the job with that rank's status
 * and says why. A survivor that failed first would replace that status and that message with
 * its own. So it sleeps for a moment, with the lock. A launcher that lets it live is not awaited
 * again. */
COLD void worker_await_launcher(struct worker *worker, int error)
{
    if (!worker->is_launched || !shows_peer_has_ended(error) || worker->has_awaited_launcher ||
        worker->exiting || worker->is_finishing_sends)
        return;
    worker->has_awaited_launcher = true;
    atomic_store(&worker->awaits_launcher, true);
    worker_sleep_until(worker, worker_now(worker) + min_u64(tuning.launcher_timeout,
                                                            worker->settings.peer_timeout_ns));
    atomic_store(&worker->awaits_launcher, false);
}

static void fail_all(struct list *ops, int error)
{
    while (!list_empty(ops)) {
        struct op *op = op_at(ops->next);
        list_remove(op_link(op));
        op_complete(op, error);
    }
}

bool peer_has_pending(const struct peer *peer)
{
    return peer->request_count > 0 || !list_empty(&peer->awaiting) ||
           !list_empty(&peer->rendezvous) || !list_empty(&peer->lock_requests) || peer->assembly.op;
}

void peer_fail_requests(struct peer *peer, int error)
{
    peer_merge_requests(peer);
    fail_all(&peer->requests, error);
    peer->request_count = 0;
}

static void fail_pending(struct peer *peer, int error)
{
    payloads_fail(peer, error);
    fail_all(&peer->awaiting, error);
    fail_all(&peer->lock_requests, error);
    peer_fail_requests(peer, error);
}

static void keep_message(struct peer *peer, const char *lead, const char *why)
{
    char name[NAME_SIZE], title[NAME_SIZE] = "";
    int number = peer->noun ? peer->number : peer->channel ? channel_rank(peer->channel) : -1;
    if (number >= 0)
        snprintf(title, sizeof title, "%s %d, ", peer->noun ? peer->noun : "rank", number);
    channel_describe(peer->channel, &peer->address, name, sizeof name);
    free(peer->message);
    if (asprintf(&peer->message, "%s %s%s: %s", lead, title, name, why) < 0)
        peer->message = NULL;
}

int peer_report_error(struct peer *peer)
{
    struct worker *worker = peer->worker;
    /* Ranks that exit together, as on Ctrl-C, have nothing to report of each other. */
    bool is_expected = worker->is_launched && worker->exiting && shows_peer_has_ended(peer->error);
    worker_await_launcher(worker, peer->error);
    if (peer->message)
        log_line(is_expected ? LEVEL_INFO : LEVEL_ERROR, "%s", peer->message);
    free(peer->message);
    peer->message = NULL;
    return peer->error;
}

/* With `drops_sends`, sends that have been reported complete will never arrive. Unless it
 * `reports_now`, the cause is logged when an operation first fails for it. */
static void lose(struct peer *peer, int error, bool drops_sends, bool reports_now)
{
    struct worker *worker = peer->worker;
    peer->error = error;
    if (reports_now) {
        stats_note_loss(worker->stats, peer->message);
        peer_report_error(peer);
    }
    for (size_t i = 0; i < worker->endpoint_count; i++) {
        struct endpoint *endpoint = worker->endpoints[i].endpoint;
        if (endpoint)
            endpoint->saw_error = false;
        if (endpoint && endpoint->hooks.lost_peer)
            endpoint->hooks.lost_peer(endpoint->owner, peer, error);
    }
    fail_pending(peer, error);
    peer_drop_channel(peer, PEER_LOST);

    for (size_t i = 0; i < worker->endpoint_count; i++) {
        struct endpoint *endpoint = worker->endpoints[i].endpoint;
        if (!endpoint || endpoint->identity != peer->identity)
            continue;
        endpoint_fail_receives(endpoint, peer);
        if (drops_sends && endpoint->id == peer->last_sender && !endpoint->saw_error &&
            endpoint->hooks.lost_sends)
            endpoint->hooks.lost_sends(endpoint->owner, error);
    }
    if (address_is_named(&peer->address))
        peer_revive(peer); /* the service may have started by the next send */
}

static bool is_named_by_receive(const struct peer *peer)
{
    for (size_t i = 0; i < 2 * peer->worker->endpoint_count; i++) {
        const struct endpoint *endpoint = peer->worker->endpoints[i / 2].endpoint;
        if (!endpoint)
            continue;
        list_for_each (link, &endpoint->posted[i % 2].entries)
            if (receive_names(op_at(link), peer))
                return true;
    }
    return false;
}

/* Ranks that share memory rely on a session to show a death, whoever opened it. */
bool peer_is_only_surveyed(const struct peer *peer)
{
    return peer->surveyed_at && !peer->is_used && !peer_has_pending(peer) &&
           !(peer->channel && channel_pid(peer->channel) && channel_was_answered(peer->channel)) &&
           !is_named_by_receive(peer);
}

void peer_lose(struct peer *peer, int error, const char *why)
{
    if (peer_is_only_surveyed(peer)) {
        peer->has_refused_survey = shows_peer_has_ended(error);
        peer->error = 0;
        peer_drop_channel(peer, PEER_IDLE);
        return;
    }
    /* A peer that has died may have received what it never acknowledged, so that is no lost send.
     */
    bool has_died = peer->channel && (error == ECONNRESET || error == ECONNREFUSED) &&
                    channel_was_answered(peer->channel);
    bool has_unsent =
        peer->request_count > 0 || (peer->channel && channel_in_flight(peer->channel));
    /* Such a channel counts a frame as delivered even if the peer then refuses the connection. */
    bool may_be_unread = peer->channel && channel_outlives_sender(peer->channel);
    keep_message(peer, "lost", why);
    lose(peer, error, !has_died && (has_unsent || may_be_unread),
         !peer->identity->closing || has_unsent);
}

void peer_lose_later(struct peer *peer, int error)
{
    if (!peer->error)
        peer->error = error;
    peer->ready = NULL;
    peer->last_endpoint = NULL;
    peer_mark_busy(peer);
}

void peer_on_gone(struct peer *peer, bool abrupt)
{
    if (abrupt) {
        keep_message(peer, "lost", "it has exited without closing weft");
        lose(peer, ECONNRESET, false, peer_has_pending(peer) && !peer->identity->closing);
        return;
    }
    /* Receives stay posted: jobs often end with some, and failing them would report an error. */
    keep_message(peer, "cannot send to", "it has closed");
    peer->error = ECONNRESET;
    fail_pending(peer, ECONNRESET);
    peer_drop_channel(peer, PEER_GONE);
}

/* After a BYE nothing is pending but requests for the next session. A closing worker may still have
 * answers outstanding that nobody waits for. */
void peer_on_parted(struct peer *peer)
{
    bool is_final = peer->identity->closing && peer->request_count == 0;
    payloads_fail(peer, ECONNRESET);
    fail_all(&peer->awaiting, ECONNRESET);
    fail_all(&peer->lock_requests, ECONNRESET);
    peer->error = is_final ? ECONNRESET : 0;
    peer_drop_channel(peer, is_final ? PEER_GONE : PEER_IDLE);
    if (peer->users > 0)
        peer_schedule(peer); /* it was inserted again, and a receive may be waiting for it */
}
