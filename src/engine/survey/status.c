#include "engine/survey/status.h"

#include "base/process.h"
#include "engine/endpoint.h"
#include "engine/payload.h"
#include "engine/survey/survey.h"
#include "engine/unexpected.h"

#include <errno.h>

enum {
    ENTRIES_VISITED = 1 << 16, /* of a queue: about a millisecond's worth */
    UNMATCHED_LISTED = 6,
    OUTAGES_LISTED = 3,
    RAILS_LISTED = 8
};

/* ---- Items ---- */

static int rank_of(const struct peer *peer)
{
    const struct membership *membership = peer->worker->membership;
    if (peer->noun)
        return peer->number;
    if (membership && !membership->config.is_partial)
        return OTHER_RANK;
    int rank = peer->channel ? channel_rank(peer->channel) : peer->known_rank;
    return rank >= 0 && membership && rank < membership->config.size ? rank : OTHER_RANK;
}

struct status_item item_for_peer(enum item_kind kind, const struct peer *peer)
{
    return (struct status_item){.kind = (uint16_t)kind,
                                .peer = peer ? rank_of(peer) : OTHER_RANK,
                                .peer_id = peer ? peer->id.words[0] : 0};
}

uint64_t remote_public_id(struct remote remote)
{
    return remote.peer->id.words[0];
}

/* By source, because a receive keeps no reference on the peer that it names. */
static const struct peer *source_of(const struct op *op)
{
    const struct map *peers = &op->endpoint->identity->peers;
    uint64_t word = op->match.entry.source ^ op->remote.endpoint;
    const struct peer *peer = map_get(peers, word);
    return peer ? peer : map_get(peers, word ^ (uint64_t)1 << 63);
}

static void set_tag(struct status_item *item, uint64_t tag, uint64_t ignore)
{
    item->scope = tag >> 32;
    item->tag = (int32_t)tag;
    item->scope_ignored = ignore >> 32;
    item->flags |= (uint16_t)ignore ? ITEM_HAS_ANY_TAG : 0;
}

struct status_item item_for_message(enum item_kind kind, const struct op *op)
{
    bool is_posted = kind == ITEM_RECEIVE;
    struct status_item item =
        item_for_peer(kind, is_posted && op->remote.peer ? source_of(op) : op->remote.peer);
    if (!op->remote.peer)
        item.peer = ANY_RANK;
    item.size = kind == ITEM_PROBE ? 0 : op->buffer.size;
    set_tag(&item, op->match.entry.tag, kind == ITEM_SEND ? 0 : op->match.ignore);
    return item;
}

/* ---- Pending operations ---- */

struct visit {
    void (*visit)(void *context, enum item_kind kind, const struct op *op);
    void *context;
};

static void visit_queue(const struct visit *visit, enum item_kind kind, const struct list *ops)
{
    size_t visited = 0;
    for (const struct list *link = ops->next; link != ops && visited++ < ENTRIES_VISITED;
         link = link->next)
        if (kind == ITEM_RECEIVE || op_at(link)->flags & OP_IS_MESSAGE)
            visit->visit(visit->context, kind, op_at(link));
}

static void visit_sends(struct peer *peer, void *context)
{
    const struct visit *visit = context;
    list_for_each (link, &peer->rendezvous) {
        const struct op *op = CONTAINER_OF(link, struct rendezvous, link)->op;
        if (op->flags & OP_IS_MESSAGE)
            visit->visit(visit->context, ITEM_SEND, op);
    }
    visit_queue(visit, ITEM_SEND, &peer->awaiting);
    visit_queue(visit, ITEM_SEND, &peer->unfunded);
    visit_queue(visit, ITEM_SEND, &peer->requests);
}

void worker_visit_messages(struct worker *worker,
                           void (*visit)(void *context, enum item_kind kind, const struct op *op),
                           void *context)
{
    struct visit each = {visit, context};
    for (size_t i = 0; i < 2 * worker->endpoint_count; i++)
        if (worker->endpoints[i / 2].endpoint)
            visit_queue(&each, ITEM_RECEIVE,
                        &worker->endpoints[i / 2].endpoint->posted[i % 2].entries);
    identity_visit_peers(&worker->identity, visit_sends, &each);
}

