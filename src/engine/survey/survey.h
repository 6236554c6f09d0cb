/* Asking a job. Any rank can start a survey. Its question spreads over the job's own sessions, and
 * each rank's status goes back the same way. All under the worker's lock. */
#pragma once

#include "engine/peer.h"
#include "engine/survey/member.h"
#include "transport/listener.h"

enum {
    QUESTIONS_MAX = 8,
    SURVEYS_REMEMBERED = 256, /* more than a ring holds for a rank that was stopped */
    CALLERS_MAX = 4,
};

#define SURVEY_TICK (5 * MSEC)

/* One that has reached this rank. It is kept after its answer, to pass those of others back. */
struct question {
    struct wire_question wire;
    enum { QUESTION_ANSWERED, QUESTION_NEW, QUESTION_PENDING } state;
    uint64_t asker; /* the first word of its id, or 0 for this rank itself */
    uint64_t asked_at, steps;
    bool was_moving;
};

/* One that this rank has started. */
struct survey {
    struct wire_question question; /* whose `survey` is 0 while none is under way */
    struct statuses statuses;
    bool *was_asked; /* directly, by rank; null where the question goes to all that are known */
    uint64_t started_at, heard_at, retry_at;
};

/* The socket on which the job's user asks. */
struct inquiries {
    struct listener listener;
    struct caller {
        int fd;       /* negative for none */
        char *answer; /* null until its survey has ended */
        size_t size, sent;
        uint64_t deadline;
    } callers[CALLERS_MAX];
};

struct watchdog {
    uint64_t period; /* NEVER if it is off */
    uint64_t next_at;
    struct statuses last; /* empty unless this is the rank that watches */
    uint64_t last_at, still_since;
    uint64_t explained_steps;
    bool has_explained;
    bool is_urgent; /* it is to explain what it finds, stalled or not */
};

struct membership {
    struct worker *worker;
    struct member_config config;
    uint64_t job; /* a hash of its name and size */
    uint64_t due;
    struct question questions[QUESTIONS_MAX];
    uint64_t surveys_seen[SURVEYS_REMEMBERED];
    size_t questions_seen;
    struct survey survey;
    struct inquiries inquiries;
    struct watchdog watchdog;
};

/* ---- member.c ---- */

static inline uint64_t membership_deadline(const struct worker *worker)
{
    return worker->membership ? worker->membership->due : NEVER;
}

static inline void membership_tick_by(struct membership *membership, uint64_t time)
{
    membership->due = min_u64(membership->due, time);
}

void membership_tick(struct membership *membership, uint64_t now);

/* It accepts null. */
bool membership_is_finishing(const struct membership *membership);

/* ---- survey.c ---- */

/* Unless one is under way. */
void survey_start(struct membership *membership, bool is_watch);

/* True once, when this rank's survey has ended. The caller takes its statuses. */
bool survey_tick(struct membership *membership, uint64_t now, struct statuses *statuses);
void survey_destroy(struct survey *survey);

/* The handlers of the two frames. False for a malformed one. */
void survey_on_question(struct peer *peer, struct wire_question question);
bool survey_on_status(struct peer *peer, uint64_t survey, struct iovec bytes);

/* ---- inquiries.c ---- */

void inquiries_open(struct membership *membership);
void inquiries_close(struct inquiries *inquiries);
void inquiries_answer(struct inquiries *inquiries, const struct statuses *statuses);
void inquiries_tick(struct membership *membership, uint64_t now);

/* ---- watchdog.c ---- */

void watchdog_init(struct watchdog *watchdog, const struct settings *settings);

/* A thread of this rank has been waiting since then. */
void watchdog_note_wait(struct membership *membership, uint64_t since, uint64_t now);

/* Another rank is watching. */
void watchdog_note_watcher(struct membership *membership, int watcher);

bool watchdog_has_explained(const struct membership *membership);

/* It takes over the statuses. */
void watchdog_judge(struct membership *membership, struct statuses *statuses, uint64_t now);
