/* Transfers between two processes of a host, with both cores copying: the pipeline, and the choice
 * between it and cross-memory attach. */
#include "transport/shm/channel.h"

#include "base/copy.h"

#include <errno.h>

enum { CHUNKS_PER_TURN = 8 };

static bool suits_attach(const struct transfer *transfer)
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
    transfer->is_lent = false;
    transfer->shm.claim = 0;
    transfer->shm.method = METHOD_PIPELINE;
    transfer->shm.is_sink = is_sink;
}

void shm_source_open(struct channel *base, struct transfer *source, struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    const struct settings *settings = channel->shm->config.settings;
    transfer_init(source, false);
    if (channel->shm->allows_attach && suits_attach(source))
        source->shm.claim = attach_offer(channel);
    /* With no helper to feed the pipeline, only attach moves data while this process computes. */
    *hint = (struct transfer_hint){source->shm.claim ? address_of(source) : 0, source->shm.claim,
                                   settings->helper ? METHOD_PIPELINE : METHOD_ATTACH};
}

int shm_source_start(struct channel *base, struct transfer *source,
                     const struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    bool attaches = hint->method == METHOD_ATTACH;
    if (attaches && !source->shm.claim)
        return -EPROTO;
    if (!attaches && source->shm.claim)
        attach_withdraw(channel, source);
    source->moved = 0;
    source->shm.far_address = hint->address;
    list_remove(&source->link);
    list_append(attaches ? &channel->attaching : &channel->piping, &source->link);
    mark_busy(channel);
    return 0;
}

void shm_source_close(struct channel *base, struct transfer *source)
{
    list_remove(&source->link);
    if (source->shm.claim)
        attach_withdraw(shm_channel_of(base), source);
}

int shm_sink_open(struct channel *base, struct transfer *sink, struct transfer_hint *hint)
{
    struct shm_channel *channel = shm_channel_of(base);
    bool may_attach = suits_attach(sink) && attach_is_possible(channel, hint->claim);
    transfer_init(sink, true);
    channel->open_sinks++;
    if (may_attach && hint->method == METHOD_ATTACH)
        sink->shm.method = METHOD_ATTACH;
    else if (sink->size >= TUNED_SIZE_MIN)
        sink->shm.method =
            tuner_choose(&channel->shm->tuner, &channel->trial, sink->size, may_attach);

    if (sink->shm.method != METHOD_ATTACH) {
        *hint = (struct transfer_hint){.method = METHOD_PIPELINE};
        return 0;
    }
    sink->shm.claim = hint->claim;
    sink->shm.far_address = hint->address;
    list_append(&channel->attaching, &sink->link);
    mark_busy(channel);
    *hint = (struct transfer_hint){.address = address_of(sink), .method = METHOD_ATTACH};
    return 0;
}

void shm_sink_close(struct channel *base, struct transfer *sink)
{
    struct shm_channel *channel = shm_channel_of(base);
    list_remove(&sink->link);
    if (sink->shm.claim)
        attach_withdraw(channel, sink);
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
    int sent = 0;
    for (; sent < CHUNKS_PER_TURN && !list_empty(&channel->piping); sent++) {
        struct transfer *source = list_first(&channel->piping, struct transfer, link);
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

static bool attach_next(struct shm_channel *channel)
{
    list_for_each (link, &channel->attaching) {
        struct transfer *transfer = CONTAINER_OF(link, struct transfer, link);
        enum attach_progress progress = attach_step(channel, transfer);
        if (progress == ATTACH_WAITING)
            continue;
        if (progress != ATTACH_COPIED) {
            list_detach(link);
            transfer->moved = progress == ATTACH_DONE ? transfer->size : 0;
            if (transfer->shm.is_sink)
                channel->shm->config.events->sink_done(&channel->channel, transfer,
                                                       progress == ATTACH_DONE ? 0 : EAGAIN);
        }
        return true;
    }
    return false;
}

bool shm_move_transfers(struct shm_channel *channel)
{
    bool fed = feed_pipeline(channel);
    return attach_next(channel) || fed;
}
