#include "engine/credit.h"

#include "base/clock.h"
#include "base/tuning.h"
#include "engine/peer.h"

enum {
    COST_MAX = INJECT_MAX + CREDIT_PER_MESSAGE, /* of a message that must wait for credit */
    FREE_SHARE = 8, /* a window may grow at once to an eighth of what the others leave */
};
_Static_assert(CREDIT_MIN / 2 >= COST_MAX, "half of the minimum ends a peer's starvation");

/* Far above any window, and far below an overflow. */
#define CREDIT_MAX (INT64_C(1) << 48)

static size_t excess(size_t amount, size_t limit)
{
    return amount > limit ? amount - limit : 0;
}

static struct budget *budget_of(const struct peer *peer)
{
    return &peer->worker->budget;
}

static size_t committed(const struct budget *budget)
{
    return budget->stored + budget->reserved;
}

static size_t room_for_windows(const struct budget *budget)
{
    return excess(tuning.unexpected_budget / 2, budget->reserved);
}

size_t budget_room(const struct budget *budget)
{
    size_t room = excess(tuning.unexpected_budget, committed(budget));
    return room >= CREDIT_MIN ? room : 0;
}

void budget_init(struct budget *budget)
{
    *budget = (struct budget){.lowest = SIZE_MAX};
    list_init(&budget->windows);
    list_init(&budget->starved);
}

static void send_amount(struct peer *peer, enum frame_type type, uint8_t flags, uint64_t amount)
{
    struct wire_count count = {amount};
    peer_reply(peer, (struct frame){.size = sizeof count, .type = (uint8_t)type, .flags = flags},
               &count);
    channel_urge(peer->channel);
}

/* ---- The sender ---- */

bool credit_on_grant(struct peer *peer, uint64_t amount, bool is_overdraft)
{
    struct credit *credit = &peer->credit;
    if (amount > CREDIT_MAX || (credit->available += (int64_t)amount) > CREDIT_MAX)
        return false;
    credit->is_overdraft = is_overdraft;
    if (peer->request_count > 0)
        peer_mark_busy(peer);
    return true;
}

void credit_on_reclaim(struct peer *peer)
{
    int64_t spare = peer->credit.available - CREDIT_MIN;
    uint64_t amount = spare > 0 ? (uint64_t)spare : 0;
    peer->credit.available -= (int64_t)amount;
    send_amount(peer, FRAME_CREDIT_RETURN, 0, amount);
}

/* ---- Granting ---- */

static int64_t outstanding(const struct credit *credit)
{
    return credit->until_refill + credit->refill_mark;
}

static void set_reserved(struct peer *peer, size_t reserved)
{
    struct budget *budget = budget_of(peer);
    budget->reserved -= excess(peer->credit.reserved, CREDIT_MIN);
    budget->reserved += excess(reserved, CREDIT_MIN);
    peer->credit.reserved = reserved;
}

/* The next refill comes early, so that a steady sender never runs dry. */
static void set_outstanding(struct peer *peer, int64_t amount)
{
    struct credit *credit = &peer->credit;
    int64_t mark = amount - amount / 4;
    credit->refill_mark = mark > COST_MAX ? mark : COST_MAX;
    credit->until_refill = amount - credit->refill_mark;
    if (amount < COST_MAX)
        list_append_once(&budget_of(peer)->starved, &credit->starved_link);
    else
        list_detach(&credit->starved_link);
}

/* What the peer should have. Credit that its messages did not turn into stored bytes is always
 * returned, so a full budget does not slow the peers whose messages are expected. */
static size_t entitlement(const struct peer *peer, size_t room)
{
    const struct credit *credit = &peer->credit;
    size_t share = max_u64(credit->reserved, CREDIT_MIN) + room_for_windows(budget_of(peer));
    size_t amount = min_u64(min_u64(credit->window, share), credit->reserved + room);
    return max_u64(amount, excess(CREDIT_MIN, credit->stored));
}

/* Takes at most `room` more of the budget. */
static void grant(struct peer *peer, size_t room, bool is_overdraft)
{
    struct credit *credit = &peer->credit;
    int64_t left = outstanding(credit);
    int64_t due = (int64_t)entitlement(peer, room);
    int64_t amount = due > left ? due - left : 0;
    set_reserved(peer, (size_t)(left + amount));

    bool is_overdrawn = is_overdraft || (credit->is_overdrawn && room == 0);
    bool is_worth_a_frame = amount > 0 && (left < COST_MAX || amount >= due / 4);
    if (is_worth_a_frame || is_overdrawn != credit->is_overdrawn) {
        send_amount(peer, FRAME_CREDIT, is_overdrawn ? FLAG_OVERDRAFT : 0, (uint64_t)amount);
        credit->is_overdrawn = is_overdrawn;
        left += amount;
    }
    set_outstanding(peer, left);
}

static void grant_within_budget(struct peer *peer)
{
    struct budget *budget = budget_of(peer);
    size_t room = budget_room(budget);
    if (room > 0)
        budget->lowest = SIZE_MAX;
    grant(peer, room, false);
}

static struct peer *first_starved(const struct budget *budget)
{
    return list_first(&budget->starved, struct peer, credit.starved_link);
}

static void feed_starved(struct budget *budget)
{
    while (unlikely(!list_empty(&budget->starved)) && budget_room(budget) > 0)
        grant_within_budget(first_starved(budget));
}

/* ---- Windows ---- */

/* A peer counts as idle once it has sat out two refills for each session. So peers that take turns
 * leave each other's windows alone. */
