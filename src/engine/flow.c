#include "engine/flow.h"

#include "base/clock.h"
#include "engine/endpoint.h"

#include <errno.h>

#define LEASE (LEASE_MS * MSEC)
#define CLOCK_DRIFT (LEASE / 10) /* the two ends time the lease by their own clocks */

enum { NEARLY_IDLE = 16 * KIB };

static uint64_t key_of(uint64_t id, bool is_sink)
{
    return id << 1 | is_sink;
}

static struct flow *find(const struct peer *peer, uint64_t id, bool is_sink)
{
    return map_get(&peer->flows_by_id, key_of(id, is_sink));
}

static struct flow *flow_new(struct peer *peer, struct op *op, uint64_t id, bool is_sink)
{
    struct flow *flow = pool_get(&peer->worker->flows);
    if (!flow)
        return NULL;
    if (map_put(&peer->flows_by_id, key_of(id, is_sink), flow) < 0) {
        pool_put(flow);
        return NULL;
    }
    flow->transfer.id = id;
    flow->transfer.buffer = &op->buffer;
    flow->transfer.size = op->buffer.size;
    flow->op = op;
    flow->is_sink = is_sink;
    flow->is_accepted = flow->has_landed = false;
    list_append(&peer->flows, &flow->link);
    return flow;
}

/* The channel must have let go of it. */
static void flow_complete(struct peer *peer, struct flow *flow, int error)
{
    struct op *op = flow->op;
    map_remove(&peer->flows_by_id, key_of(flow->transfer.id, flow->is_sink));
    list_remove(&flow->link);
    pool_put(flow);
    peer_retry_leaving(peer);
    op_complete(op, error ? error : op->error);
}

static void flow_close(struct peer *peer, struct flow *flow)
{
    struct channel *channel = peer->channel;
    if (!flow->is_sink) {
        channel->ops->source_close(channel, &flow->transfer);
        peer->open_sources--;
    } else if (!flow->has_landed) {
        channel->ops->sink_close(channel, &flow->transfer);
    }
}

/* Closes a flow whose other end may still be at work. */
static void flow_abandon(struct peer *peer, struct flow *flow)
{
    flow_close(peer, flow);
    if (flow->is_accepted && flow->transfer.is_lent)
        worker_sleep_until(peer->worker, flow->accepted_at + LEASE + CLOCK_DRIFT);
}

static void send_id(struct peer *peer, enum frame_type type, uint64_t id)
{
    struct wire_count count = {id};
    peer_reply(peer, (struct frame){.size = sizeof count, .type = (uint8_t)type}, &count);
    channel_urge(peer->channel);
}

static void send_verdict(struct peer *peer, enum frame_type type, uint64_t id, int error)
{
    struct wire_verdict verdict = {id, (uint32_t)error};
    peer_reply(peer, (struct frame){.size = sizeof verdict, .type = (uint8_t)type}, &verdict);
    channel_urge(peer->channel);
}

static bool belongs_to(const struct op *op, const void *holder)
{
    return op->endpoint == holder || ((op->flags & OP_IS_TARGET) && op->target.region == holder);
}

void flows_recall(struct peer *peer, const void *holder, int error)
{
    struct op *arriving = peer->assembly.op;
    if (arriving && belongs_to(arriving, holder)) {
        peer->assembly.op = NULL;
        peer->assembly.error = error;
        op_complete(arriving, ESHUTDOWN);
    }
    list_for_each_safe (link, &peer->flows) {
        struct flow *flow = CONTAINER_OF(link, struct flow, link);
        if (!belongs_to(flow->op, holder))
            continue;
        flow_abandon(peer, flow);
        send_verdict(peer, flow->is_sink ? FRAME_FINISHED : FRAME_WITHDRAWN, flow->transfer.id,
                     error);
        flow_complete(peer, flow, ESHUTDOWN);
    }
}

void flows_fail(struct peer *peer, int error)
{
    struct op *arriving = peer->assembly.op;
    peer->assembly = (struct assembly){0};
    if (arriving)
        op_complete(arriving, error);
    list_for_each_safe (link, &peer->flows) {
        struct flow *flow = CONTAINER_OF(link, struct flow, link);
        flow_abandon(peer, flow);
        flow_complete(peer, flow, error);
    }
}

/* ---- The source ---- */

bool flow_prefers_offer(const struct peer *peer, size_t size)
{
    const struct channel *channel = peer->channel;
    return size > channel->eager_limit_idle ||
           (size > channel->eager_limit &&
            (peer->open_sources > 0 || channel_in_flight(channel) > NEARLY_IDLE));
}