static void await_guess(struct status *status, enum item_kind kind, const struct op *op)
{
    struct status_item item = item_for_message(kind, op);
    item.flags |= ITEM_MAY_END_ANYWAY;
    status_await(status, item);
}

/* The MPIs send their own traffic untagged. */
static void add_pending(void *context, enum item_kind kind, const struct op *op)
{
    struct status *status = context;
    status->pending += (op->flags & OP_TAGGED) != 0;
    if (op->flags & OP_TAGGED && status->flags & STATUS_IS_WAITING &&
        !(status->flags & STATUS_IS_BLOCKED))
        await_guess(status, kind, op);
}

void status_await_oldest_receive(struct worker *worker, struct status *status)
{
    for (size_t i = 0; i < worker->endpoint_count && status->item_count == 0; i++) {
        const struct endpoint *endpoint = worker->endpoints[i].endpoint;
        if (endpoint && !list_empty(&endpoint->posted[OP_TAGGED].entries))
            await_guess(status, ITEM_RECEIVE, op_at(endpoint->posted[OP_TAGGED].entries.next));
    }
}

static void await_answers(struct peer *peer, void *status)
{
    if (peer->request_count == 0 && list_empty(&peer->awaiting) && peer->long_accesses == 0)
        return;
    struct status_item item = item_for_peer(ITEM_ACCESS, peer);
    item.flags = ITEM_MAY_END_ANYWAY;
    status_await(status, item);
}

void describe_accesses(const void *worker, struct status *status)
{
    identity_visit_peers(&((struct worker *)worker)->identity, await_answers, status);
}

/* ---- Unmatched messages ---- */

static bool is_from_awaited(const struct status *status, const struct peer *sender)
{
    status_for_each (item, status)
        if (item->flags & ITEM_IS_AWAITED && item->peer_id == sender->id.words[0])
            return true;
    return false;
}

static void add_unmatched(struct status *status, const struct list *messages, bool from_awaited)
{
    size_t visited = 0;
    for (const struct list *link = messages->next; link != messages && visited++ < ENTRIES_VISITED;
         link = link->next) {
        const struct message *message = CONTAINER_OF(link, struct message, entry.link);
        if (is_from_awaited(status, message->sender) != from_awaited ||
            status->unmatched++ >= UNMATCHED_LISTED)
            continue;
        struct status_item item = item_for_peer(ITEM_UNMATCHED, message->sender);
        item.size = unexpected_describe(message).size;
        set_tag(&item, message->entry.tag, 0);
        status_add(status, item, UNMATCHED_LISTED);
    }
}

/* Those from a rank that it waits for come first. */
static void add_all_unmatched(const struct worker *worker, struct status *status)
{
    for (int from_awaited = true; from_awaited >= false; from_awaited--)
        for (size_t i = 0; i < worker->endpoint_count; i++)
            if (worker->endpoints[i].endpoint)
                add_unmatched(status, &worker->endpoints[i].endpoint->unexpected[OP_TAGGED].entries,
                              from_awaited);
}

/* ---- Peers and rails ---- */

static bool is_moving(const struct peer *peer)
{
    list_for_each (link, &peer->rendezvous) {
        const struct rendezvous *rendezvous = CONTAINER_OF(link, struct rendezvous, link);
        if (rendezvous->is_sink || rendezvous->has_cts)
            return true;
    }
    if (peer->request_count > 0 || !list_empty(&peer->awaiting) ||
        peer->assembly.at != peer->assembly.size)
        return true;
    return peer->channel && (peer->is_used || !list_empty(&peer->lock_requests)) &&
           (!list_empty(&peer->replies) || channel_in_flight(peer->channel) > 0);
}

static void note_movement(struct peer *peer, void *is_any_moving)
{
    *(bool *)is_any_moving |= is_moving(peer);
}

bool status_is_moving(struct worker *worker)
{
    bool is_any_moving = unexpected_deadline(worker) != NEVER;
    identity_visit_peers(&worker->identity, note_movement, &is_any_moving);
    return is_any_moving;
}

struct inspection {
    struct status *status;
    const int32_t *suspects;
};

static enum process_state state_of(const struct peer *peer, const struct outage *outage)
{
    if (peer->channel && channel_pid(peer->channel))
        return process_facts(channel_pid(peer->channel)).state;
    bool has_ended = peer->channel ? outage->has_ended
                                   : peer->has_refused_survey || peer->error == ECONNRESET ||
                                         peer->error == ECONNREFUSED;
    return has_ended ? PROCESS_GONE : PROCESS_UNKNOWN;
}

