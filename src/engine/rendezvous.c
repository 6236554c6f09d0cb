#include "engine/payload.h"

#include "base/clock.h"
#include "engine/endpoint.h"

#include <errno.h>

#define HOLD_TIME (ZERO_COPY_HOLD_MS * MSEC)
#define CLOCK_DRIFT (HOLD_TIME / 10) /* the two ends measure it by their own clocks */

static uint64_t key_of(uint64_t id, bool is_sink)
{
    return id << 1 | is_sink;
}

static struct rendezvous *find(const struct peer *peer, uint64_t id, bool is_sink)
{
    return map_get(&peer->rendezvous_by_id, key_of(id, is_sink));
}

static struct rendezvous *rendezvous_new(struct peer *peer, struct op *op, uint64_t id,
                                         bool is_sink)
{
    struct rendezvous *rndv = pool_get(&peer->worker->rendezvous_pool);
    if (!rndv)
        return NULL;
    if (map_put(&peer->rendezvous_by_id, key_of(id, is_sink), rndv) < 0) {
        pool_put(rndv);
        return NULL;
    }
    rndv->transfer.id = id;
    rndv->transfer.buffer = &op->buffer;
    rndv->transfer.size = op->buffer.size;
    rndv->op = op;
    rndv->is_sink = is_sink;
    rndv->has_cts = rndv->is_revalidating = false;
    list_append(&peer->rendezvous, &rndv->link);
    return rndv;
}

/* The channel must have let go of it. */
static void complete(struct peer *peer, struct rendezvous *rndv, int error)
{
    struct op *op = rndv->op;
    map_remove(&peer->rendezvous_by_id, key_of(rndv->transfer.id, rndv->is_sink));
    list_remove(&rndv->link);
    pool_put(rndv);
    peer_retry_leaving(peer);
    op_complete(op, error ? error : op->error);
}

static void close_transfer(struct peer *peer, struct rendezvous *rndv)
{
    struct channel *channel = peer->channel;
    if (!rndv->is_sink) {
        channel->ops->source_close(channel, &rndv->transfer);
        peer->open_sources--;
    } else if (!rndv->is_revalidating) {
        channel->ops->sink_close(channel, &rndv->transfer);
    }
}

/* Closes a transfer whose other end may still be at work. */
static void abandon(struct peer *peer, struct rendezvous *rndv)
{
    close_transfer(peer, rndv);
    if (rndv->has_cts && rndv->transfer.is_zero_copy)
        worker_sleep_until(peer->worker, rndv->cts_at + HOLD_TIME + CLOCK_DRIFT);
}

static void send_id(struct peer *peer, enum frame_type type, uint64_t id)
{
    struct wire_count count = {id};
    peer_reply(peer, (struct frame){.size = sizeof count, .type = (uint8_t)type}, &count);
    channel_urge(peer->channel);
}

static void send_status(struct peer *peer, enum frame_type type, uint64_t id, int error)
{
    struct wire_status status = {id, (uint32_t)error};
    peer_reply(peer, (struct frame){.size = sizeof status, .type = (uint8_t)type}, &status);
    channel_urge(peer->channel);
}

static bool belongs_to(const struct op *op, const void *holder)
{
    return op->endpoint == holder || ((op->flags & OP_IS_TARGET) && op->target.region == holder);
}

void payloads_withdraw(struct peer *peer, const void *holder, int error)
{
    struct op *arriving = peer->assembly.op;
    if (arriving && belongs_to(arriving, holder)) {
        peer->assembly.op = NULL;
        peer->assembly.error = error;
        op_complete(arriving, ESHUTDOWN);
    }
    list_for_each_safe (link, &peer->rendezvous) {
        struct rendezvous *rndv = CONTAINER_OF(link, struct rendezvous, link);
        if (!belongs_to(rndv->op, holder))
            continue;
        abandon(peer, rndv);
        send_status(peer, rndv->is_sink ? FRAME_FIN : FRAME_WITHDRAWN, rndv->transfer.id, error);
        complete(peer, rndv, ESHUTDOWN);
    }
}

void payloads_fail(struct peer *peer, int error)
{
    struct op *arriving = peer->assembly.op;
    peer->assembly = (struct assembly){0};
    if (arriving)
        op_complete(arriving, error);
    list_for_each_safe (link, &peer->rendezvous) {
        struct rendezvous *rndv = CONTAINER_OF(link, struct rendezvous, link);
        abandon(peer, rndv);
        complete(peer, rndv, error);
    }
}

/* ---- The source ---- */

bool rendezvous_is_quicker(const struct peer *peer, size_t size)
{
    const struct channel *channel = peer->channel;
    return size > channel->eager_limit_idle ||
           (size > channel->eager_limit_crowded && worker_is_crowded(peer->worker)) ||
           (size > channel->eager_limit &&
            (peer->open_sources > 0 || channel_in_flight(channel) > tuning.idle_backlog));
}

