/* How a receiver learns of frames. It polls a bounded number of busy rings, and the senders of all
 * others ring its doorbell, so a poll costs the same with any number of peers.
 *
 * A sender stores a frame and then tests `is_polled`, with no fence between. So as the receiver
 * clears that flag, one last frame may be on its way unannounced, in the sender's store buffer. The
 * receiver therefore demotes a ring in two steps: it clears the flag, and goes on polling for a
 * grace period. membarrier(2) would do at once, but interrupts every busy core of the host. */
#include "transport/shm/channel.h"

#include "base/barrier.h"
#include "base/tuning.h"

#include <stdlib.h>

/* A store buffer drains within microseconds, and at once if its thread or virtual CPU is stopped.
 * Delivery depends on this, so it cannot be tuned. */
#define GRACE_PERIOD (2 * MSEC)

/* ---- The sender ---- */

/* Returns whether the receiver must be woken. */
static bool ring_doorbell(struct shm_segment *segment, unsigned index)
{
    uint64_t bit = (uint64_t)1 << index % 64, word_bit = (uint64_t)1 << index / 64;
    atomic_fetch_or(&segment->doorbell[index / 64], bit);
    if (!(atomic_load(&segment->summary) & word_bit))
        atomic_fetch_or(&segment->summary, word_bit);
    return atomic_load(&segment->asleep);
}

NOINLINE void shm_notify_receiver(struct shm_channel *channel)
{
    struct ring *ring = channel->out.ring;
    unsigned index = atomic_load_explicit(&ring->doorbell_bit, memory_order_relaxed) - 1;
    bool has_doorbell = channel->peer_segment && index < DOORBELL_BITS;
    /* Every sender wakes it for itself: another may be stopped, or have lost its socket. */
    bool must_wake = !has_doorbell || ring_doorbell(channel->peer_segment, index);
    if (must_wake && atomic_exchange(&ring->wants_byte, false))
        shm_send_wake_byte(channel);
}

/* ---- The receiver ---- */

static void promote(struct shm_channel *channel)
{
    channel->shm->polled_count += list_empty(&channel->polled_link);
    list_append_once(&channel->shm->polled, &channel->polled_link);
    channel->in.polled_until = NEVER;
    channel->in.was_active = true; /* spares it the next sweep */
    atomic_store_explicit(&channel->in.ring->is_polled, true, memory_order_relaxed);
}

/* A ring that only ever wakes this worker is not promoted: each demotion would cost a timer. */
static void on_notified(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    bool is_repeat = channel->in.notified_in == shm->sleeps;
    bool has_place = !list_empty(&channel->polled_link) || shm->polled_count < tuning.polled_rings;
    channel->in.notified_in = shm->sleeps;
    if (is_repeat && has_place) {
        promote(channel);
    } else {
        channel->in.is_notified = true;
        mark_busy(channel);
    }
}

NOINLINE void shm_answer_doorbell(struct shm *shm)
{
    struct shm_segment *segment = shm->segment;
    for (uint64_t words = atomic_exchange(&segment->summary, 0); words; words &= words - 1) {
        size_t word = (size_t)__builtin_ctzll(words);
        for (uint64_t bits = atomic_exchange(&segment->doorbell[word], 0); bits; bits &= bits - 1) {
            size_t index = word * 64 + (size_t)__builtin_ctzll(bits);
            if (index < shm->doorbell_bits && shm->by_doorbell_bit[index])
                on_notified(shm->by_doorbell_bit[index]);
        }
    }
}

void shm_answer_wake_byte(struct shm_channel *channel)
{
    /* An exchange, to see the frames of a sender that found it clear. */
    atomic_exchange(&channel->in.ring->wants_byte, true);
    if (!channel->doorbell_bit) {
        on_notified(channel);
        return;
    }
    channel->in.is_notified = true; /* and the doorbell counts it towards promotion */
    mark_busy(channel);
}

bool shm_assign_doorbell_bit(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    size_t index = 0;
    while (index < shm->doorbell_bits && shm->by_doorbell_bit[index])
        index++;
    if (index == DOORBELL_BITS)
        return false;
    if (index == shm->doorbell_bits) {
        struct shm_channel **grown = realloc(shm->by_doorbell_bit, (index + 1) * sizeof(void *));
        if (!grown)
            return false;
        shm->by_doorbell_bit = grown;
        shm->doorbell_bits++;
    }
    shm->by_doorbell_bit[index] = channel;
    channel->doorbell_bit = (unsigned)index + 1;
    atomic_store(&channel->in.ring->doorbell_bit, channel->doorbell_bit);
    return true;
}

void shm_stop_receiving(struct shm_channel *channel)
{
    if (channel->doorbell_bit)
        channel->shm->by_doorbell_bit[channel->doorbell_bit - 1] = NULL;
    channel->shm->polled_count -= !list_empty(&channel->polled_link);
    /* The link keeps its successor, for a poll that is standing on it. */
    list_remove(&channel->polled_link);
}

static bool is_demoted(const struct shm_channel *channel)
{
    return channel->in.polled_until != NEVER;
}

static void demote(struct shm_channel *channel)
{
    atomic_store(&channel->in.ring->is_polled, false);
    barrier_full(); /* the grace period starts once the sender can see that */
    channel->in.polled_until = clock_now() + GRACE_PERIOD;
}

/* False if the ring has a frame. */
static bool drop_after_grace(struct shm_channel *channel, uint64_t now)
{
    if (!shm_ring_is_drained(channel))
        return false;
    if (now >= channel->in.polled_until) {
        list_detach(&channel->polled_link);
        channel->shm->polled_count--;
    }
    return true;
}

/* One ring stays, as the last sender is the likeliest to send next. */
void shm_sweep(struct shm *shm)
{
    bool keeps_one = false;
    list_for_each_safe (link, &shm->polled) {
        struct shm_channel *channel = polled_channel(link);
        if (is_demoted(channel))
            drop_after_grace(channel, clock_now());
        else if (channel->in.was_active || (!keeps_one && link->next == &shm->polled))
            keeps_one = true;
        else
            demote(channel);
        channel->in.was_active = false;
    }
}

uint64_t shm_demote_all(struct shm *shm, uint64_t now)
{
    uint64_t last_grace_ends = 0;
    shm->sleeps++;
    list_for_each_safe (link, &shm->polled) {
        struct shm_channel *channel = polled_channel(link);
        if (!is_demoted(channel))
            demote(channel);
        if (!drop_after_grace(channel, now))
            return 0;
        last_grace_ends = max_u64(last_grace_ends, channel->in.polled_until);
    }
    return list_empty(&shm->polled) ? NEVER : last_grace_ends;
}