static void inspect(struct peer *peer, void *context)
{
    const struct inspection *inspection = context;
    struct outage outage = {0};
    list_for_each (link, &peer->rendezvous)
        inspection->status->steps += CONTAINER_OF(link, struct rendezvous, link)->transfer.moved;
    if (peer->channel && channel_outage(peer->channel, &outage) && !outage.has_ended) {
        struct status_item item = item_for_peer(ITEM_OUTAGE, peer);
        item.failed_for = outage.duration;
        snprintf(item.name, sizeof item.name, "%s", outage.rails);
        snprintf(item.detail, sizeof item.detail, "%s", outage.cause);
        status_add(inspection->status, item, OUTAGES_LISTED);
    }
    for (size_t i = 0; inspection->suspects && i < SUSPECTS_MAX; i++) {
        if (inspection->suspects[i] < 0 || inspection->suspects[i] != rank_of(peer))
            continue;
        struct status_item item = item_for_peer(ITEM_SILENT_RANK, peer);
        if ((item.state = state_of(peer, &outage)) != PROCESS_UNKNOWN)
            status_add(inspection->status, item, SUSPECTS_MAX);
    }
}

static void add_rails(const struct rails *rails, struct status *status)
{
    for (const struct rail_record *rail = rails->at; rail < rails->at + rails->count; rail++) {
        struct status_item item = item_for_peer(ITEM_RAIL, NULL);
        item.size = rail->traffic.sent;
        item.received = rail->traffic.received;
        item.failed_for = rail->failed_at ? max_u64(status->time - rail->failed_at, 1) : 0;
        item.speed = rail->speed;
        memcpy(item.name, rail->name, sizeof rail->name);
        status_add(status, item, RAILS_LISTED);
    }
}

/* ---- The process ---- */

static uint64_t cpu_time_of(pthread_t thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? clock_read(clock) : 0;
}

static void describe_process(const struct worker *worker, struct status *status)
{
    struct process_facts facts = process_facts(getpid());
    uint64_t own_time = (worker->helper.started ? cpu_time_of(worker->helper.thread) : 0) +
                        (worker->stats ? cpu_time_of(worker->stats->saver) : 0);
    status->cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - own_time;
    status->pid = getpid();
    gethostname(status->host, sizeof status->host - 1);
    snprintf(status->program, sizeof status->program, "%s", program_invocation_short_name);
    if (facts.state == PROCESS_RUNNING && gettid() != status->pid)
        status->flags |= STATUS_IS_RUNNABLE;

    int idle = worker->membership ? worker->membership->config.idle_threads : 0;
    int known =
        idle + worker->helper.started + (worker->stats != NULL) + (int)status->waiting_threads;
    if (facts.threads != known)
        status->flags |= STATUS_HAS_THREADS;
}

void status_take(struct worker *worker, const int32_t *suspects, struct status *status)
{
    const struct membership *membership = worker->membership;
    const struct member_config *config = membership ? &membership->config : NULL;
    memcpy(status, &worker->waiting.report, status_size(&worker->waiting.report));
    if (worker->sleepers > 0) {
        waiting_note_sleepers(worker);
        status->flags |= STATUS_IS_WAITING;
        status->waiting_since = worker->waiting.polling_since;
    }
    status->id = worker->identity.id.words[0];
    status->rank = config ? config->rank : 0;
    status->size = config ? config->size : 1;
    snprintf(status->noun, sizeof status->noun, "%s", config ? config->noun : "rank");
    status->time = worker_now(worker);
    status->waited = waiting_total(worker, status->time);
    status->operations = worker->operations;
    status->bytes = worker->bytes;
    status->steps = status_steps(worker);
    status->flags |= !config || config->is_partial ? STATUS_IS_PARTIAL : 0;
    describe_process(worker, status);

    if (membership_is_finishing(membership))
        status->flags |= STATUS_IS_FINISHING;
    else
        worker_visit_messages(worker, add_pending, status);
    identity_visit_peers(&worker->identity, inspect, &(struct inspection){status, suspects});
    add_all_unmatched(worker, status);
    if (config)
        config->hooks->complete(config->owner, status);
    add_rails(&worker->rails, status);
}
