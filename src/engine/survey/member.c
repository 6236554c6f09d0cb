/* A worker's part in its job. */
#include "base/launcher.h"
#include "engine/survey/survey.h"

#include <stdlib.h>

void worker_join_job(struct worker *worker, const struct member_config *config)
{
    worker_assert_locked(worker);
    bool is_valid = config->rank >= 0 && config->rank < config->size && config->size <= RANKS_MAX;
    struct membership *membership =
        is_valid && !worker->membership ? calloc(1, sizeof *membership) : NULL;
    if (!membership)
        return;
    const char *name = launcher_place().job;
    membership->worker = worker;
    membership->config = *config;
    membership->job = hash_text((uint64_t)config->size, name ? name : "");
    membership->due = NEVER;
    for (size_t i = 0; i < SUSPECTS_MAX; i++)
        membership->survey.question.suspects[i] = -1;
    watchdog_init(&membership->watchdog, &worker->settings);
    inquiries_open(membership);
    worker->membership = membership;
}

void worker_leave_job(struct worker *worker)
{
    worker_assert_locked(worker);
    struct membership *membership = worker->membership;
    if (!membership)
        return;
    worker->membership = NULL;
    inquiries_close(&membership->inquiries);
    survey_destroy(&membership->survey);
    statuses_clear(&membership->watchdog.last);
    free(membership);
}

bool membership_is_finishing(const struct membership *membership)
{
    return membership && membership->config.hooks->is_finishing &&
           membership->config.hooks->is_finishing(membership->config.owner);
}

void membership_tick(struct membership *membership, uint64_t now)
{
    struct statuses statuses;
    membership->due = NEVER;
    if (survey_tick(membership, now, &statuses)) {
        inquiries_answer(&membership->inquiries, &statuses);
        if (membership->survey.question.watcher >= 0)
            watchdog_judge(membership, &statuses, now);
        statuses_clear(&statuses);
    }
    inquiries_tick(membership, now);
}
