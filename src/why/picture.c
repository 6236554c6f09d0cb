#include "why/picture.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/process.h"

#include <stdlib.h>

#define SHORTEST_PROOF (200 * MSEC) /* far longer than any chain of replies inside a host */
#define BUSY_SHARE 0.05             /* of a core, above which threads count as computing */
#define POLLING_SHARE 0.75          /* of the time, above which a rank does nothing but poll */
#define STRAGGLER_LEAD 0.25         /* by which its share of waiting is below the median */

const char *condition_name(enum condition condition)
{
#define AS_TEXT(name, text) text,
    static const char *const names[] = {CONDITIONS(AS_TEXT)};
#undef AS_TEXT
    return names[condition];
}

/* ---- One rank ---- */

static double rise(uint64_t before, uint64_t now, uint64_t interval)
{
    return now > before ? (double)(now - before) / (double)interval : 0;
}

static bool is_still(const struct rank *rank)
{
    const struct status *before = rank->before, *now = rank->status;
    unsigned both = before->flags & now->flags;
    if (before->steps != now->steps)
        return false;
    if (both & STATUS_IS_FINISHING)
        return true;
    return both & STATUS_IS_WAITING && before->waiting_since == now->waiting_since &&
           (both & STATUS_IS_BLOCKED || rank->waiting >= POLLING_SHARE);
}

static bool is_blocked(const struct rank *rank)
{
    const struct status *before = rank->before, *now = rank->status;
    unsigned both = before->flags & now->flags, either = before->flags | now->flags;
    if (!rank->is_still || either & STATUS_IS_MOVING || now->time - before->time < SHORTEST_PROOF)
        return false;
    return both & STATUS_IS_FINISHING ||
           (both & STATUS_IS_BLOCKED && !(either & STATUS_HAS_THREADS) &&
            before->waiting_threads == now->waiting_threads);
}

struct rank rank_judge(const struct status *before, const struct status *now)
{
    struct rank rank = {.status = now};
    bool is_runnable = now->flags & STATUS_IS_RUNNABLE;
    if (before && before->time < now->time) {
        uint64_t interval = now->time - before->time;
        double cpu = rise(before->cpu_time, now->cpu_time, interval);
        rank.before = before;
        rank.waiting = rise(before->waited, now->waited, interval);
        rank.waiting = rank.waiting < 1 ? rank.waiting : 1;
        rank.operation_rate = rise(before->operations, now->operations, interval) * SEC;
        rank.byte_rate = rise(before->bytes, now->bytes, interval) * SEC;
        rank.is_still = is_still(&rank);
        rank.is_blocked = is_blocked(&rank);
        double polling = rise(before->waiters_cpu_time, now->waiters_cpu_time, interval);
        rank.is_busy = rank.is_still
                           ? now->waiting_threads > 0 && before->waiting_threads > 0 &&
                                 cpu - polling > BUSY_SHARE
                           : cpu > BUSY_SHARE || is_runnable || before->steps != now->steps;
    } else {
        rank.waiting = now->flags & STATUS_IS_WAITING ? 1 : 0;
        rank.is_busy = true;
    }
    if (now->flags & STATUS_IS_FINISHING)
        rank.condition = RANK_FINISHING;
    else if (rank.is_still || rank.waiting >= 0.5)
        rank.condition = RANK_WAITING;
    else
        rank.condition = rank.is_busy ? RANK_COMPUTING : RANK_ASLEEP;
    return rank;
}

/* ---- What the ranks say of each other ---- */

static const struct status_item *held_lock(const struct status *holder,
                                           const struct status_item *wanted)
{
    status_for_each (item, holder)
        if (item->kind == ITEM_HELD_LOCK && item->instance == wanted->instance &&
            (item->flags | wanted->flags) & ITEM_IS_EXCLUSIVE)
            return item;
    return NULL;
}

/* Until a lock's holder is found, its wait may end at any time. */
static void resolve(struct status_item *item, const struct status *status, const struct map *by_id,
                    const struct map *holders)
{
    const struct status *peer = item->peer == OTHER_RANK ? map_get(by_id, item->peer_id) : NULL;
    if (peer)
        item->peer = peer->rank;
    const struct status *holder =
        item->kind == ITEM_LOCK && item->root >= 0 ? map_get(holders, item->instance) : NULL;
    if (holder && holder != status && held_lock(holder, item)) {
        item->peer = holder->rank;
        item->flags &= (uint16_t) ~(ITEM_MAY_END_ANYWAY | ITEM_ANY_RANK_MAY_END);
    }
}

