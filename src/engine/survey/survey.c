/* Where every rank can reach every other, a question goes down a tree: each rank divides a range of
 * ranks among a few, the first of each part. The root asks again past any that stay silent.
 * Otherwise each rank passes it to all that it knows, the first time that it hears it. */
#include "engine/survey/survey.h"

#include "engine/survey/status.h"

#include <sodium.h>
#include <stdlib.h>

enum { RELAYED_MAX = REPLIES_MAX / 4, DIRECT_RETRIES_MAX = 256, TIMEOUTS_MAX = 4 };

#define ALL_KNOWN UINT32_MAX

/* ---- Questions ---- */

static void note_surveyed(struct peer *peer)
{
    if (!peer->surveyed_at)
        peer->surveyed_at = worker_now(peer->worker);
}

/* A rank whose ring is full is not reading, and more would only delay this one's closing. */
static void ask(struct membership *membership, size_t index, struct wire_question question)
{
    struct peer *peer = membership->config.hooks->peer_at(membership->config.owner, index);
    if (!peer || id_equal(peer->id, peer->identity->id) || address_is_named(&peer->address))
        return;
    note_surveyed(peer);
    if (peer->state == PEER_IDLE)
        peer_connect(peer);
    if (peer->state != PEER_OPEN || peer->error || peer->reply_bytes > sizeof(struct status))
        return;
    peer_reply(peer, (struct frame){.size = sizeof question, .type = FRAME_QUESTION}, &question);
    channel_urge(peer->channel);
}

/* Returns how many it has asked, and marks them in `was_asked` unless that is null. */
static size_t ask_range(struct membership *membership, struct wire_question question, size_t first,
                        size_t end, bool *was_asked)
{
    size_t asked = 0, part = divide_up(end - first, tuning.survey_fan_out);
    for (size_t head = first; head < end; head += part, asked++) {
        question.first = (uint32_t)head + 1;
        question.end = (uint32_t)min_u64(head + part, end);
        ask(membership, head, question);
        if (was_asked)
            was_asked[head] = true;
    }
    return asked;
}

static void pass_on(struct membership *membership, const struct question *question)
{
    struct wire_question wire = question->wire;
    bool are_ranks, *was_asked = membership->survey.was_asked;
    size_t count = membership->config.hooks->count(membership->config.owner, &are_ranks);
    if (wire.end == ALL_KNOWN) {
        for (size_t index = 0; index < count; index++)
            ask(membership, index, wire);
    } else if (are_ranks && !question->asker) {
        ask_range(membership, wire, 0, (size_t)membership->config.rank, was_asked);
        ask_range(membership, wire, (size_t)membership->config.rank + 1, count, was_asked);
    } else if (are_ranks && wire.first < wire.end && wire.end <= count) {
        ask_range(membership, wire, wire.first, wire.end, NULL);
    }
}

static struct question *find_question(struct membership *membership, uint64_t survey)
{
    for (size_t i = 0; survey && i < QUESTIONS_MAX; i++)
        if (membership->questions[i].wire.survey == survey)
            return &membership->questions[i];
    return NULL;
}

static bool has_seen(const struct membership *membership, uint64_t survey)
{
    for (size_t i = 0; i < SURVEYS_REMEMBERED; i++)
        if (membership->surveys_seen[i] == survey)
            return true;
    return false;
}

/* One that comes again in a tree has a new way back, as the old one has failed. */
static void take_question(struct membership *membership, struct wire_question wire, uint64_t asker)
{
    struct question *question = find_question(membership, wire.survey);
    if (!wire.survey || (question && !question->asker) ||
        (wire.end == ALL_KNOWN && has_seen(membership, wire.survey)))
        return;
    if (!question) {
        membership->surveys_seen[membership->questions_seen % SURVEYS_REMEMBERED] = wire.survey;
        question = &membership->questions[membership->questions_seen++ % QUESTIONS_MAX];
    }
    *question = (struct question){.wire = wire, .state = QUESTION_NEW, .asker = asker};
    membership->due = 0;
}

/* Anybody may look a service up, so its peers get no answer. */
void survey_on_question(struct peer *peer, struct wire_question question)
{
    struct membership *membership = peer->worker->membership;
    note_surveyed(peer);
    if (!membership || peer->identity != &peer->worker->identity || question.job != membership->job)
        return;
    take_question(membership, question, peer->id.words[0]);
    if (question.watcher >= 0 && question.watcher != membership->config.rank)
        watchdog_note_watcher(membership, question.watcher);
}

/* ---- Answers ---- */

static void send_back(struct membership *membership, const struct question *question,
                      const struct status *status)
{
    struct survey *survey = &membership->survey;
    if (!question->asker) {
        if (question->wire.survey == survey->question.survey &&
            status->size == membership->config.size && statuses_add(&survey->statuses, status))
            survey->heard_at = worker_now(membership->worker);
        return;
    }
    struct peer *asker = map_get(&membership->worker->identity.peers, question->asker);
    if (!asker || asker->state != PEER_OPEN || asker->error || asker->reply_bytes > RELAYED_MAX)
        return;
    struct {
        uint64_t survey;
        struct status status;
    } body;
    body.survey = question->wire.survey;
    memcpy(&body.status, status, status_size(status));
    uint32_t size = (uint32_t)(sizeof body.survey + status_size(status));
    peer_reply(asker, (struct frame){.size = size, .type = FRAME_STATUS}, &body);
    channel_urge(asker->channel);
}

