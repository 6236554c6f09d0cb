#include "engine/worker.h"

ALWAYS_INLINE void task_watch(struct worker *worker, struct task *task)
{
    worker_assert_locked(worker);
    list_append_once(&worker->tasks.due, &task->link);
}

ALWAYS_INLINE void task_schedule(struct worker *worker, struct task *task)
{
    task_watch(worker, task);
    worker->tasks.has_ready = true;
}

/* At exit, the buffers that they name may be gone. */
static bool may_run(const struct worker *worker)
{
    return !worker->exiting && !worker->identity.closing;
}

bool tasks_run(struct worker *worker)
{
    struct tasks *tasks = &worker->tasks;
    struct list due;
    bool active = false;
    list_take(&due, &tasks->due);
    tasks->has_ready = false;
    while (!list_empty(&due)) {
        struct task *task = list_first(&due, struct task, link);
        list_detach(&task->link);
        active |= likely(may_run(worker)) && task->run(task);
    }
    tasks->was_active |= active;
    worker->steps += active;
    return active || tasks->has_ready;
}

uint64_t tasks_deadline(struct worker *worker)
{
    struct tasks *tasks = &worker->tasks;
    if (list_empty(&tasks->due)) {
        tasks->was_active = true; /* so that the next task starts afresh */
        return NEVER;
    }
    if (tasks->has_ready)
        return 0;
    uint64_t now = worker_now(worker);
    if (tasks->was_active)
        tasks->active_at = now;
    tasks->was_active = false;
    uint64_t pause = max_u64((now - tasks->active_at) / 4, tuning.spin_time);
    return now + min_u64(pause, tuning.helper_backoff_max);
}
