/* Reading rings. Busy ones are polled and the rest ring the doorbell, so a poll costs the same with
 * any number of quiet peers. */
#include "transport/shm/channel.h"

#include "base/barrier.h"

#include <errno.h>

enum {
    FRAMES_PER_TURN = 64,
    PUBLISH_BATCH = RING_SIZE / 4,
    STEADY_FRAMES = 32, /* in one sweep: enough to be worth a heavy barrier when they stop */
};

static struct shm_channel *polled_channel(const struct list *link)
{
    return CONTAINER_OF(link, struct shm_channel, polled_link);
}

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
        send_wake_byte(&channel->in_socket);
}

/* A fence here would stall the copying, so a sender that is just falling asleep may be missed. */
static NOINLINE void publish(struct shm_channel *channel)
{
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
        if (unlikely(channel->in.head - channel->in.published >= PUBLISH_BATCH ||
                     channel->in.pool_bytes >= CELL_PAYLOAD))
            publish(channel);
    } while (++count < FRAMES_PER_TURN && peek(channel, &frame));
    channel->in.frames += count;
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

void shm_promote(struct shm_channel *channel)
{
    if (!list_empty(&channel->polled_link))
        return;
    list_append(&channel->shm->polled, &channel->polled_link);
    channel->in.frames = 1; /* spares it the next sweep */
    atomic_fetch_and(&channel->in.ring->wake, ~(unsigned)WAKE_ARMED);
}

static NOINLINE void answer_doorbell(struct shm *shm)
{
    for (uint64_t words = atomic_exchange(&shm->segment->summary, 0); words; words &= words - 1) {
        size_t word = (size_t)__builtin_ctzll(words);
        for (uint64_t bits = atomic_exchange(&shm->segment->doorbell[word], 0); bits;
             bits &= bits - 1) {
            size_t bit = word * 64 + (size_t)__builtin_ctzll(bits);
            if (bit < shm->doorbell_bits && shm->by_doorbell_bit[bit])
                shm_promote(shm->by_doorbell_bit[bit]);
        }
    }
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
        answer_doorbell(shm);
    list_for_each (link, &shm->polled)
        active |= shm_drain(polled_channel(link));
    if (unlikely(!list_empty(&shm->busy)))
        active |= serve_busy(shm);
    return active;
}

/* Stops polling these rings. The sender publishes, fences and tests; this side arms, fences and
 * looks again, so one of the two sees the other. Returns false if a ring had a frame after all. */
static bool demote(struct list *channels)
{
    bool senders_fence = true;
    list_for_each (link, channels) {
        struct shm_channel *channel = polled_channel(link);
        if (channel->in.must_flush_head)
            flush_head(channel);
        unsigned before = atomic_fetch_or(&channel->in.ring->wake, WAKE_ARMED | WAKE_FENCE);
        senders_fence &= (before & WAKE_FENCE) != 0;
    }
    if (senders_fence)
        barrier_full();
    else
        barrier_heavy(BARRIER_PROCESSES);

    bool all_quiet = true;
    list_for_each_safe (link, channels) {
        struct frame frame;
        list_detach(link);
        if (peek(polled_channel(link), &frame)) {
            shm_promote(polled_channel(link));
            all_quiet = false;
        }
    }
    return all_quiet;
}

/* A heavy barrier interrupts every busy core of the host, so only steady senders are let off their
 * fence. */
void shm_sweep(struct shm *shm)
{
    struct list quiet;
    list_init(&quiet);
    list_for_each_safe (link, &shm->polled) {
        struct shm_channel *channel = polled_channel(link);
        struct ring *ring = channel->in.ring;
        if (channel->in.frames == 0 && shm->polled.next != shm->polled.prev) {
            list_remove(link);
            list_append(&quiet, link);
        } else if (channel->in.frames >= STEADY_FRAMES && shm->has_heavy_barrier &&
                   ring->heavy_barrier_reaches && atomic_load(&ring->wake) & WAKE_FENCE) {
            atomic_fetch_and(&ring->wake, ~(unsigned)WAKE_FENCE);
        }
        channel->in.frames = 0;
    }
    if (!list_empty(&quiet))
        demote(&quiet);
}

bool shm_demote_all(struct shm *shm)
{
    struct list all;
    list_take(&all, &shm->polled);
    return demote(&all);
}