bool flow_offer(struct peer *peer, struct op *op, struct wire_ticket *ticket)
{
    struct flow *flow = flow_new(peer, op, ++peer->offers_made, false);
    if (!flow) {
        op_complete(op, ENOMEM);
        return false;
    }
    struct transfer_hint hint;
    peer->channel->ops->source_open(peer->channel, &flow->transfer, &hint);
    peer->open_sources++;
    *ticket = (struct wire_ticket){flow->transfer.id, op->buffer.size, hint};
    return true;
}

bool flow_on_accept(struct peer *peer, struct wire_accept accept)
{
    struct flow *flow = find(peer, accept.id, false);
    if (!flow) {
        send_verdict(peer, FRAME_WITHDRAWN, accept.id, ENOTCONN);
        return true;
    }
    if (accept.size == 0 || accept.size > flow->transfer.size ||
        (flow->is_accepted && accept.size != flow->transfer.size))
        return false;
    struct transfer_hint hint = accept.hint;
    flow->is_accepted = true;
    flow->accepted_at = flow->transfer.is_lent ? worker_now(peer->worker) : 0;
    flow->transfer.size = accept.size;
    return peer->channel->ops->source_start(peer->channel, &flow->transfer, &hint) == 0;
}

/* If the offer is gone, a WITHDRAWN is on its way. */
void flow_on_landed(struct peer *peer, uint64_t id)
{
    if (find(peer, id, false))
        send_id(peer, FRAME_STANDS, id);
}

void flow_on_finished(struct peer *peer, uint64_t id, int error)
{
    struct flow *flow = find(peer, id, false);
    if (flow) {
        flow_close(peer, flow);
        flow_complete(peer, flow, error);
    }
}

void flow_source_failed(struct channel *channel, struct transfer *source, int error)
{
    struct peer *peer = peer_of(channel);
    struct flow *flow = CONTAINER_OF(source, struct flow, transfer);
    flow_abandon(peer, flow);
    send_verdict(peer, FRAME_WITHDRAWN, source->id, error);
    flow_complete(peer, flow, error);
}

/* ---- The sink ---- */

void flow_decline(struct peer *peer, uint64_t id, int error)
{
    send_verdict(peer, FRAME_FINISHED, id, error);
}

static void open_sink(struct peer *peer, struct flow *flow, struct transfer_hint hint)
{
    struct transfer *sink = &flow->transfer;
    int status = peer->channel->ops->sink_open(peer->channel, sink, &hint);
    if (status < 0) {
        flow_decline(peer, sink->id, -status);
        flow_complete(peer, flow, -status);
        return;
    }
    flow->accepted_at = sink->is_lent ? worker_now(peer->worker) : 0;
    struct wire_accept accept = {sink->id, sink->size, hint};
    peer_reply(peer, (struct frame){.size = sizeof accept, .type = FRAME_ACCEPT}, &accept);
    channel_urge(peer->channel);
}

void flow_accept(struct peer *peer, struct op *op, struct wire_ticket ticket)
{
    size_t size = min_u64(ticket.size, op->buffer.size);
    int error = find(peer, ticket.id, true) ? EPROTO : 0;
    struct flow *flow = size > 0 && !error ? flow_new(peer, op, ticket.id, true) : NULL;
    if (flow) {
        flow->transfer.size = size;
        open_sink(peer, flow, ticket.hint);
        return;
    }
    if (size > 0 && !error)
        error = ENOMEM;
    flow_decline(peer, ticket.id, error);
    op_complete(op, error ? error : op->error);
}

void flow_on_withdrawn(struct peer *peer, uint64_t id, int error)
{
    struct flow *flow = find(peer, id, true);
    if (flow) {
        flow_close(peer, flow);
        flow_complete(peer, flow, error);
    }
}

struct transfer *flow_find_sink(struct channel *channel, uint64_t id)
{
    struct flow *flow = find(peer_of(channel), id, true);
    return flow && !flow->has_landed ? &flow->transfer : NULL;
}

static void finish_sink(struct peer *peer, struct flow *flow, int error)
{
    send_verdict(peer, FRAME_FINISHED, flow->transfer.id, error);
    flow_complete(peer, flow, error);
}

bool flow_on_stands(struct peer *peer, uint64_t id)
{
    struct flow *flow = find(peer, id, true);
    if (flow && !flow->has_landed)
        return false;
    if (flow)
        finish_sink(peer, flow, 0);
    return true;
}

void flow_sink_done(struct channel *channel, struct transfer *sink, int error)
{
    struct peer *peer = peer_of(channel);
    struct flow *flow = CONTAINER_OF(sink, struct flow, transfer);
    flow_close(peer, flow);
    if (error == EAGAIN) {
        open_sink(peer, flow, (struct transfer_hint){0});
    } else if (!error && sink->is_lent && worker_now(peer->worker) - flow->accepted_at >= LEASE) {
        flow->has_landed = true;
        send_id(peer, FRAME_LANDED, sink->id);
    } else {
        finish_sink(peer, flow, error);
    }
}
