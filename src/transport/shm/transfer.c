/* Transfers between two processes of a host, with both cores copying: the pipeline, and the choice
 * between it and cross-memory attach. */
#include "transport/shm/channel.h"

#include "base/copy.h"
#include "base/tuning.h"

#include <errno.h>

static bool suits_cma(const struct transfer *transfer)
{
    return transfer->size >= TUNED_SIZE_MIN && transfer->buffer->count == 1;
}

static uint64_t address_of(const struct transfer *transfer)
{
    return (uintptr_t)transfer->buffer->pieces[0].iov_base;
}

static void transfer_init(struct transfer *transfer, bool is_sink)
{
    list_init(&transfer->link);
    transfer->moved = 0;
    transfer->is_zero_copy = false;
    transfer->shm.claim = 0;
    transfer->shm.method = METHOD_PIPELINE;
    transfer->shm.is_sink = is_sink;
}

void shm_source_open(struct channel *base, struct transfer *source, struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    transfer_init(source, false);
    source->shm.is_counted = source->size >= TUNED_SIZE_MIN; /* a CTS may shorten it */
    channel->shm->open_sources += source->shm.is_counted;
    channel->shm->has_crossed |= source->shm.is_counted && channel->shm->open_sinks > 0;
    if (channel->shm->allows_cma && suits_cma(source))
        source->shm.claim = cma_reserve_slot(channel);
    /* Only CMA moves data while this process computes with no helper, or waits for a core. */
    *hint = (struct transfer_hint){source->shm.claim ? address_of(source) : 0, source->shm.claim,
                                   source->is_seldom_served ? METHOD_CMA : METHOD_PIPELINE};
}

int shm_source_start(struct channel *base, struct transfer *source,
                     const struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    bool uses_cma = hint->method == METHOD_CMA;
    if (uses_cma && !source->shm.claim)
        return -EPROTO;
    if (!uses_cma && source->shm.claim)
        cma_cancel(channel, source);
    source->moved = 0;
    source->shm.far_address = hint->address;
    list_remove(&source->link);
    list_append(uses_cma ? &channel->cma_transfers : &channel->pipelined, &source->link);
    mark_busy(channel);
    return 0;
}

void shm_source_close(struct channel *base, struct transfer *source)
{
    struct shm_channel *channel = shm_channel_of(base);
    channel->shm->open_sources -= source->shm.is_counted;
    list_remove(&source->link);
    if (source->shm.claim)
        cma_cancel(channel, source);
}

/* In an exchange a process sends while it receives. No core is then free for a second copy or for
 * half of the other's, so other ways win than for a lone transfer. A receive may be matched just
 * before its send is posted, so one that follows an exchange is taken for another. */
static bool count_sink_and_expect_exchange(struct shm *shm)
{
    bool had_crossed = shm->has_crossed;
    shm->open_sinks++;
    shm->has_crossed = shm->open_sources > 0;
    return had_crossed || shm->has_crossed;
}

int shm_sink_open(struct channel *base, struct transfer *sink, struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    bool may_use_cma = suits_cma(sink) && cma_is_possible(channel, hint->claim);
    bool is_exchange = count_sink_and_expect_exchange(channel->shm);
    struct tuner *tuner = is_exchange ? &channel->shm->exchange_tuner : &channel->shm->lone_tuner;
    transfer_init(sink, true);
    channel->open_sinks++;
    if (may_use_cma && hint->method == METHOD_CMA)
        sink->shm.method = METHOD_CMA;
    else if (sink->size >= TUNED_SIZE_MIN)
        sink->shm.method = tuner_choose(tuner, &channel->trial, sink->size, may_use_cma);

    if (sink->shm.method != METHOD_CMA) {
        *hint = (struct transfer_hint){.method = METHOD_PIPELINE};
        return 0;
    }
    sink->shm.claim = hint->claim;
    sink->shm.far_address = hint->address;
    if (is_exchange)
        cma_keep_whole(channel, sink);
    list_append(&channel->cma_transfers, &sink->link);
    mark_busy(channel);
    *hint = (struct transfer_hint){.address = address_of(sink), .method = METHOD_CMA};
    return 0;
}

void shm_sink_close(struct channel *base, struct transfer *sink)
{
    struct shm_channel *channel = shm_channel_of(base);
    channel->shm->open_sinks--;
    list_remove(&sink->link);
    if (sink->shm.claim)
        cma_cancel(channel, sink);
    tuner_record(&channel->trial, sink->moved, sink->shm.method, --channel->open_sinks == 0);
}

bool shm_take_chunk(struct shm_channel *channel, const void *body, size_t size)
{
    const struct channel_events *events = channel->shm->config.events;
    if (size <= sizeof(struct wire_chunk))
        return false;
    struct wire_chunk chunk = *(const struct wire_chunk *)body;
    const char *payload = (const char *)body + sizeof chunk;
    size -= sizeof chunk;
    struct transfer *sink = events->find_sink(&channel->channel, chunk.id);
    if (!sink)
        return true;
    if (chunk.offset != sink->moved || size > sink->size - sink->moved)
        return false;

    if (sink->shm.method == METHOD_STREAMING && sink->buffer->count == 1)
        copy_vector((char *)sink->buffer->pieces[0].iov_base + sink->moved, payload, size,
                    COPY_STREAMING);
    else
        buffer_write(sink->buffer, sink->moved, payload, size);
    if ((sink->moved += size) == sink->size)
        events->sink_done(&channel->channel, sink, 0);
    return true;
}

static bool feed_pipeline(struct shm_channel *channel)
{
    size_t sent = 0;
    for (; sent < tuning.copies_per_turn && !list_empty(&channel->pipelined); sent++) {
        struct transfer *source = list_first(&channel->pipelined, struct transfer, link);
        struct wire_chunk chunk = {source->id, source->moved};
        if (!shm_send_up_to(channel, (struct frame){sizeof chunk, FRAME_CHUNK, 0, 0}, &chunk,
                            source->buffer, &source->moved,
                            min_u64(source->size - source->moved, CELL_PAYLOAD)))
            break;
        if (source->moved == source->size)
            list_detach(&source->link);
    }
    return sent > 0;
}

static bool step_cma(struct shm_channel *channel)
{
    list_for_each (link, &channel->cma_transfers) {
        struct transfer *transfer = CONTAINER_OF(link, struct transfer, link);
        enum cma_progress progress = cma_step(channel, transfer);
        if (progress == CMA_WAITING)
            continue;
        if (progress != CMA_CHANGED) {
            list_detach(link);
            transfer->moved = progress == CMA_DONE ? transfer->size : 0;
            if (transfer->shm.is_sink)
                channel->shm->config.events->sink_done(&channel->channel, transfer,
                                                       progress == CMA_DONE ? 0 : EAGAIN);
        }
        return true;
    }
    return false;
}

bool shm_move_transfers(struct shm_channel *channel)
{
    bool fed = feed_pipeline(channel);
    return step_cma(channel) || fed;
}