static void take_hearsay(struct picture *picture, const struct status_item *item)
{
    static const enum condition conditions[] = {[PROCESS_UNKNOWN] = RANK_SILENT,
                                                [PROCESS_RUNNING] = RANK_COMPUTING,
                                                [PROCESS_ASLEEP] = RANK_ASLEEP,
                                                [PROCESS_STOPPED] = RANK_STOPPED,
                                                [PROCESS_GONE] = RANK_GONE};
    struct rank *rank = item->peer >= 0 ? &picture->ranks[item->peer] : NULL;
    if (!rank || rank->status)
        return;
    if (item->kind == ITEM_OUTAGE && rank->condition == RANK_SILENT)
        rank->condition = RANK_UNREACHABLE;
    if (item->kind == ITEM_SILENT_RANK && item->state && item->state < COUNT_OF(conditions))
        rank->condition = conditions[item->state];
    rank->is_busy = rank->condition == RANK_COMPUTING;
}

static bool relate(struct picture *picture, struct statuses *now)
{
    struct map by_id = {0}, holders = {0}, hosts = {0};
    bool is_whole = true;
    for (int i = 0; i < now->size; i++) {
        struct status *status = now->by_rank[i];
        if (!status)
            continue;
        is_whole &= map_put(&by_id, status->id, status) == 0 &&
                    map_put(&hosts, hash_text(0, status->host), status) == 0;
        status_for_each (item, status)
            is_whole &=
                item->kind != ITEM_HELD_LOCK || map_put(&holders, item->instance, status) == 0;
    }
    for (int i = 0; i < now->size; i++) {
        if (!now->by_rank[i])
            continue;
        status_for_each (item, now->by_rank[i]) {
            resolve(item, now->by_rank[i], &by_id, &holders);
            take_hearsay(picture, item);
        }
    }
    picture->hosts = (int)hosts.count;
    map_clear(&by_id);
    map_clear(&holders);
    map_clear(&hosts);
    return is_whole;
}

/* ---- The job ---- */

int find_straggler(const double *shares, int count)
{
    int least = -1, known = 0, far_above = 0;
    for (int i = 0; i < count; i++)
        if (shares[i] >= 0 && (least < 0 || shares[i] < shares[least]))
            least = i;
    for (int i = 0; least >= 0 && i < count; i++) {
        known += shares[i] >= 0;
        far_above += shares[i] >= shares[least] + STRAGGLER_LEAD;
    }
    return least >= 0 && 2 * far_above >= known ? least : -1;
}

bool picture_draw(struct picture *picture, const struct statuses *before, struct statuses *now)
{
    *picture = (struct picture){.size = now->size};
    picture->ranks = calloc((size_t)now->size, sizeof *picture->ranks);
    double *shares = calloc((size_t)now->size, sizeof *shares);
    for (int i = 0; picture->ranks && shares && i < now->size; i++) {
        const struct status *status = now->by_rank[i];
        struct rank *rank = &picture->ranks[i];
        *rank = status ? rank_judge(before->size == now->size ? before->by_rank[i] : NULL, status)
                       : (struct rank){.condition = RANK_SILENT};
        shares[i] = rank->before ? rank->waiting : -1;
        picture->any = picture->any ? picture->any : status;
    }
    bool is_drawn = picture->any && relate(picture, now);
    if (is_drawn) {
        picture->straggler = find_straggler(shares, now->size);
        picture_find_deadlock(picture);
    } else {
        picture_free(picture);
    }
    free(shares);
    return is_drawn;
}

void picture_free(struct picture *picture)
{
    free(picture->ranks);
    picture->ranks = NULL;
}

bool picture_stands_still(const struct picture *picture)
{
    bool has_waiter = false;
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        if (rank->is_busy || (rank->status && !rank->is_still && rank->condition != RANK_ASLEEP))
            return false;
        has_waiter |= rank->is_still;
    }
    return has_waiter;
}
