/* Work of a layer above the engine that goes on as part of progress. Under the worker's lock. */
#pragma once

#include "base/list.h"

struct worker;

struct task {
    struct list link;
    /* Runs once in the next poll, perhaps on the helper thread, and may start operations. Returns
     * whether it got anywhere. */
    bool (*run)(struct task *task);
};

struct tasks {
    struct list due;
    bool has_ready; /* not all of them are only watching */
    bool was_active;
    uint64_t active_at;
};

static inline void task_init(struct task *task, bool (*run)(struct task *))
{
    list_init(&task->link);
    task->run = run;
}

/* Both may be called from an operation's callback. The second is for a task that waits for a change
 * in shared memory, which raises no event: a helper that has nothing else to do looks ever less
 * often. */
void task_schedule(struct worker *worker, struct task *task);
void task_watch(struct worker *worker, struct task *task);

/* ---- For progress ---- */

bool tasks_run(struct worker *worker);
uint64_t tasks_deadline(struct worker *worker);
