/* Reading rings. */
#include "transport/shm/channel.h"

#include "base/barrier.h"
#include "base/tuning.h"

#include <errno.h>

static ALWAYS_INLINE bool peek(const struct shm_channel *channel, struct frame *frame)
{
    uint64_t head = channel->in.head;
    union frame_word first = {
        .word = atomic_load_explicit(ring_word(channel->in.ring, head), memory_order_acquire)};
    *frame = first.frame;
    return frame->lap == ring_lap(head);
}

static void wake_blocked_sender(struct shm_channel *channel)
{
    struct ring *ring = channel->in.ring;
    if (atomic_load_explicit(&ring->wants_space, memory_order_relaxed) &&
        atomic_exchange(&ring->wants_space, false))
        shm_send_wake_byte(channel);
}

/* A fence here would stall the copying, so a sender that is just falling asleep may be missed. */
static NOINLINE void publish(struct shm_channel *channel)
{
    if (channel->in.head % RING_SIZE > PUBLISHES_PER_LAP * channel->in.publish_batch)
        channel->in.publish_batch *= 2; /* the sender has doubled its extent */
    channel->in.published = channel->in.head;
    channel->in.pool_bytes = 0;
    channel->in.must_flush_head = true;
    atomic_store_explicit(&channel->in.ring->head, channel->in.head, memory_order_release);
    wake_blocked_sender(channel);
}

/* Once the ring is empty: frees the last cell for the sender's other peers, and misses no sleeper.
 */
static NOINLINE void flush_head(struct shm_channel *channel)
{
    publish(channel);
    barrier_full(); /* `head` before `wants_space`; pairs with shm_await_space() */
    wake_blocked_sender(channel);
    channel->in.must_flush_head = false;
}

static NOINLINE bool take_rare_frame(struct shm_channel *channel, struct frame frame,
                                     const void *body)
{
    if (frame.type == FRAME_REWIND) {
        channel->in.head = ring_lap_start(channel->in.head) + RING_SIZE - ring_span(0);
        return frame.size == 0;
    }
    channel->has_said_goodbye = frame.type == FRAME_GONE;
    if (frame.type == FRAME_IN_POOL && frame.size == sizeof(struct wire_in_pool)) {
        struct wire_in_pool reference = *(const struct wire_in_pool *)body;
        frame = reference.frame;
        if (frame.size > CELL_SIZE || reference.offset > (size_t)CELLS * CELL_SIZE - frame.size)
            return false;
        body = channel->peer_segment->cells + reference.offset;
        channel->in.pool_bytes += frame.size;
        channel->in.must_flush_head = true;
    }
    if (frame.type < FRAME_CHUNK)
        channel->shm->config.events->frame(&channel->channel, frame, body);
    return frame.type < FRAME_CHUNK ||
           (frame.type == FRAME_CHUNK && shm_take_chunk(channel, body, frame.size));
}

static ALWAYS_INLINE bool take(struct shm_channel *channel, struct frame frame)
{
    const char *body = (char *)ring_word(channel->in.ring, channel->in.head) + sizeof frame;
    if (unlikely(frame.size > RING_BODY_MAX))
        return false;
    if (unlikely(frame.type >= FRAME_GONE))
        return take_rare_frame(channel, frame, body);
    channel->shm->config.events->frame(&channel->channel, frame, body);
    return true;
}

/* In a dialogue a reply follows, and its first lines can be on their way meanwhile. */
static ALWAYS_INLINE void prepare_reply(struct shm_channel *channel, struct frame frame)
{
    prefetch_line(channel, channel->out.tail);
    if (ring_span(frame.size) > CACHE_LINE)
        prefetch_line(channel, channel->out.tail + CACHE_LINE);
}

static NOINLINE void take_frames(struct shm_channel *channel, struct frame frame)
{
    size_t count = 0;
    if (channel->out.unanswered > 0)
        prepare_reply(channel, frame);
    channel->out.unanswered = 0;
    do {
        if (unlikely(!take(channel, frame)))
            shm_channel_end(channel, EPROTO, "it sent a malformed frame");
        channel->in.head += ring_span(frame.size);
        if (unlikely(channel->closed))
            return;
        if (unlikely(channel->in.head - channel->in.published >= channel->in.publish_batch ||
                     channel->in.pool_bytes >= CELL_PAYLOAD))
            publish(channel);
    } while (++count < tuning.items_per_turn && peek(channel, &frame));
    channel->in.was_active = true;
}

ALWAYS_INLINE bool shm_drain(struct shm_channel *channel)
{
    struct frame frame;
    if (peek(channel, &frame)) {
        take_frames(channel, frame);
        return true;
    }
    if (unlikely(channel->in.must_flush_head))
        flush_head(channel);
    return false;
}

bool shm_ring_is_drained(struct shm_channel *channel)
{
    struct frame frame;
    if (channel->in.must_flush_head)
        flush_head(channel);
    return !peek(channel, &frame);
}

static NOINLINE bool serve_busy(struct shm *shm)
{
    bool active = false;
    struct list turn;
    for (list_take(&turn, &shm->busy); !list_empty(&turn);) {
        struct shm_channel *channel = list_first(&turn, struct shm_channel, busy_link);
        list_detach(&channel->busy_link);
        active |= shm_channel_serve(channel);
    }
    return active;
}

ALWAYS_INLINE bool shm_poll(struct shm *shm)
{
    bool active = false;
    if (unlikely(atomic_load_explicit(&shm->segment->summary, memory_order_relaxed)))
        shm_answer_doorbell(shm);
    list_for_each (link, &shm->polled)
        active |= shm_drain(polled_channel(link));
    if (unlikely(!list_empty(&shm->busy)))
        active |= serve_busy(shm);
    return active;
}
