/* The life of a collective. It runs in the call that starts it for as long as nothing is in its
 * way, and then as a task of the worker's, on whichever thread polls. */
#include "coll/collective.h"

#include "base/log.h"
#include "base/tuning.h"

#include <errno.h>
#include <stdlib.h>

enum { SPARES_MAX = 16, SPARE_MEMORY_MAX = BEAT_MAX, TICKET_BITS = 30 };

static struct worker *worker_of(const struct collective *collective)
{
    return collective->group->coll->config.worker;
}

/* ---- Reusing plans: programs repeat their calls, and planning a short one costs as much as
 * running it ---- */

static ALWAYS_INLINE uint64_t shape_of(const struct coll_call *call)
{
    return (uint64_t)call->root << 32 | call->kind << 3 | call->is_varying << 2 |
           call->is_in_place << 1 | call->reduction.is_commutative;
}

static ALWAYS_INLINE bool is_same_block(const struct block *a, const struct block *b)
{
    return a->place.at == b->place.at && a->size == b->size && a->place.typemap == b->place.typemap;
}

static ALWAYS_INLINE bool has_plan_for(const struct collective *collective,
                                       const struct coll_group *group, const struct coll_call *call)
{
    const struct plan_key *key = &collective->planned;
    return key->shape == shape_of(call) && key->group == group->serial &&
           is_same_block(&key->source, &call->source.block) &&
           is_same_block(&key->dest, &call->dest.block) && key->unit == call->reduction.unit &&
           !call->source.by_rank && !call->dest.by_rank;
}

static void remember_plan(struct collective *collective)
{
    const struct coll_call *call = collective->call;
    if (!call->source.by_rank && !call->dest.by_rank)
        collective->planned =
            (struct plan_key){collective->group->serial, shape_of(call), call->reduction.unit,
                              call->source.block, call->dest.block};
}

/* ---- Running ---- */

/* Boards serve one collective at a time. Short ones between hosts gain more from overlapping each
 * other, and persistent ones have no order. */
static ALWAYS_INLINE bool takes_turn_at_board(const struct collective *collective)
{
    const struct placement *placement = &collective->group->placements->by_host;
    if (placement->locals == 1 || !call_has_beats(collective->call))
        return false;
    return collective->mode == COLL_BLOCKING ||
           (collective->mode == COLL_NONBLOCKING &&
            (placement->hosts == 1 || call_size(collective->call, placement) > SHORTENED_MAX));
}

static NOINLINE void plan_round(struct collective *collective)
{
    struct plan *plan = &collective->plan;
    bool is_in_queue = !list_empty(&collective->link);
    collective->next = 0;
    if (plan->round > 0 || !is_in_queue || likely(!attach_next_round(collective)))
        collective->has_more_rounds = plan_next_round(plan);
    if (unlikely(plan->is_out_of_memory)) {
        log_error("no memory is left for a collective (%s)", coll_kind_name(plan->call->kind));
        collective_fail(collective, ENOMEM);
        plan->count = 0;
        collective->has_more_rounds = false;
    } else if (plan->round == 1 && !collective->has_more_rounds) {
        remember_plan(collective);
    }
}

static ALWAYS_INLINE void plan_first_round(struct collective *collective, bool is_planned)
{
    struct sequence *sequence = collective->sequence;
    bool is_in_queue = !list_empty(&collective->link);
    bool is_first = sequence->queue.next == &collective->link;
    collective->next = 0;
    collective->has_more_rounds = false;
    collective->board = is_in_queue ? sequence->board : NULL;
    if (likely(is_planned && (!is_in_queue || (is_first && sequence->attachment >= ATTACHED))))
        return;
    collective->planned.group = 0;
    collective->board = NULL;
    collective->has_more_rounds = true;
    plan_begin(&collective->plan, collective->call, collective->group->placements);
}

/* Memory that was lent is the caller's again when the collective ends. */
static NOINLINE bool has_all_back(struct collective *collective)
{
    while (!board_is_settled(collective->board) && !collective->is_out_of_step)
        if (!awaited_is_lost(collective))
            return false;
    return true;
}

static ALWAYS_INLINE enum obstacle take_rounds(struct collective *collective)
{
    enum obstacle obstacle;
    while ((obstacle = take_steps(collective)) == NO_OBSTACLE && collective->has_more_rounds)
        plan_round(collective);
    if (obstacle == NO_OBSTACLE && unlikely(collective->has_lent) && !has_all_back(collective))
        return BOARD;
    return obstacle;
}

