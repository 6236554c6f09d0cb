#include "engine/peer.h"

/* A saturating counter, as in a branch predictor: one surprise, such as an interrupt, does not stop
 * the batching, and two in a row do. */
enum { CONFIDENT = 2, CONFIDENCE_MAX = 4, SURPRISE = 2 };

static uint64_t deadline_of(const struct batch *batch)
{
    return atomic_load_explicit(&batch->deadline, memory_order_relaxed);
}

static void set_deadline(struct batch *batch, uint64_t deadline)
{
    atomic_store_explicit(&batch->deadline, deadline, memory_order_relaxed);
}

void batch_init(struct batch *batch)
{
    *batch = (struct batch){.burst = 1, .deadline = NEVER};
}

/* ---- Learning how bursts end ---- */

/* The nearest length, from the present one on, at which the application may go away. */
static uint64_t next_end(const struct batch *batch, uint64_t now)
{
    uint64_t nearest = UINT64_MAX;
    for (const struct burst_end *end = batch->ends; end < batch->ends + BURST_ENDS; end++)
        if (now < end->expiry && end->repeats >= batch->repeats)
            nearest = min_u64(nearest, end->repeats);
    return nearest;
}

/* The record of the present length, or else the one that is worth least. */
static struct burst_end *record_for(struct batch *batch)
{
    struct burst_end *oldest = batch->ends;
    for (struct burst_end *end = batch->ends; end < batch->ends + BURST_ENDS; end++) {
        if (end->repeats == batch->repeats)
            return end;
        if (end->expiry < oldest->expiry)
            oldest = end;
    }
    return oldest;
}

static void gain_confidence(struct batch *batch)
{
    bool saves_a_write = batch->repeats > 1;
    if (saves_a_write && batch->confidence < CONFIDENCE_MAX)
        batch->confidence++;
}

/* An absence may be an interrupt or another process's turn. So caution lasts in proportion to it,
 * and longer only once a long one has recurred at the same length. */
static void learn_from_absence(struct worker *worker, uint64_t absence, uint64_t now)
{
    struct batch *batch = &worker->batch;
    struct burst_end *end = record_for(batch);
    bool has_recurred = end->repeats == batch->repeats;
    bool was_foreseen = has_recurred && now - absence < end->expiry;
    bool is_long = absence >= worker->settings.helper_interval_ns;
    uint64_t caution = min_u64(absence * tuning.batch_caution, tuning.batch_memory);
    uint64_t expiry =
        now + (has_recurred && is_long && end->was_long ? tuning.batch_memory : caution);
    if (!has_recurred || expiry > end->expiry)
        *end = (struct burst_end){batch->repeats, expiry, is_long};

    if (batch->repeats > tuning.long_burst) {
        gain_confidence(batch);
    } else if (!was_foreseen) {
        batch->confidence -= (unsigned)min_u64(batch->confidence, SURPRISE);
        if (is_long && (batch->has_held || now < batch->paused_until))
            batch->paused_until = now + caution;
    }
}

static bool has_paused(const struct batch *batch, uint64_t now)
{
    return now - batch->checked_at > tuning.burst_gap;
}

/* ---- Writing ---- */

bool batch_is_overdue(const struct worker *worker)
{
    return deadline_of(&worker->batch) < worker_now(worker);
}

void batch_flush(struct worker *worker)
{
    struct batch *batch = &worker->batch;
    if (deadline_of(batch) == NEVER)
        return;
    set_deadline(batch, NEVER);
    batch->next_check = 0;
    list_for_each (link, &worker->identities)
        transport_write(&CONTAINER_OF(link, struct identity, link)->transport);
}

void batch_end_burst(struct worker *worker, uint64_t now)
{
    struct batch *batch = &worker->batch;
    batch->burst++;
    if (likely(batch->repeats == 0))
        return;
    batch_flush(worker);
    if (has_paused(batch, now))
        learn_from_absence(worker, now - batch->checked_at, now);
    else
        gain_confidence(batch);
    batch->repeats = batch->next_check = batch->stride = 0;
    batch->has_held = false;
}

ALWAYS_INLINE bool worker_is_in_burst(const struct worker *worker)
{
    return worker->batch.repeats > 0;
}

ALWAYS_INLINE void worker_end_burst(struct worker *worker)
{
    if (unlikely(worker_is_in_burst(worker)))
        batch_end_burst(worker, worker_now(worker));
}

/* ---- Holding ---- */

static bool may_hold(const struct batch *batch, uint64_t now)
{
    bool expects_poll = batch->confidence >= CONFIDENT && now >= batch->paused_until;
    return (expects_poll || batch->repeats > tuning.long_burst) && now < deadline_of(batch) &&
           next_end(batch, now) != batch->repeats;
}

static void hold(struct worker *worker, uint64_t now)
{
    struct batch *batch = &worker->batch;
    if (deadline_of(batch) == NEVER) {
        set_deadline(batch, now + tuning.batch_delay);
        if (helper_stay_alert(worker))
            now = worker_now(worker); /* its system call is no pause */
    }
    batch->has_held = true;
    batch->stride = next_stride(batch->stride, now - batch->checked_at);
    batch->next_check = min_u64(batch->repeats + batch->stride, next_end(batch, now));
    batch->checked_at = now;
}

/* Returns whether the send is held. */
static bool join_burst(struct worker *worker, struct channel *channel)
{
    struct batch *batch = &worker->batch;
    uint64_t now = worker_now(worker);
    if (has_paused(batch, now))
        batch_end_burst(worker, now);
    bool is_repeat = channel->burst == batch->burst;
    batch->repeats += is_repeat;
    if (!may_hold(batch, now)) {
        batch_flush(worker);
        return false;
    }
    if (!is_repeat || channel_unwritten(channel) >= tuning.batch_size)
        return false;
    hold(worker, now);
    return true;
}

static NOINLINE void push_by_clock(struct worker *worker, struct channel *channel)
{
    struct batch *batch = &worker->batch;
    if (batch->is_gathering)
        return;
    bool is_lone = batch->repeats == 0 && channel->burst != batch->burst;
    if (!is_lone && worker->settings.helper && join_burst(worker, channel))
        return;
    channel_write(channel);
    if (unlikely(channel_is_blocked(channel)))
        progress_attend_to_socket(peer_of(channel));
    else
        channel->was_blocked = false;
    channel->burst = batch->burst;
    batch->checked_at = worker_now(worker); /* after the write, which is no pause */
}

ALWAYS_INLINE void channel_push(struct channel *channel)
{
    worker_assert_locked(peer_of(channel)->worker);
    if (!channel_is_buffered(channel))
        return;
    struct worker *worker = peer_of(channel)->worker;
    struct batch *batch = &worker->batch;
    if (likely(channel->burst == batch->burst && batch->repeats + 1 < batch->next_check))
        batch->repeats++;
    else
        push_by_clock(worker, channel);
}

void remote_gather(struct remote remote)
{
    remote.peer->worker->batch.is_gathering = true;
}

void remote_release(struct remote remote, bool at_once)
{
    struct channel *channel = remote.peer->channel;
    remote.peer->worker->batch.is_gathering = false;
    if (channel && at_once)
        channel_write(channel);
    else if (channel)
        channel_push(channel);
}
