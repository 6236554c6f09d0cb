/* Speaks up when the whole job stands still. A rank that has long been waiting surveys the job now
 * and then, and compares each survey with the last. Its questions keep the other ranks from doing
 * the same; of two that have both begun, the lower goes on. */
#include "engine/survey/status.h"
#include "engine/survey/survey.h"

#include "base/text.h"
#include "why/explanation.h"

#include <sysexits.h>

#define SHORTEST_PERIOD (250 * MSEC) /* between surveys that can prove something */
#define STAGGER (100 * MSEC)         /* by when a lower rank's question has arrived */

enum { SURVEYS_PER_TIMEOUT = 4, STAGGERS_WHEN_URGENT = 16 };

void watchdog_init(struct watchdog *watchdog, const struct settings *settings)
{
    uint64_t timeout = settings->stall_timeout_ns;
    uint64_t period = timeout == NEVER ? NEVER : timeout / SURVEYS_PER_TIMEOUT;
    if (settings->aborts_on_deadlock)
        period = min_u64(period, tuning.deadlock_check_interval);
    watchdog->period = max_u64(period, SHORTEST_PERIOD);
}

static uint64_t period_of(const struct watchdog *watchdog)
{
    return watchdog->is_urgent ? SHORTEST_PERIOD : watchdog->period;
}

static uint64_t stagger_of(const struct membership *membership)
{
    uint64_t rank = (uint64_t)membership->config.rank;
    return STAGGER * (membership->watchdog.is_urgent ? min_u64(rank, STAGGERS_WHEN_URGENT) : rank);
}

/* After this long without a question, a rank has stopped watching. */
static uint64_t lapse_of(const struct watchdog *watchdog)
{
    return 2 * period_of(watchdog) + 2 * tuning.survey_timeout;
}

static bool is_watching(const struct membership *membership, uint64_t now)
{
    const struct watchdog *watchdog = &membership->watchdog;
    const struct wire_question *question = &membership->survey.question;
    return (question->survey && question->watcher >= 0) ||
           (watchdog->last.count > 0 && now < watchdog->last_at + lapse_of(watchdog));
}

void worker_explain_soon(struct worker *worker)
{
    struct watchdog *watchdog = worker->membership ? &worker->membership->watchdog : NULL;
    if (watchdog && watchdog->period != NEVER) {
        watchdog->is_urgent = true;
        watchdog->next_at = 0;
    }
}

void watchdog_note_wait(struct membership *membership, uint64_t since, uint64_t now)
{
    struct watchdog *watchdog = &membership->watchdog;
    if (watchdog->period == NEVER || now < watchdog->next_at ||
        now - since < period_of(watchdog) + stagger_of(membership))
        return;
    if (!is_watching(membership, now))
        statuses_clear(&watchdog->last);
    survey_start(membership, true);
}

void watchdog_note_watcher(struct membership *membership, int watcher)
{
    struct watchdog *watchdog = &membership->watchdog;
    uint64_t now = worker_now(membership->worker);
    if (watchdog->period == NEVER ||
        (watcher > membership->config.rank && is_watching(membership, now)))
        return;
    membership->survey.question.watcher = -1;
    statuses_clear(&watchdog->last);
    watchdog->next_at = now + lapse_of(watchdog) + stagger_of(membership);
}

bool watchdog_has_explained(const struct membership *membership)
{
    const struct watchdog *watchdog = &membership->watchdog;
    return watchdog->has_explained && watchdog->explained_steps == status_steps(membership->worker);
}

/* ---- Judging ---- */

static void print(const char *line)
{
    if (*line)
        log_error("%s", line);
}

/* Without its helper, a rank that computes cannot answer. And an MPI on the provider may be busy in
 * its own shared memory, with nothing for weft to tell. */
static bool is_stalled(const struct picture *picture, const struct settings *settings)
{
    bool has_news = !(picture->any->flags & STATUS_IS_PARTIAL);
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        if (rank->condition == RANK_SILENT && !settings->helper)
            return false;
        has_news |= !rank->status || rank->status->pending > 0;
    }
    return has_news && picture_stands_still(picture);
}

/* A poller that was kept off its core seems not to be stalled, but has got nothing done. */
static bool has_moved(const struct picture *picture)
{
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++)
        if (rank->before && rank->before->steps != rank->status->steps)
            return true;
    return false;
}

static bool is_explained(const struct picture *picture)
{
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++)
        if (rank->status && rank->status->flags & STATUS_HAS_EXPLAINED)
            return true;
    return false;
}

static void speak(struct membership *membership, const struct explanation *explanation,
                  const char *lead)
{
    print(lead);
    explanation_print(explanation, print);
    membership->watchdog.has_explained = true;
    membership->watchdog.explained_steps = status_steps(membership->worker);
}

static void act_on(struct membership *membership, const struct picture *picture, uint64_t now)
{
    struct watchdog *watchdog = &membership->watchdog;
    const struct settings *settings = &membership->worker->settings;
    if (!is_stalled(picture, settings))
        watchdog->still_since = now;
    if (has_moved(picture))
        watchdog->has_explained = false;
    bool must_abort =
        settings->aborts_on_deadlock && picture->deadlocked > 0 && membership->config.hooks->abort;
    bool is_overdue = now - watchdog->still_since >= settings->stall_timeout_ns;
    bool has_news = (is_overdue || watchdog->is_urgent) && !is_explained(picture);
    struct explanation *explanation = must_abort || has_news ? explain(picture) : NULL;
    if (explanation && must_abort)
        speak(membership, explanation,
              "ending the job, which is deadlocked (FI_WEFT_ABORT_ON_DEADLOCK)");
    else if (explanation && is_overdue)
        speak(membership, explanation,
              phrase_format("the job has stood still for %s (FI_WEFT_STALL_TIMEOUT)",
                            human_time((double)(now - watchdog->still_since)).text)
                  .text);
    else if (explanation && explanation->findings->kind == FINDING_MISMATCH)
        speak(membership, explanation, "");
    if (explanation)
        explanation_free(explanation);
    watchdog->is_urgent = false;
    if (must_abort)
        membership->config.hooks->abort(EX_SOFTWARE);
}

void watchdog_judge(struct membership *membership, struct statuses *statuses, uint64_t now)
{
    struct watchdog *watchdog = &membership->watchdog;
    struct picture picture;
    if (watchdog->last.count == 0) {
        watchdog->still_since = now - period_of(watchdog); /* which this rank has waited */
    } else if (statuses->count > 0 && picture_draw(&picture, &watchdog->last, statuses)) {
        act_on(membership, &picture, now);
        picture_free(&picture);
    }
    statuses_clear(&watchdog->last);
    watchdog->last = *statuses;
    *statuses = (struct statuses){0};
    watchdog->last_at = now;
    watchdog->next_at = now + period_of(watchdog);
}
