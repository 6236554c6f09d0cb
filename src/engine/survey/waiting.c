#include "engine/survey/call_site.h"
#include "engine/survey/status.h"
#include "engine/survey/survey.h"

#define SLACK (10 * USEC)             /* that a poll with a cold cache and a system call may take */
#define ABSENCE (100 * MSEC)          /* longer than a thread that polls is kept from its core */
#define WATCHED_FOR (600 * SEC)       /* after a question, as another may follow */
#define SAMPLE_INTERVAL MSEC          /* of waiting, between looks at whom it is for */
#define BLOCKED_PATIENCE (250 * MSEC) /* for a thread that is known to wait, and gets no core */

enum {
    SAMPLE_RARITY = 100, /* times its cost, of waiting, before the next */
    TIGHTNESS_MAX = 16,
    WORK_BETWEEN_POLLS = 4 /* times the polling, which is more than a loop */
};

static _Thread_local struct {
    struct blocked_call *call;
    uint64_t yielded; /* in the waits of any worker */
} this_thread;

ALWAYS_INLINE void blocked_call_begin(struct blocked_call *call, describe_wait *describe,
                                      const void *subject)
{
    call->describe = describe;
    call->subject = subject;
    call->worker = NULL;
    call->outer = this_thread.call;
    this_thread.call = call;
}

ALWAYS_INLINE void blocked_call_end(struct blocked_call *call)
{
    this_thread.call = call->outer;
    if (unlikely(call->worker))
        atomic_fetch_sub(&call->worker->waiting.blocked_calls, 1);
}

bool waiting_is_test(const struct worker *worker)
{
    return !this_thread.call && worker->membership && !worker->membership->config.is_partial;
}

/* ---- Counting the time ---- */

static bool is_polling(const struct waiting *waiting)
{
    return waiting->tightness > TIGHTNESS_MAX / 2;
}

/* Whether all the time since the last note was spent waiting, of which it had its core for `ran`.
 */
static bool judge_polls(struct worker *worker, uint64_t now, uint64_t ran)
{
    struct waiting *waiting = &worker->waiting;
    bool is_tight = ran <= WORK_BETWEEN_POLLS * worker->progress.spun_for + SLACK ||
                    (ran < ABSENCE && membership_is_finishing(worker->membership));
    if (is_tight)
        waiting->tightness += waiting->tightness < TIGHTNESS_MAX;
    else
        waiting->tightness -= waiting->tightness > 0;
    bool has_worked = waiting->steps_seen != status_steps(worker) || ran >= ABSENCE;
    if (has_worked || !is_polling(waiting))
        waiting->polling_since = now;
    waiting->steps_seen = status_steps(worker);
    return is_tight || (is_polling(waiting) && !has_worked && ran < REPORT_PATIENCE);
}

static uint64_t time_waited(struct worker *worker, struct blocked_call *call, uint64_t now)
{
    struct waiting *waiting = &worker->waiting;
    uint64_t elapsed = now - waiting->noted_at, spun = worker->progress.spun_for;
    uint64_t yielded = waiting->thread == &this_thread
                           ? min_u64(this_thread.yielded - waiting->yielded_before, elapsed)
                           : 0;
    waiting->noted_at = now;
    waiting->thread = &this_thread;
    waiting->yielded_before = this_thread.yielded;
    if (call && call->worker)
        return min_u64(elapsed, now - call->since);
    if (call) {
        *call = (struct blocked_call){call->describe, call->subject, call->outer,
                                      worker,         now - spun,    0};
        atomic_fetch_add(&waiting->blocked_calls, 1);
    } else if (judge_polls(worker, now, elapsed - yielded)) {
        return elapsed;
    }
    return min_u64(elapsed, yielded + spun);
}

void waiting_note_yield(uint64_t duration)
{
    this_thread.yielded += duration;
}

uint64_t waiting_total(const struct worker *worker, uint64_t now)
{
    const struct waiting *waiting = &worker->waiting;
    bool is_yielding = atomic_load(&worker->helper.returning) && worker->sleepers == 0;
    return waiting->total + (is_yielding ? now - waiting->noted_at : 0);
}