static COLD void count_call(const struct collective *collective)
{
    const struct coll_call *call = collective->call;
    bool has_block_each = call->kind == COLL_ALLTOALL || call->kind == COLL_REDUCE_SCATTER ||
                          call->kind == COLL_SCATTER;
    const struct placement *placement = &collective->group->placements->by_host;
    bool gives =
        placement->me == call->root || (call->kind != COLL_SCATTER && call->kind != COLL_BROADCAST);
    size_t bytes = 0;
    for (int rank = 0; gives && rank < (has_block_each ? placement->size : 1); rank++)
        bytes += block_of(&call->source, rank).size;
    worker_count_collective(worker_of(collective), call->kind, coll_kind_name(call->kind), bytes,
                            clock_now() - collective->started_at);
}

static ALWAYS_INLINE void finish(struct collective *collective)
{
    struct list *queue = &collective->sequence->queue;
    if (collective->board)
        board_end_collective(collective->board, collective->plan.beats);
    if (!list_empty(&collective->link)) {
        list_detach(&collective->link);
        if (unlikely(!list_empty(queue)))
            task_schedule(worker_of(collective), &list_first(queue, struct collective, link)->task);
    }
    if (unlikely(collective->group->coll->keeps_stats))
        count_call(collective);
}

/* The error would end the job, with only this rank's side of the story. */
static COLD bool is_held_for_explanation(struct coll *coll)
{
    if (!coll->held_until) {
        coll->held_until = clock_now() + tuning.disagreement_hold;
        worker_explain_soon(coll->config.worker);
    }
    return clock_now() < coll->held_until;
}

static enum coll_state advance(struct collective *collective)
{
    collective->obstacle = NO_OBSTACLE;
    collective->effort = 0;
    collective->obstacle = take_rounds(collective);
    if (unlikely(collective->error == EMSGSIZE) && collective->obstacle == NO_OBSTACLE &&
        is_held_for_explanation(collective->group->coll))
        collective->obstacle = HELD;
    switch (collective->obstacle) {
    case NO_OBSTACLE:
        finish(collective);
        return COLL_DONE;
    case CALLER:
        return COLL_NEEDS_CALLER;
    case BOARD:
    case HELD:
        task_watch(worker_of(collective), &collective->task);
        break;
    case NEXT_POLL:
        task_schedule(worker_of(collective), &collective->task);
        break;
    default:
        break;
    }
    return COLL_RUNNING;
}

static bool run_task(struct task *task)
{
    struct collective *collective = CONTAINER_OF(task, struct collective, task);
    if (unlikely(collective->group->is_closed))
        return false;
    size_t next = collective->next, round = collective->plan.round;
    enum coll_state state = advance(collective);
    if (state == COLL_RUNNING)
        return collective->next != next || collective->plan.round != round;
    if (collective->notice)
        collective->notice(collective->context);
    /* A blocking call reads it without the lock, but takes that before it frees anything. */
    atomic_store_explicit(&collective->state, state, memory_order_release);
    return true;
}

/* With the lock, which it lets go for each foreign reduction. */
static ALWAYS_INLINE bool run_in_caller(struct collective *collective, enum coll_state state)
{
    while (unlikely(state == COLL_NEEDS_CALLER)) {
        const struct reduction *reduction = &collective->call->reduction;
        const struct step *step = &collective->foreign;
        worker_unlock(worker_of(collective));
        reduction->apply(reduction, address_of(step->block), step->left, step->right,
                         step->block.size);
        worker_lock(worker_of(collective));
        state = advance(collective);
    }
    atomic_store_explicit(&collective->state, state, memory_order_relaxed);
    return state == COLL_DONE;
}

static ALWAYS_INLINE bool start(struct collective *collective, bool is_planned)
{
    struct sequence *sequence = collective->sequence;
    collective->error = sequence->error;
    collective->shortened = SIZE_MAX;
    collective->is_out_of_step = collective->has_lent = false;
    if (unlikely(collective->group->coll->keeps_stats))
        collective->started_at = clock_now();
    bool must_queue = false;
    if (takes_turn_at_board(collective)) {
        must_queue = !list_empty(&sequence->queue);
        list_append(&sequence->queue, &collective->link);
    }
    plan_first_round(collective, is_planned);
    if (unlikely(must_queue)) {
        collective->obstacle = TURN;
        return run_in_caller(collective, COLL_RUNNING);
    }
    return run_in_caller(collective, advance(collective));
}

/* ---- Making and freeing ---- */

/* One that has the plan, or else a new one or the one that was used longest ago. */
static ALWAYS_INLINE struct collective *find_spare(struct coll *coll,
                                                   const struct coll_group *group,
                                                   const struct coll_call *call, bool *is_planned)
{
    struct collective *collective = NULL;
    *is_planned = false;
    for (struct list *link = coll->spares.next; !*is_planned && link != &coll->spares;
         link = link->next) {
        collective = CONTAINER_OF(link, struct collective, link);
        *is_planned = has_plan_for(collective, group, call);
    }
    if (likely(*is_planned) ||
        (collective && (!collective->planned.group || coll->spare_count == SPARES_MAX))) {
        list_remove(&collective->link);
        coll->spare_count--;
    } else if ((collective = calloc(1, sizeof *collective))) {
        task_init(&collective->task, run_task);
    }
    return collective;
}