bool survey_on_status(struct peer *peer, uint64_t survey, struct iovec bytes)
{
    struct membership *membership = peer->worker->membership;
    struct status status;
    if (!status_parse(bytes.iov_base, bytes.iov_len, &status))
        return false;
    const struct question *question = membership && peer->identity == &peer->worker->identity
                                          ? find_question(membership, survey)
                                          : NULL;
    if (question)
        send_back(membership, question, &status);
    return true;
}

static void work_on(struct membership *membership, struct question *question, uint64_t now)
{
    struct worker *worker = membership->worker;
    if (question->state == QUESTION_NEW) {
        question->state = QUESTION_PENDING;
        question->was_moving = status_is_moving(worker);
        question->steps = status_steps(worker);
        question->asked_at = waiting_ask(worker);
        pass_on(membership, question);
    }
    if (!waiting_has_answered(worker, question->asked_at)) {
        membership_tick_by(membership, now + SURVEY_TICK);
        return;
    }
    struct status status;
    int32_t suspects[SUSPECTS_MAX];
    memcpy(suspects, question->wire.suspects, sizeof suspects);
    status_take(worker, suspects, &status);
    bool is_moving = question->was_moving || question->steps != status_steps(worker);
    status.flags |= (is_moving ? STATUS_IS_MOVING : 0) |
                    (watchdog_has_explained(membership) ? STATUS_HAS_EXPLAINED : 0);
    question->state = QUESTION_ANSWERED;
    send_back(membership, question, &status);
}

/* ---- The root ---- */

void survey_start(struct membership *membership, bool is_watch)
{
    struct survey *survey = &membership->survey;
    if (survey->question.survey)
        return;
    bool are_ranks;
    size_t count = membership->config.hooks->count(membership->config.owner, &are_ranks);
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    survey->was_asked = are_ranks ? calloc(count, sizeof *survey->was_asked) : NULL;
    survey->question.survey = id | 1;
    survey->question.job = membership->job;
    survey->question.end = survey->was_asked ? 0 : ALL_KNOWN;
    survey->question.watcher = is_watch ? membership->config.rank : -1;
    survey->started_at = survey->heard_at = worker_now(membership->worker);
    survey->retry_at = survey->started_at + tuning.survey_retry_delay;
    take_question(membership, survey->question, 0);
}

static bool has_answered(const struct survey *survey, int rank)
{
    return rank < survey->statuses.size && survey->statuses.by_rank[rank];
}

static void ask_past_the_silent(struct membership *membership)
{
    struct survey *survey = &membership->survey;
    size_t asked = 0;
    for (int first = 0, end; first < membership->config.size && asked < DIRECT_RETRIES_MAX;
         first = end + 1) {
        for (end = first; end < membership->config.size && end != membership->config.rank &&
                          !has_answered(survey, end) && !survey->was_asked[end];)
            end++;
        if (end > first)
            asked += ask_range(membership, survey->question, (size_t)first, (size_t)end,
                               survey->was_asked);
    }
}

/* The next question names those that were silent, for their neighbours to look at. */
static void finish(struct membership *membership, struct statuses *statuses)
{
    struct survey *survey = &membership->survey;
    for (int i = 0, rank = 0; i < SUSPECTS_MAX; i++, rank++) {
        while (has_answered(survey, rank))
            rank++;
        survey->question.suspects[i] = rank < membership->config.size ? rank : -1;
    }
    *statuses = survey->statuses;
    survey->statuses = (struct statuses){0};
    survey_destroy(survey);
}

bool survey_tick(struct membership *membership, uint64_t now, struct statuses *statuses)
{
    struct survey *survey = &membership->survey;
    for (size_t i = 0; i < QUESTIONS_MAX; i++)
        if (membership->questions[i].state != QUESTION_ANSWERED)
            work_on(membership, &membership->questions[i], now);
    if (!survey->question.survey)
        return false;
    if (survey->statuses.count == membership->config.size ||
        now >= min_u64(survey->heard_at + tuning.survey_timeout,
                       survey->started_at + TIMEOUTS_MAX * tuning.survey_timeout)) {
        finish(membership, statuses);
        return true;
    }
    if (survey->was_asked && now >= survey->retry_at) {
        survey->retry_at = now + tuning.survey_retry_delay;
        ask_past_the_silent(membership);
    }
    membership_tick_by(membership, now + SURVEY_TICK);
    return false;
}

void survey_destroy(struct survey *survey)
{
    statuses_clear(&survey->statuses);
    free(survey->was_asked);
    survey->was_asked = NULL;
    survey->question.survey = 0;
}
