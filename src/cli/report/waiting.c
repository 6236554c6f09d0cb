/* Who held a job up, and what its ranks were doing if it was cut short. */
#include "cli/report/summary.h"

#include "why/phrase.h"

#include <math.h>

enum { SHORTEST_JUDGED_MS = 1000 };

static void list_waiters(struct summary *summary)
{
    summary->waiters = allocate_or_die(summary->record_count, sizeof *summary->waiters);
    struct waiter *last = NULL;
    for (size_t i = 0; i < summary->record_count; i++) {
        const struct record *record = summary->records[i];
        if (!record->last)
            continue;
        summary->is_cut_short |= record->is_cut_short;
        if (!last || last->record->rank != record->rank) {
            last = &summary->waiters[summary->waiter_count++];
            last->record = record;
        } else if (record->waited_us > last->record->waited_us) {
            last->record = record;
        }
    }
}

static int by_rank(const void *rank, const void *waiter)
{
    return COMPARE(*(const int *)rank, ((const struct waiter *)waiter)->record->rank);
}

static void add_waits(struct summary *summary, struct waiter *waiter, const struct map *by_id)
{
    const struct record *record = waiter->record;
    double longest = 0;
    waiter->share = fmin(share(record->waited_us / 1000, record->ended_ms - record->started_ms), 1);
    for (const struct record_wait *wait = record->waits; wait < record->waits + record->wait_count;
         wait++) {
        const struct record *other = map_get(by_id, wait->id);
        struct waiter *awaited = other && other->job_leader == record->job_leader
                                     ? bsearch(&other->rank, summary->waiters,
                                               summary->waiter_count, sizeof *awaited, by_rank)
                                     : NULL;
        if (awaited)
            awaited->awaited_us += wait->time_us;
        if (awaited && wait->time_us > longest) {
            longest = wait->time_us;
            waiter->mostly_for = other;
        }
    }
}

/* The same but for how long, which follows the first word. */
static bool is_alike(const char *a, const char *b)
{
    size_t verb = strcspn(a, " ");
    const char *rest_a = strstr(a, " in "), *rest_b = strstr(b, " in ");
    return equal(a, b) || (rest_a && rest_b && strncmp(a, b, verb) == 0 && equal(rest_a, rest_b));
}

static void group_last_seen(struct summary *summary)
{
    bool *is_listed = allocate_or_die(summary->waiter_count, sizeof *is_listed);
    struct rank_list ranks = {allocate_or_die(summary->waiter_count, sizeof(int)), 0};
    for (size_t first = 0;
         first < summary->waiter_count && summary->last_seen_count < LAST_SEEN_SHOWN; first++) {
        if (is_listed[first])
            continue;
        struct last_seen *group = &summary->last_seen[summary->last_seen_count++];
        group->doing = summary->waiters[first].record->last;
        ranks.count = 0;
        for (size_t i = first; i < summary->waiter_count; i++) {
            if (!is_listed[i] && is_alike(group->doing, summary->waiters[i].record->last)) {
                is_listed[i] = true;
                ranks.at[ranks.count++] = summary->waiters[i].record->rank;
            }
        }
        snprintf(group->ranks, sizeof group->ranks, "%.127s",
                 phrase_ranks(&(struct status){.noun = "rank"}, ranks).text);
    }
    free(ranks.at);
    free(is_listed);
}

static int by_share(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;
    return a->share != b->share ? COMPARE(a->share, b->share) : by_rank(&a->record->rank, b);
}

void summarise_waiting(struct summary *summary, const struct map *by_id)
{
    list_waiters(summary);
    size_t count = summary->waiter_count;
    for (size_t i = 0; i < count; i++)
        add_waits(summary, &summary->waiters[i], by_id);
    if (summary->is_cut_short)
        group_last_seen(summary);
    qsort(summary->waiters, count, sizeof *summary->waiters, by_share);

    double *shares = allocate_or_die(count, sizeof *shares);
    for (size_t i = 0; i < count; i++)
        shares[i] = summary->waiters[i].share;
    summary->has_straggler = summary->ended_ms - summary->started_ms >= SHORTEST_JUDGED_MS &&
                             find_straggler(shares, (int)count) >= 0;
    summary->usual_share = count > 0 ? shares[count / 2] : 0;
    free(shares);
}
