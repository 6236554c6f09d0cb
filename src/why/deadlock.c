/* Proves a deadlock. Every blocked rank is first taken to be stuck for good. One that some rank
 * outside that set could release is dropped from it, until none is. Those that remain were all in
 * the same calls throughout, with nothing in flight, and wait only for each other. */
#include "why/picture.h"

static bool can_end(const struct picture *picture, const struct status *status, unsigned flags,
                    int peer, int stuck)
{
    if (flags & ITEM_MAY_END_ANYWAY)
        return true;
    if (flags & ITEM_ANY_RANK_MAY_END)
        return stuck < picture->size || status->flags & STATUS_HAS_OUTSIDERS;
    return peer < 0 || !picture->ranks[peer].is_deadlocked;
}

static bool can_go_on(const struct picture *picture, const struct status *status, int stuck)
{
    int awaited = 0, endable = 0;
    status_for_each (item, status) {
        if (item->flags & ITEM_IS_AWAITED) {
            awaited++;
            endable += can_end(picture, status, item->flags, item->peer, stuck);
        }
    }
    if (status->unlisted_flags) {
        awaited++;
        endable += can_end(picture, status, status->unlisted_flags, ANY_RANK, stuck);
    }
    return endable == awaited || (endable > 0 && !(status->flags & STATUS_NEEDS_ALL));
}

void picture_find_deadlock(struct picture *picture)
{
    struct rank *end = picture->ranks + picture->size;
    int stuck = 0;
    for (struct rank *rank = picture->ranks; rank < end; rank++)
        stuck += rank->is_deadlocked = rank->is_blocked;

    /* A rank that is finishing releases nobody, whatever becomes of it. */
    for (int before = -1; stuck != before;) {
        before = stuck;
        for (struct rank *rank = picture->ranks; rank < end; rank++) {
            if (rank->is_deadlocked && rank->condition != RANK_FINISHING &&
                can_go_on(picture, rank->status, stuck)) {
                rank->is_deadlocked = false;
                stuck--;
            }
        }
    }
    for (struct rank *rank = picture->ranks; rank < end; rank++) {
        rank->is_deadlocked &= rank->condition != RANK_FINISHING;
        picture->deadlocked += rank->is_deadlocked;
    }
}
