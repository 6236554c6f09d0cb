/* Writing to a ring, and lending cells of the pool for longer bodies. */
#include "transport/shm/channel.h"

#include "base/barrier.h"
#include "base/copy.h"

enum {
    PART_MAX = 8 * KIB, /* the receiver copies one part out while the next goes in */
    WRITE_AHEAD = 4 * CACHE_LINE,
};

static void read_head(struct shm_channel *channel)
{
    uint64_t head = atomic_load_explicit(&channel->out.ring->head, memory_order_acquire);
    channel->out.head = min_u64(head, channel->out.tail);
}

static bool starve(struct shm_channel *channel)
{
    channel->out.starved_at = channel->out.head;
    list_append_once(&channel->shm->starved, &channel->starved_link);
    return false;
}

static NOINLINE bool find_room(struct shm_channel *channel, size_t span)
{
    read_head(channel);
    return channel->out.tail + span - channel->out.head <= RING_SIZE || starve(channel);
}

ALWAYS_INLINE void *shm_reserve(struct channel *base, size_t size)
{
    struct shm_channel *channel = shm_channel_of(base);
    size_t span = ring_span(size);
    if (unlikely(channel->out.tail + span - channel->out.head > RING_SIZE) &&
        !find_room(channel, span))
        return NULL;
    return (char *)ring_word(channel->out.ring, channel->out.tail) + sizeof(struct frame);
}

