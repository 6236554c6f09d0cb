/* Writing to a ring.
 *
 * A host has a ring for each ordered pair of workers, so their pages are touched sparingly. With
 * many peers, a sender rewinds at the end of the first page, and doubles that extent only when its
 * receiver falls behind. */
#include "transport/shm/channel.h"

#include "base/barrier.h"
#include "base/copy.h"
#include "base/tuning.h"

enum {
    /* The receiver copies one part out while the next goes in, but each part waits for its stores.
     */
    SHORT_PART = 8 * KIB,
    LONG_PART = 16 * KIB,
    PREFETCH_BATCH = 4 * CACHE_LINE,
    CELLS_ENOUGH = 4, /* to keep a receiver busy while the sender waits for one */
};

/* Where frames must end in this lap, leaving a line for FRAME_REWIND. */
static uint64_t end_of_extent(const struct shm_channel *channel)
{
    if (channel->out.extent == RING_SIZE)
        return UINT64_MAX;
    return ring_lap_start(channel->out.tail) + channel->out.extent - offsetof(struct ring, frames) -
           CACHE_LINE;
}

static void set_limit(struct shm_channel *channel)
{
    channel->out.limit = min_u64(channel->out.head + RING_SIZE, end_of_extent(channel));
}

void shm_read_head(struct shm_channel *channel)
{
    uint64_t head = atomic_load_explicit(&channel->out.ring->head, memory_order_acquire);
    channel->out.head = min_u64(head, channel->out.tail);
    set_limit(channel);
}

static bool block(struct shm_channel *channel)
{
    channel->out.blocked_at = channel->out.head;
    list_append_once(&channel->shm->blocked, &channel->blocked_link);
    return false;
}

/* The receiver looks at the next line as soon as it has this frame, and must not take an old
 * payload there for a new frame. */
static ALWAYS_INLINE void clear_stale_line(struct ring *ring, uint64_t position)
{
    union frame_word stale = {
        .word = atomic_load_explicit(ring_word(ring, position), memory_order_relaxed)};
    if (unlikely(stale.frame.lap == ring_lap(position))) {
        stale.frame.lap--;
        atomic_store_explicit(ring_word(ring, position), stale.word, memory_order_relaxed);
    }
}

/* Stores in a row overlap their misses, where each frame's own would wait in turn. It leaves out
 * the pair that the receiver is about to poll. */
static NOINLINE void prefetch_lines(struct shm_channel *channel, uint64_t until)
{
    for (uint64_t at = max_u64(channel->out.prefetched, channel->out.tail + LINE_PAIR); at < until;
         at += CACHE_LINE)
        prefetch_line(channel, at);
    channel->out.prefetched = until;
}

/* A dialogue's next frame is likely to be like its last, and a stream has many to come. */
static ALWAYS_INLINE void prefetch_ahead(struct shm_channel *channel, uint64_t span)
{
    bool is_stream = channel->out.unanswered++ > 0;
    uint64_t wanted = channel->out.tail + (is_stream ? max_u64(span, PREFETCH_BATCH) : span);
    if (is_stream ? wanted > channel->out.prefetched : span > LINE_PAIR)
        prefetch_lines(channel, wanted + (is_stream ? PREFETCH_BATCH : 0));
}

/* Makes the frame at the tail visible. It covers `span` bytes. */
static ALWAYS_INLINE void store_frame(struct shm_channel *channel, struct frame frame, size_t span)
{
    struct ring *ring = channel->out.ring;
    uint64_t position = channel->out.tail;
    uint64_t next = channel->out.tail = position + span;
    if (next < channel->out.dirty_until)
        clear_stale_line(ring, next);
    if (span > CACHE_LINE)
        channel->out.dirty_until = next + RING_SIZE;

    frame.lap = ring_lap(position);
    atomic_store_explicit(ring_word(ring, position), (union frame_word){frame}.word,
                          memory_order_release);
}

static ALWAYS_INLINE void notify_unless_polled(struct shm_channel *channel)
{
    barrier_light(); /* the receiver's grace period makes up for a fence */
    if (unlikely(!atomic_load_explicit(&channel->out.ring->is_polled, memory_order_relaxed)))
        shm_notify_receiver(channel);
}

ALWAYS_INLINE void shm_commit(struct channel *base, struct frame frame)
{
    struct shm_channel *channel = shm_channel_of(base);
    size_t span = ring_span(frame.size);
    store_frame(channel, frame, span);
    prefetch_ahead(channel, span);
    notify_unless_polled(channel);
}

static bool receiver_keeps_up(const struct shm_channel *channel, size_t span)
{
    return channel->out.head >= ring_lap_start(channel->out.tail) + span &&
           channel->out.tail - channel->out.head <= channel->out.extent / 2;
}