static ALWAYS_INLINE struct collective *obtain(struct coll_group *group,
                                               const struct coll_call *call, enum coll_mode mode,
                                               bool *is_planned)
{
    struct collective *collective = find_spare(group->coll, group, call, is_planned);
    if (unlikely(!collective))
        return NULL;
    list_init(&collective->link);
    group->collectives++;
    collective->group = group;
    collective->sequence = &group->sequences[mode];
    collective->call = call;
    collective->mode = mode;
    collective->notice = NULL;
    uint32_t ticket = collective->sequence->tickets++ % (1U << TICKET_BITS);
    collective->tag = group->context ^ ((uint64_t)mode << TICKET_BITS | ticket);
    collective->signature =
        (uint16_t)(call->kind + COLL_KIND_COUNT * (unsigned)call->root + 4099 * ticket);
    return collective;
}

void collective_destroy(struct collective *collective)
{
    plan_trim(&collective->plan, 0);
    free(collective->bounce.bytes);
    free(collective);
}

static void trim(struct collective *spare)
{
    plan_trim(&spare->plan, SPARE_MEMORY_MAX);
    spare->planned.group = 0;
}

/* Only the latest keeps much memory, which a repeated call would otherwise fault in again. */
static NOINLINE void limit_spare_memory(struct coll *coll, struct collective *latest)
{
    list_for_each (link, &coll->spares)
        if (CONTAINER_OF(link, struct collective, link)->plan.largest >= SPARE_MEMORY_MAX)
            trim(CONTAINER_OF(link, struct collective, link));
    if (latest->plan.largest > ROUND_MAX)
        trim(latest);
}

static ALWAYS_INLINE void release(struct collective *collective)
{
    struct coll *coll = collective->group->coll;
    collective->group->collectives--;
    if (unlikely(coll->spare_count == SPARES_MAX)) {
        collective_destroy(collective);
        return;
    }
    if (unlikely(collective->plan.largest >= SPARE_MEMORY_MAX))
        limit_spare_memory(coll, collective);
    if (likely(collective->planned.group))
        list_prepend(&coll->spares, &collective->link);
    else
        list_append(&coll->spares, &collective->link);
    coll->spare_count++;
}

/* ---- The interface ---- */

int coll_run(struct coll_group *group, const struct coll_call *call)
{
    const struct coll_config *config = &group->coll->config;
    worker_lock(config->worker);
    if (unlikely(group->coll->calls_to_poll-- == 0)) {
        group->coll->calls_to_poll = tuning.ops_per_poll;
        worker_progress(config->worker);
    }
    bool is_planned;
    struct collective *collective = obtain(group, call, COLL_BLOCKING, &is_planned);
    if (unlikely(!collective)) {
        worker_unlock(config->worker);
        return ENOMEM;
    }
    collective->spins = worker_is_crowded(config->worker) ? 0 : tuning.board_spins;
    for (bool is_done = start(collective, is_planned); !is_done;) {
        enum coll_state state;
        struct blocked_call blocked;
        worker_unlock(config->worker);
        blocked_call_begin(&blocked, coll_describe, collective);
        for (unsigned turns = 0; (state = atomic_load_explicit(
                                      &collective->state, memory_order_acquire)) == COLL_RUNNING;)
            config->wait(&turns);
        blocked_call_end(&blocked);
        worker_lock(config->worker);
        is_done = run_in_caller(collective, state);
    }
    int error = collective->error;
    release(collective);
    worker_unlock(config->worker);
    return error;
}

struct collective *coll_new(struct coll_group *group, const struct coll_call *call,
                            enum coll_mode mode, coll_notice *notice, void *context)
{
    worker_lock(group->coll->config.worker);
    bool is_planned;
    struct collective *collective = obtain(group, call, mode, &is_planned);
    if (likely(collective)) {
        collective->spins = 0;
        collective->notice = notice;
        collective->context = context;
    }
    worker_unlock(group->coll->config.worker);
    return collective;
}

/* The caller may go away, so nothing is left in a batch. */
static bool leave(struct collective *collective, bool is_done)
{
    worker_end_burst(worker_of(collective));
    worker_unlock(worker_of(collective));
    return is_done;
}

bool coll_start(struct collective *collective)
{
    worker_lock(worker_of(collective));
    return leave(collective,
                 start(collective, has_plan_for(collective, collective->group, collective->call)));
}

bool coll_resume(struct collective *collective)
{
    worker_lock(worker_of(collective));
    return leave(collective, run_in_caller(collective, collective->state));
}

int coll_error(const struct collective *collective)
{
    return collective->error;
}

void coll_free(struct collective *collective)
{
    struct worker *worker = worker_of(collective);
    worker_lock(worker);
    release(collective);
    worker_unlock(worker);
}
