/* Giving a group boards. That takes two rounds of messages, so it waits until the group has shown
 * that it will be used. Until then, and wherever any rank of the host cannot have them, the same
 * plans run on messages. */
#include "coll/collective.h"

#include <errno.h>
#include <stdlib.h>

enum { USES_BEFORE_ATTACHING = 8 };

static bool is_worth_attaching(struct collective *collective)
{
    return ++collective->sequence->uses > USES_BEFORE_ATTACHING ||
           collective->plan.agreed_size >= BEAT_MAX;
}

static void take_census(struct collective *collective, enum attachment stage)
{
    struct sequence *sequence = collective->sequence;
    sequence->attachment = stage;
    collective->plan.agreed_size = 0;
    plan_census(&collective->plan, sequence->cards, sizeof *sequence->cards);
}

static bool have_all_joined(const struct board_card *cards, int count)
{
    for (int local = 0; local < count; local++)
        if (!cards[local].has_joined)
            return false;
    return true;
}

/* After an error the others may or may not have boards, so no later beat could be relied on. */
static void conclude(struct collective *collective, int locals)
{
    struct sequence *sequence = collective->sequence;
    sequence->error = collective->error;
    if (collective->error)
        sequence->attachment = BROKEN;
    else
        sequence->attachment = have_all_joined(sequence->cards, locals) ? ATTACHED : REFUSED;
    if (sequence->board && sequence->attachment != ATTACHED) {
        (collective->error ? board_abandon : board_retire)(sequence->board);
        sequence->board = NULL;
    }
    free(sequence->cards);
    sequence->cards = NULL;
    plan_begin(&collective->plan, collective->call, collective->group->placements);
}

static COLD bool negotiate(struct collective *collective)
{
    struct sequence *sequence = collective->sequence;
    const struct placement *placement = &collective->group->placements->by_host;
    if (sequence->attachment == UNATTACHED) {
        if (!is_worth_attaching(collective))
            return false;
        if ((sequence->cards = calloc((size_t)placement->locals, sizeof *sequence->cards))) {
            sequence->board = board_new(&collective->group->coll->boards, placement->locals,
                                        placement->local, &sequence->cards[placement->local]);
            take_census(collective, MEETING);
            return true;
        }
        collective_fail(collective, ENOMEM);
    } else if (sequence->attachment == MEETING) {
        sequence->cards[placement->local].has_joined =
            !collective->error && sequence->board && board_join(sequence->board, sequence->cards);
        take_census(collective, VOTING);
        return true;
    }
    conclude(collective, placement->locals);
    return false;
}

ALWAYS_INLINE bool attach_next_round(struct collective *collective)
{
    struct sequence *sequence = collective->sequence;
    if (unlikely(sequence->attachment < ATTACHED) && negotiate(collective))
        return true;
    collective_fail(collective, sequence->error); /* which may have come while it queued */
    collective->board = sequence->board;
    return false;
}

void sequence_close(struct sequence *sequence)
{
    if (sequence->board)
        board_retire(sequence->board);
}
