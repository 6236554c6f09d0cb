/* Taking the steps of a plan. After an error they go on without their data, so that every rank
 * which waits for this one hears of it. */
#include "coll/collective.h"
#include "coll/place.h"

#include "base/log.h"

#include <errno.h>

enum {
    EFFORT_MAX = 2 * BEAT_MAX, /* between polls, which also let other threads have the lock */
    STORES_MIN = 8 * KIB,      /* less is too short to time */
};

/* ---- Errors ---- */

static COLD void fall_out_of_step(struct collective *collective, int rank)
{
    if (!collective->error)
        log_error(
            "the ranks of a collective (%s) disagree: rank %d is in another one, or was given "
            "another root or size than rank %d",
            coll_kind_name(collective->call->kind), rank,
            collective->group->placements->by_host.me);
    collective->is_out_of_step = true;
    collective_fail(collective, EMSGSIZE);
}

/* The standard forbids a broadcast whose root has less than the others expect, but programs do it.
 */
static COLD void examine_label(struct collective *collective, union label label, int rank)
{
    size_t size = collective->plan.agreed_size;
    bool is_same_call = label.signature == collective->signature;
    if (label.error)
        collective_fail(collective, label.error);
    else if (is_same_call && collective->call->kind == COLL_BROADCAST && label.size < size &&
             size <= SHORTENED_MAX)
        collective->shortened = label.size;
    else if (!is_same_call || label.size != label_of(collective).size)
        fall_out_of_step(collective, rank);
}

static ALWAYS_INLINE bool is_as_expected(const struct collective *collective, union label label)
{
    label.where = 0;
    return label.word == label_of(collective).word;
}

ALWAYS_INLINE void check_label(struct collective *collective, union label label, int rank)
{
    if (unlikely(!is_as_expected(collective, label)))
        examine_label(collective, label, rank);
}

ALWAYS_INLINE bool awaited_is_lost(struct collective *collective)
{
    int rank = rank_of_local(collective, collective->board->awaited);
    int error = remote_await(collective->group->members[rank].remote);
    if (likely(!error))
        return unlikely(collective->is_out_of_step);
    board_forget_awaited(collective->board);
    collective_fail(collective, error);
    return true;
}

/* ---- Reductions ---- */

static ALWAYS_INLINE enum obstacle reduce(struct collective *collective, const struct step *step,
                                          const void *right)
{
    const struct reduction *reduction = &collective->call->reduction;
    if (unlikely(collective->error) || step->block.size == 0)
        return NO_OBSTACLE;
    if (unlikely(reduction->is_foreign)) {
        collective->foreign = *step;
        collective->foreign.right = right;
        collective->next++;
        return CALLER;
    }
    reduction->apply(reduction, address_of(step->block), step->left, right, step->block.size);
    return NO_OBSTACLE;
}

/* ---- Puts ---- */

static const struct step *end_of_puts(const struct plan *plan, const struct step *put)
{
    const struct step *end = put + 1;
    while (end < plan->steps + plan->count && end->kind == STEP_PUT && end->beat == put->beat)
        end++;
    return end;
}

static NOINLINE void for_each_reader(struct collective *collective, const struct step *put,
                                     const struct step *end,
                                     void (*give)(struct collective *, int rank, struct block))
{
    int me = collective->group->placements->by_host.local;
    for (; put < end; put++)
        for (int reader = put->peer; reader < put->peer + put->readers; reader++)
            if (reader != me)
                give(collective, rank_of_local(collective, reader), put->block);
}

static void count_put(struct collective *collective, int rank, struct block block)
{
    remote_count_shared(collective->group->members[rank].remote, block.size);
}

static bool can_lend(const struct coll_config *config, const struct step *put,
                     const struct step *end)
{
    bool is_worthwhile = false;
    for (; put < end; put++) {
        size_t offset = put->block.place.at - (uintptr_t)config->exposed;
        if (put->block.size <= SHORT_MAX)
            continue;
        if (put->block.place.typemap || offset >= config->exposed_size ||
            put->block.size > config->exposed_size - offset)
            return false;
        is_worthwhile = true;
    }
    return is_worthwhile;
}

static NOINLINE uint8_t fill_cell(struct collective *collective, const struct step *put,
                                  const struct step *end, char *cell)
{
    struct coll *coll = collective->group->coll;
    bool lends = can_lend(&coll->config, put, end);
    collective->has_lent |= lends;
    for (; put < end; put++) {
        struct block block = put->block;
        if (lends && block.size > SHORT_MAX) {
            uint64_t offset = block.place.at - (uintptr_t)coll->config.exposed;
            memcpy(cell + put->offset, &offset, sizeof offset);
        } else if (block.size >= STORES_MIN && !block.place.typemap) {
            struct buffer from;
            buffer_set(&from, address_of(block), block.size);
            stores_copy(&coll->boards.stores, cell + put->offset, &from, 0, block.size);
        } else {
            place_read(block.place, cell + put->offset, block.size);
        }
        collective->effort += block.size;
    }
    return lends ? LENT : 0;
}

static ALWAYS_INLINE void fill_and_publish(struct collective *collective, const struct step *put,
                                           const struct step *end, uint8_t where, char *room)
{
    union label label = label_of(collective);
    label.where = where;
    if (unlikely(where == IN_MESSAGES))
        for_each_reader(collective, put, end, message_send);
    else if (where != IN_SLOT)
        label.where |= fill_cell(collective, put, end, room);
    if (unlikely(collective->group->coll->keeps_stats) && where != IN_MESSAGES)
        for_each_reader(collective, put, end, count_put);
    int first = put->peer, last = first;
    for (const struct step *each = put; each < end; each++) {
        if (where == IN_SLOT && likely(!collective->error))
            place_read(each->block.place, room + each->offset, each->block.size);
        first = each->peer < first ? each->peer : first;
        last = (int)max_u64(last, each->peer + each->readers);
    }
    board_publish(collective->board, put->beat, label, first, last);
}