bool rendezvous_start(struct peer *peer, struct op *op, struct wire_rts *rts)
{
    struct rendezvous *rndv = rendezvous_new(peer, op, ++peer->last_rendezvous_id, false);
    if (!rndv) {
        op_complete(op, ENOMEM);
        return false;
    }
    struct transfer_hint hint;
    rndv->transfer.is_seldom_served =
        !peer->worker->settings.helper || worker_is_crowded(peer->worker);
    peer->channel->ops->source_open(peer->channel, &rndv->transfer, &hint);
    peer->open_sources++;
    *rts = (struct wire_rts){rndv->transfer.id, op->buffer.size, hint};
    return true;
}

bool rendezvous_on_cts(struct peer *peer, struct wire_cts cts)
{
    struct rendezvous *rndv = find(peer, cts.id, false);
    if (!rndv) {
        send_status(peer, FRAME_WITHDRAWN, cts.id, ENOTCONN);
        return true;
    }
    if (cts.size == 0 || cts.size > rndv->transfer.size ||
        (rndv->has_cts && cts.size != rndv->transfer.size))
        return false;
    struct transfer_hint hint = cts.hint;
    rndv->has_cts = true;
    rndv->cts_at = rndv->transfer.is_zero_copy ? worker_now(peer->worker) : 0;
    rndv->transfer.size = cts.size;
    return peer->channel->ops->source_start(peer->channel, &rndv->transfer, &hint) == 0;
}

/* If the source is gone, a WITHDRAWN is on its way. */
void rendezvous_on_revalidate(struct peer *peer, uint64_t id)
{
    if (find(peer, id, false))
        send_id(peer, FRAME_VALID, id);
}

void rendezvous_on_fin(struct peer *peer, uint64_t id, int error)
{
    struct rendezvous *rndv = find(peer, id, false);
    if (rndv) {
        close_transfer(peer, rndv);
        complete(peer, rndv, error);
    }
}

void rendezvous_source_failed(struct channel *channel, struct transfer *source, int error)
{
    struct peer *peer = peer_of(channel);
    struct rendezvous *rndv = CONTAINER_OF(source, struct rendezvous, transfer);
    abandon(peer, rndv);
    send_status(peer, FRAME_WITHDRAWN, source->id, error);
    complete(peer, rndv, error);
}

/* ---- The sink ---- */

void rendezvous_decline(struct peer *peer, uint64_t id, int error)
{
    send_status(peer, FRAME_FIN, id, error);
}

static void open_sink(struct peer *peer, struct rendezvous *rndv, struct transfer_hint hint)
{
    struct transfer *sink = &rndv->transfer;
    int status = peer->channel->ops->sink_open(peer->channel, sink, &hint);
    if (status < 0) {
        rendezvous_decline(peer, sink->id, -status);
        complete(peer, rndv, -status);
        return;
    }
    rndv->cts_at = sink->is_zero_copy ? worker_now(peer->worker) : 0;
    struct wire_cts cts = {sink->id, sink->size, hint};
    peer_reply(peer, (struct frame){.size = sizeof cts, .type = FRAME_CTS}, &cts);
    channel_urge(peer->channel);
}

void rendezvous_accept(struct peer *peer, struct op *op, struct wire_rts rts)
{
    size_t size = min_u64(rts.size, op->buffer.size);
    int error = find(peer, rts.id, true) ? EPROTO : 0;
    struct rendezvous *rndv = size > 0 && !error ? rendezvous_new(peer, op, rts.id, true) : NULL;
    if (rndv) {
        rndv->transfer.size = size;
        open_sink(peer, rndv, rts.hint);
        return;
    }
    if (size > 0 && !error)
        error = ENOMEM;
    rendezvous_decline(peer, rts.id, error);
    op_complete(op, error ? error : op->error);
}

void rendezvous_on_withdrawn(struct peer *peer, uint64_t id, int error)
{
    struct rendezvous *rndv = find(peer, id, true);
    if (rndv) {
        close_transfer(peer, rndv);
        complete(peer, rndv, error);
    }
}

struct transfer *rendezvous_find_sink(struct channel *channel, uint64_t id)
{
    struct rendezvous *rndv = find(peer_of(channel), id, true);
    return rndv && !rndv->is_revalidating ? &rndv->transfer : NULL;
}

static void finish_sink(struct peer *peer, struct rendezvous *rndv, int error)
{
    send_status(peer, FRAME_FIN, rndv->transfer.id, error);
    complete(peer, rndv, error);
}

bool rendezvous_on_valid(struct peer *peer, uint64_t id)
{
    struct rendezvous *rndv = find(peer, id, true);
    if (rndv && !rndv->is_revalidating)
        return false;
    if (rndv)
        finish_sink(peer, rndv, 0);
    return true;
}

void rendezvous_sink_done(struct channel *channel, struct transfer *sink, int error)
{
    struct peer *peer = peer_of(channel);
    struct rendezvous *rndv = CONTAINER_OF(sink, struct rendezvous, transfer);
    close_transfer(peer, rndv);
    if (error == EAGAIN) {
        open_sink(peer, rndv, (struct transfer_hint){0});
    } else if (!error && sink->is_zero_copy &&
               worker_now(peer->worker) - rndv->cts_at >= HOLD_TIME) {
        rndv->is_revalidating = true;
        send_id(peer, FRAME_REVALIDATE, sink->id);
    } else {
        finish_sink(peer, rndv, error);
    }
}