void waiting_note_sleepers(struct worker *worker)
{
    struct waiting *waiting = &worker->waiting;
    uint64_t now = worker_now(worker);
    if (worker->sleepers > 0)
        waiting->total += now - max_u64(waiting->sleepers_noted_at, waiting->noted_at);
    else
        waiting->polling_since = now;
    waiting->sleepers_noted_at = now;
}

/* Describing a wait takes longer than a spin, so the statistics take samples. */
static NOINLINE void attribute(struct worker *worker, const struct blocked_call *call)
{
    uint64_t start = worker_now(worker);
    struct status sample;
    sample.item_count = sample.flags = sample.unlisted_flags = 0;
    if (call)
        call->describe(call->subject, &sample);
    else
        status_await_oldest_receive(worker, &sample);
    struct peer_stats *peer =
        sample.item_count > 0 ? map_get(&worker->stats->peers, sample.items->peer_id) : NULL;
    if (peer)
        peer->awaited += worker->waiting.unattributed;
    worker->waiting.unattributed = 0;
    worker->waiting.sample_cost = min_u64(worker_now(worker) - start, MSEC);
}

/* ---- Reporting ---- */

uint64_t waiting_ask(struct worker *worker)
{
    struct waiting *waiting = &worker->waiting;
    memset(&waiting->report, 0, offsetof(struct status, items));
    waiting->is_asked = true;
    waiting->has_poller = false;
    waiting->asked_at = max_u64(worker_now(worker), waiting->asked_at + 1);
    return waiting->asked_at;
}

bool waiting_has_answered(struct worker *worker, uint64_t asked_at)
{
    const struct waiting *waiting = &worker->waiting;
    uint64_t now = worker_now(worker);
    unsigned blocked = atomic_load(&waiting->blocked_calls),
             reports = waiting->report.waiting_threads;
    if (reports > 0 && reports >= blocked)
        return true;
    bool is_delayed = blocked > 0 || atomic_load(&worker->helper.returning);
    return now >= asked_at + BLOCKED_PATIENCE ||
           (!is_delayed && now >= waiting->asked_at + REPORT_PATIENCE);
}

static NOINLINE void report(struct worker *worker, struct blocked_call *call)
{
    struct waiting *waiting = &worker->waiting;
    struct status *report = &waiting->report;
    worker_unlock(worker);
    struct call_site site = call_site_find();
    worker_lock(worker);
    if (!call && waiting->has_poller)
        return;

    if (call) {
        call->reported = waiting->asked_at;
        call->describe(call->subject, report);
    }
    waiting->has_poller |= !call;
    if (report->waiting_threads++ > 0) /* any one of them may end the others' waits */
        report->flags &= (uint16_t)~STATUS_NEEDS_ALL;
    report->flags &= (uint16_t)~STATUS_IS_BLOCKED;
    report->flags |= STATUS_IS_WAITING | (waiting->has_poller ? 0 : STATUS_IS_BLOCKED);
    report->waiting_since =
        max_u64(report->waiting_since, call ? call->since : waiting->polling_since);
    report->waiters_cpu_time += clock_read(CLOCK_THREAD_CPUTIME_ID);
    memcpy(report->call, site.call, sizeof report->call);
    memcpy(report->caller, site.caller, sizeof report->caller);
}

bool waiting_note(struct worker *worker, uint64_t now)
{
    struct waiting *waiting = &worker->waiting;
    struct blocked_call *call = this_thread.call;
    uint64_t waited = time_waited(worker, call, now);
    waiting->total += waited;
    if (worker->stats && (waiting->unattributed += waited) >=
                             max_u64(SAMPLE_INTERVAL, SAMPLE_RARITY * waiting->sample_cost))
        attribute(worker, call);
    if (!call && !is_polling(waiting))
        return true;
    if (worker->membership)
        watchdog_note_wait(worker->membership, call ? call->since : waiting->polling_since, now);
    waiting->is_asked &= now < waiting->asked_at + BLOCKED_PATIENCE;
    if (waiting->is_asked && (call ? call->reported != waiting->asked_at : !waiting->has_poller))
        report(worker, call);
    return !call || worker->stats || (waiting->asked_at && now < waiting->asked_at + WATCHED_FOR);
}