static void reclaim_idle_window(struct budget *budget)
{
    if (list_empty(&budget->windows))
        return;
    struct peer *peer = list_first(&budget->windows, struct peer, credit.window_link);
    if (budget->refills - peer->credit.last_refill <= 2 * budget->sessions)
        return;
    list_detach(&peer->credit.window_link);
    peer->credit.window = CREDIT_MIN;
    peer_reply(peer, (struct frame){.type = FRAME_CREDIT_RECLAIM}, NULL);
    channel_urge(peer->channel);
}

static NOINLINE void refill(struct peer *peer, size_t wanted_window)
{
    struct budget *budget = budget_of(peer);
    struct credit *credit = &peer->credit;
    size_t spare = room_for_windows(budget);
    size_t most = max_u64(credit->reserved, CREDIT_MIN) + spare;
    size_t wanted = max_u64(max_u64(wanted_window, credit->window), spare / FREE_SHARE);
    wanted = min_u64(wanted, tuning.credit_window_max);
    list_detach(&credit->window_link);
    if (wanted > most)
        reclaim_idle_window(budget);
    credit->window = max_u64(credit->window, min_u64(wanted, most));
    credit->last_refill = ++budget->refills;
    if (credit->window > CREDIT_MIN)
        list_append(&budget->windows, &credit->window_link);
    grant_within_budget(peer);
}

void credit_open_window(struct peer *peer)
{
    if (peer->credit.last_refill == 0)
        refill(peer, 0);
}

ALWAYS_INLINE void credit_on_message(struct peer *peer, size_t payload_size)
{
    struct credit *credit = &peer->credit;
    if (unlikely((credit->until_refill -= credit_cost(payload_size)) < 0))
        refill(peer, 2 * credit->window);
}

void credit_on_shortage(struct peer *peer, size_t size)
{
    refill(peer, 2 * (size_t)credit_cost(min_u64(size, EAGER_MAX)));
}

bool credit_on_return(struct peer *peer, uint64_t amount)
{
    struct credit *credit = &peer->credit;
    int64_t left = outstanding(credit);
    if (amount > (uint64_t)(left > 0 ? left : 0))
        return false;
    credit->until_refill -= (int64_t)amount;
    grant_within_budget(peer);
    feed_starved(budget_of(peer));
    return true;
}

void credit_open(struct peer *peer)
{
    struct credit *credit = &peer->credit;
    *credit =
        (struct credit){.available = CREDIT_MIN, .window = CREDIT_MIN, .stored = credit->stored};
    list_init(&credit->window_link);
    list_init(&credit->starved_link);
    set_reserved(peer, CREDIT_MIN);
    set_outstanding(peer, CREDIT_MIN);
    budget_of(peer)->sessions++;
}

void credit_close(struct peer *peer)
{
    list_detach(&peer->credit.window_link);
    list_detach(&peer->credit.starved_link);
    set_reserved(peer, 0);
    budget_of(peer)->sessions--;
    if (budget_of(peer)->destination == peer)
        budget_of(peer)->destination = NULL;
    feed_starved(budget_of(peer));
}

/* ---- Stored messages ---- */

void credit_store_unpaid(struct peer *peer, size_t bytes)
{
    peer->credit.stored += bytes;
    budget_of(peer)->stored += bytes;
    stats_note_unexpected_bytes(peer->worker->stats, budget_of(peer)->stored);
}

void credit_store(struct peer *peer, size_t bytes)
{
    set_reserved(peer, excess(peer->credit.reserved, bytes));
    credit_store_unpaid(peer, bytes);
}

void credit_release(struct peer *peer, size_t bytes)
{
    struct budget *budget = budget_of(peer);
    peer->credit.stored -= bytes;
    budget->stored -= bytes;
    if (likely(list_empty(&budget->starved)))
        return;
    feed_starved(budget);
    if (peer->channel && !list_empty(&peer->credit.starved_link) &&
        peer->credit.stored <= CREDIT_MIN / 2)
        grant_within_budget(peer);
}

/* ---- Overdrafts ---- */

/* In proportion to the application's polls: one that only tests between steps of work gets little.
 */
static size_t overdraft_earned(const struct worker *worker)
{
    size_t polls = worker_polls(worker) - worker->budget.polls_seen;
    bool is_blocked =
        worker->sleepers > 0 || worker->helper.has_sleeper || worker->is_finishing_sends;
    return is_blocked ? tuning.credit_window_max
                      : min_u64(polls * CREDIT_MIN, tuning.credit_window_max);
}

/* Two ranks that wait for each other must not be patient. A longer cycle cannot be told from a
 * pipeline, and pays with a pause. */
static uint64_t overdraft_delay(const struct budget *budget)
{
    const struct peer *next = budget->destination;
    bool is_relay = next && (!list_empty(&next->unfunded) || next->open_sources > 0) &&
                    list_empty(&next->credit.starved_link);
    return is_relay ? tuning.relay_overdraft_delay : tuning.overdraft_delay;
}

uint64_t budget_deadline(const struct worker *worker)
{
    const struct budget *budget = &worker->budget;
    return !list_empty(&budget->starved) && overdraft_earned(worker) > 0
               ? budget->lowest_at + overdraft_delay(budget)
               : NEVER;
}

static void grant_overdrafts(struct budget *budget, size_t total)
{
    while (total >= CREDIT_MIN && !list_empty(&budget->starved)) {
        struct peer *peer = first_starved(budget);
        grant(peer, total, true);
        total = excess(total, peer->credit.reserved);
    }
}

void budget_tick(struct worker *worker, uint64_t now)
{
    struct budget *budget = &worker->budget;
    if (now < budget_deadline(worker))
        return;
    if (committed(budget) < budget->lowest)
        budget->lowest_at = now;
    else
        grant_overdrafts(budget, overdraft_earned(worker));
    budget->lowest = committed(budget);
    budget->polls_seen = worker_polls(worker);
}