static NOINLINE void alert_receiver(struct shm_channel *channel)
{
    struct ring *ring = channel->out.ring;
    barrier_full(); /* the frame before the test; pairs with the arming in receive.c */
    if (!(atomic_load_explicit(&ring->wake, memory_order_relaxed) & WAKE_ARMED) ||
        !(atomic_fetch_and(&ring->wake, ~(unsigned)WAKE_ARMED) & WAKE_ARMED))
        return;
    struct home *home = channel->far_home;
    unsigned bell = atomic_load(&ring->bell) - 1;
    if (home && bell < BELL_WORDS * 64) {
        atomic_fetch_or(&home->bells[bell / 64], (uint64_t)1 << bell % 64);
        atomic_fetch_or(&home->summary, (uint64_t)1 << bell / 64);
        if (!atomic_load(&home->asleep) || !atomic_exchange(&home->asleep, false))
            return;
    }
    send_wake_byte(&channel->out_socket);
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

ALWAYS_INLINE void shm_commit(struct channel *base, struct frame frame)
{
    struct shm_channel *channel = shm_channel_of(base);
    struct ring *ring = channel->out.ring;
    uint64_t position = channel->out.tail;
    uint64_t next = channel->out.tail = position + ring_span(frame.size);
    if (next < channel->out.dirty_until)
        clear_stale_line(ring, next);
    if (next - position > CACHE_LINE)
        channel->out.dirty_until = next + RING_SIZE;

    frame.lap = ring_lap(position);
    atomic_store_explicit(ring_word(ring, position), (union frame_word){frame}.word,
                          memory_order_release);
    /* Take the lines of the next frame from the receiver now. In a dialogue that leaves out the
     * first two, which the receiver is about to poll, and would only fetch twice. */
    if (channel->out.unanswered)
        prefetch_to_write(ring_word(ring, next + WRITE_AHEAD));
    else
        for (size_t at = APART; at < next - position; at += CACHE_LINE)
            prefetch_to_write((char *)ring_word(ring, next) + at);
    channel->out.unanswered = true;
    barrier_light(); /* enough without WAKE_FENCE: the receiver then arms with a heavy barrier */
    if (unlikely(atomic_load_explicit(&ring->wake, memory_order_relaxed)))
        alert_receiver(channel);
}

void shm_return_cells(struct shm_channel *channel, uint64_t head)
{
    struct shm *shm = channel->shm;
    size_t due = 0;
    for (; due < channel->loan_count && channel->loans[due].due <= head; due++)
        shm->free_cells[shm->free_cell_count++] = channel->loans[due].cell;
    channel->loan_count -= due;
    memmove(channel->loans, channel->loans + due, channel->loan_count * sizeof *channel->loans);
    if (channel->loan_count == 0)
        list_detach(&channel->borrower_link);
}

static void collect_from(struct shm_channel *channel)
{
    read_head(channel);
    shm_return_cells(channel, channel->out.head);
}

static bool borrow_cell(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    if (channel->loan_count == CELLS_PER_PEER)
        collect_from(channel);
    if (shm->free_cell_count == 0) {
        list_for_each_safe (link, &shm->borrowers)
            collect_from(CONTAINER_OF(link, struct shm_channel, borrower_link));
    }
    if (channel->loan_count == CELLS_PER_PEER || shm->free_cell_count == 0)
        return false;
    channel->loans[channel->loan_count++].cell = shm->free_cells[--shm->free_cell_count];
    channel->cell_used = 0;
    list_append_once(&shm->borrowers, &channel->borrower_link);
    return true;
}

static void fill(char *body, struct frame *frame, const void *header, const struct buffer *payload,
                 size_t *offset, size_t size)
{
    memcpy(body, header, frame->size);
    if (payload->count == 1 && size > 0)
        copy_vector(body + frame->size, (const char *)payload->pieces[0].iov_base + *offset, size);
    else
        buffer_read(payload, *offset, body + frame->size, size);
    frame->size += (uint32_t)size;
    *offset += size;
}

static bool send_in_pool(struct shm_channel *channel, struct frame frame, const void *header,
                         const struct buffer *payload, size_t *offset, size_t size)
{
    struct wire_in_pool *reference = shm_reserve(&channel->channel, sizeof *reference);
    size_t lead = round_up(frame.size, CACHE_LINE); /* the payload starts a line */
    bool fits = channel->loan_count > 0 && channel->cell_used + lead + size <= CELL_SIZE;
    if (!reference || (!fits && !borrow_cell(channel)))
        return false;
    struct loan *loan = &channel->loans[channel->loan_count - 1];
    size_t body = (size_t)loan->cell * CELL_SIZE + channel->cell_used + lead - frame.size;
    channel->cell_used += lead + round_up(size, CACHE_LINE);

    fill(channel->shm->home->cells + body, &frame, header, payload, offset, size);
    *reference = (struct wire_in_pool){frame, (uint32_t)body};
    shm_commit(&channel->channel, (struct frame){sizeof *reference, FRAME_IN_POOL, 0, 0});
    loan->due = channel->out.tail;
    return true;
}

bool shm_send_up_to(struct shm_channel *channel, struct frame frame, const void *header,
                    const struct buffer *payload, size_t *offset, size_t size)
{
    if (size > PAYLOAD_ASSURED && send_in_pool(channel, frame, header, payload, offset, size))
        return true;
    if (size > PAYLOAD_ASSURED && channel->loan_count == CELLS_PER_PEER)
        return starve(channel);
    /* Stopped receivers may hold the whole pool. The ring is this peer's alone. */
    size = min_u64(size, PAYLOAD_ASSURED);
    char *body = shm_reserve(&channel->channel, frame.size + size);
    if (!body)
        return false;
    fill(body, &frame, header, payload, offset, size);
    shm_commit(&channel->channel, frame);
    return true;
}

bool shm_send_part(struct channel *channel, struct frame frame, const void *header,
                   const struct buffer *payload, size_t *offset, size_t end)
{
    return shm_send_up_to(shm_channel_of(channel), frame, header, payload, offset,
                          min_u64(end - *offset, PART_MAX));
}

/* Asks the receivers of full rings for a wake-up. False if one has made room already. */
bool shm_await_space(struct shm *shm)
{
    bool all_full = true;
    list_for_each_safe (link, &shm->starved) {
        struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, starved_link);
        struct ring *ring = channel->out.ring;
        atomic_store(&ring->wants_space, true); /* before the load; pairs with settle() */
        if (atomic_load(&ring->head) != channel->out.starved_at) {
            list_detach(link);
            all_full = false;
        }
    }
    return all_full;
}
