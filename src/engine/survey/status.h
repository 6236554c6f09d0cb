/* A worker's own status. All under its lock. */
#pragma once

#include "engine/peer.h"
#include "engine/survey/member.h"

static inline uint64_t status_steps(const struct worker *worker)
{
    return worker->operations + worker->steps;
}

/* Whether anything could still happen without the application. Frames of a survey count too, so
 * this must be asked before they are sent. */
bool status_is_moving(struct worker *worker);

/* With the report of waiting.h. `suspects` are those of a question, or null. */
void status_take(struct worker *worker, const int32_t *suspects, struct status *status);

/* The best guess at what a thread polls for. */
void status_await_oldest_receive(struct worker *worker, struct status *status);