/* Rewinding costs a few cache misses, which a worker with few peers need not pay. */
static void rewind_or_grow(struct shm_channel *channel, size_t span)
{
    if (channel->shm->channels.count <= tuning.polled_rings) {
        channel->out.extent = RING_SIZE;
    } else if (receiver_keeps_up(channel, span)) {
        store_frame(channel, (struct frame){.type = FRAME_REWIND},
                    RING_SIZE - channel->out.tail % RING_SIZE);
        notify_unless_polled(channel);
    } else {
        channel->out.extent *= 2;
    }
    set_limit(channel);
}

static NOINLINE bool find_room(struct shm_channel *channel, size_t span)
{
    shm_read_head(channel);
    while (channel->out.tail + span > end_of_extent(channel))
        rewind_or_grow(channel, span);
    return channel->out.tail + span <= channel->out.limit || block(channel);
}

ALWAYS_INLINE void *shm_reserve(struct channel *base, size_t size)
{
    struct shm_channel *channel = shm_channel_of(base);
    size_t span = ring_span(size);
    if (unlikely(channel->out.tail + span > channel->out.limit) && !find_room(channel, span))
        return NULL;
    return (char *)ring_word(channel->out.ring, channel->out.tail) + sizeof(struct frame);
}

static bool send_in_pool(struct shm_channel *channel, struct frame frame, const void *header,
                         const struct buffer *payload, size_t offset, size_t size)
{
    struct wire_in_pool *reference = shm_reserve(&channel->channel, sizeof *reference);
    size_t lead = round_up(frame.size, CACHE_LINE); /* the payload starts a line */
    char *room = reference ? shm_pool_room(channel, lead + size) : NULL;
    if (!room)
        return false;
    char *body = room + lead - frame.size;
    channel->cell_used += lead + round_up(size, CACHE_LINE) + CELL_GAP;
    memcpy(body, header, frame.size);
    stores_copy(&channel->stores, room + lead, payload, offset, size);
    frame.size += (uint32_t)size;
    *reference = (struct wire_in_pool){frame, (uint32_t)(body - channel->shm->segment->cells)};
    shm_commit(&channel->channel, (struct frame){sizeof *reference, FRAME_IN_POOL, 0, 0});
    channel->cells[channel->cell_count - 1].due = channel->out.tail;
    return true;
}

static bool send_in_ring(struct shm_channel *channel, struct frame frame, const void *header,
                         const struct buffer *payload, size_t offset, size_t size)
{
    char *body = shm_reserve(&channel->channel, frame.size + size);
    if (!body)
        return false;
    /* The first line is the one that the receiver is polling: write it last. */
    buffer_read(payload, offset, body + frame.size, size);
    memcpy(body, header, frame.size);
    frame.size += (uint32_t)size;
    shm_commit(&channel->channel, frame);
    return true;
}

bool shm_send_up_to(struct shm_channel *channel, struct frame frame, const void *header,
                    const struct buffer *payload, size_t *offset, size_t size)
{
    if (size <= PAYLOAD_INLINE || !send_in_pool(channel, frame, header, payload, *offset, size)) {
        if (size > PAYLOAD_ASSURED && channel->cell_count >= CELLS_ENOUGH)
            return block(channel);
        /* Stopped receivers may hold the whole pool. The ring is this peer's alone. */
        size = min_u64(size, PAYLOAD_ASSURED);
        if (!send_in_ring(channel, frame, header, payload, *offset, size))
            return false;
    }
    *offset += size;
    return true;
}

/* In a dialogue the sender now waits, and the next message is likely to be like this one. */
static void prefetch_pool_lines(struct shm_channel *channel, size_t size)
{
    volatile char *room =
        stores_go_to_cache(&channel->stores) ? shm_pool_room(channel, size) : NULL;
    for (size_t at = 0; room && at < size; at += CACHE_LINE)
        room[at] = 0;
}

bool shm_send_part(struct channel *base, struct frame frame, const void *header,
                   const struct buffer *payload, size_t *offset, size_t end)
{
    struct shm_channel *channel = shm_channel_of(base);
    size_t part = end >= 2 * (size_t)LONG_PART ? LONG_PART : SHORT_PART;
    if (!shm_send_up_to(channel, frame, header, payload, offset, min_u64(end - *offset, part)))
        return false;
    if (*offset == end && end > PAYLOAD_INLINE && channel->out.unanswered <= divide_up(end, part))
        prefetch_pool_lines(channel, CACHE_LINE + min_u64(end, part));
    return true;
}

/* Asks the receivers of full rings for a wake-up. False if one has made room already. */
bool shm_await_space(struct shm *shm)
{
    bool all_full = true;
    list_for_each_safe (link, &shm->blocked) {
        struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, blocked_link);
        struct ring *ring = channel->out.ring;
        atomic_store(&ring->wants_space, true); /* before the load; pairs with flush_head() */
        if (atomic_load(&ring->head) != channel->out.blocked_at) {
            list_detach(link);
            all_full = false;
        }
    }
    return all_full;
}