static ALWAYS_INLINE enum obstacle put(struct collective *collective, const struct step *put)
{
    const struct step *end = end_of_puts(&collective->plan, put);
    size_t extent = unlikely(collective->error) ? 0 : put->extent;
    uint8_t where;
    char *room;
    if (unlikely(!collective->board)) {
        for_each_reader(collective, put, end, message_send);
    } else if (likely(board_claim(collective->board, put->beat, extent, &where, &room))) {
        fill_and_publish(collective, put, end, where, room);
    } else if (!collective->is_out_of_step) {
        return awaited_is_lost(collective) ? NEXT_POLL : BOARD;
    }
    collective->next += (size_t)(end - put) - 1;
    return NO_OBSTACLE;
}

/* ---- Takes ---- */

static NOINLINE enum obstacle take_by_message(struct collective *collective,
                                              const struct step *take)
{
    if (unlikely(collective->sequence->attachment == BROKEN))
        return NO_OBSTACLE;
    if (collective->take == NOT_ASKED) {
        struct block into = take->block;
        if (take->left && memory_reserve(&collective->bounce, into.size))
            into = block_at(collective->bounce.bytes, into.size);
        else if (take->left)
            collective_fail(collective, ENOMEM);
        message_receive(collective, rank_of_local(collective, take->peer), into, true);
    }
    if (collective->take == ASKED)
        return MESSAGES;
    collective->take = NOT_ASKED;
    return take->left ? reduce(collective, take, collective->bounce.bytes) : NO_OBSTACLE;
}

static NOINLINE const char *borrow(const struct collective *collective, const struct step *take,
                                   const char *reference, size_t size)
{
    const struct coll_group *group = collective->group;
    const char *exposed = group->members[rank_of_local(collective, take->peer)].exposed;
    size_t room = group->coll->config.exposed_size;
    uint64_t offset;
    memcpy(&offset, reference, sizeof offset);
    return exposed && offset <= room && size <= room - offset ? exposed + offset : NULL;
}

static ALWAYS_INLINE enum obstacle take_sighted(struct collective *collective,
                                                const struct step *take, union label label)
{
    if (unlikely(label.where == IN_MESSAGES))
        return take_by_message(collective, take);
    if (unlikely(!is_as_expected(collective, label)))
        examine_label(collective, label, rank_of_local(collective, take->peer));
    if (unlikely(collective->error))
        return NO_OBSTACLE;
    size_t size = min_u64(take->block.size, collective->shortened);
    const char *bytes =
        board_bytes(collective->board, take->peer, take->beat, label, take->offset, size);
    if (unlikely(label.where & LENT) && bytes && size > SHORT_MAX)
        bytes = borrow(collective, take, bytes, size);
    if (unlikely(!bytes))
        fall_out_of_step(collective, rank_of_local(collective, take->peer));
    else if (take->left)
        return reduce(collective, take, bytes);
    else
        place_write(take->block.place, bytes, size);
    return NO_OBSTACLE;
}

static ALWAYS_INLINE enum obstacle take(struct collective *collective, const struct step *take)
{
    if (unlikely(!collective->board))
        return take_by_message(collective, take);
    union label label;
    enum sighting sighting = board_look(collective->board, take, &collective->spins, &label);
    if (likely(sighting == SIGHTED))
        return take_sighted(collective, take, label);
    if (likely(sighting == NOT_YET))
        return awaited_is_lost(collective) ? NO_OBSTACLE : BOARD;
    if (sighting == ABANDONED)
        collective_fail(collective, ECONNRESET);
    else
        fall_out_of_step(collective, rank_of_local(collective, take->peer));
    return NO_OBSTACLE;
}

/* ---- Rounds ---- */

static ALWAYS_INLINE enum obstacle take_step(struct collective *collective, const struct step *step)
{
    switch (step->kind) {
    case STEP_SEND:
        message_send(collective, step->peer, step->block);
        break;
    case STEP_RECEIVE:
        message_receive(collective, step->peer, step->block, false);
        break;
    case STEP_WAIT:
        return collective->pending > 0 ? MESSAGES : NO_OBSTACLE;
    case STEP_COPY:
        if (likely(!collective->error))
            place_copy(step->block.place, step->from, step->block.size);
        break;
    case STEP_REDUCE:
        return reduce(collective, step, step->right);
    case STEP_PUT:
        return put(collective, step);
    case STEP_TAKE:
        return take(collective, step);
    case STEP_PASS:
        if (likely(collective->board))
            board_pass(collective->board, step->beat);
        break;
    }
    return NO_OBSTACLE;
}

enum obstacle take_steps(struct collective *collective)
{
    const struct plan *plan = &collective->plan;
    for (; collective->next < plan->count; collective->next++) {
        const struct step *step = &plan->steps[collective->next];
        if (unlikely(collective->effort > EFFORT_MAX) && step->kind > STEP_WAIT)
            return NEXT_POLL;
        enum obstacle obstacle = take_step(collective, step);
        if (obstacle != NO_OBSTACLE)
            return obstacle;
        collective->effort += step->kind == STEP_PUT ? 0 : step->block.size;
    }
    return collective->pending > 0 ? MESSAGES : NO_OBSTACLE;
}
