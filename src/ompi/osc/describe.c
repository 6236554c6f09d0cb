/* Locks and epochs, for a job that is asked what it waits for. All under the worker's lock. */
#include "ompi/osc/window.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdio.h>

enum { LOCKS_LISTED = 6 };

static struct status_item item_for_target(enum item_kind kind, const struct target *target)
{
    struct status_item item = item_for_peer(kind, target->remote.peer);
    item.scope = context_of(target->window->comm);
    return item;
}

/* Who holds it shows only once all ranks have answered. */
static struct status_item item_for_lock(enum item_kind kind, const struct target *target)
{
    struct status_item item = item_for_target(kind, target);
    item.peer = OTHER_RANK;
    item.peer_id = 0;
    item.root = member_in_job(target->window->comm, target->rank);
    item.instance = hash_u64(hash_u64(target->card.key) + (uint64_t)item.root);
    item.flags = target->lock_type == MPI_LOCK_EXCLUSIVE ? ITEM_IS_EXCLUSIVE : 0;
    return item;
}

void describe_lock_wait(const void *target, struct status *status)
{
    status_await(status, item_for_lock(ITEM_LOCK, target));
}

void describe_post_wait(const void *target, struct status *status)
{
    status_await(status, item_for_target(ITEM_POST, target));
}

void describe_exposure_wait(const void *subject, struct status *status)
{
    const struct window *window = subject;
    status->flags |= STATUS_NEEDS_ALL;
    for (int rank = 0; rank < window->size; rank++)
        if (window->targets[rank] && window->targets[rank]->is_exposed_to)
            status_await(status, item_for_target(ITEM_COMPLETE, window->targets[rank]));
}

static bool is_held(const struct target *target)
{
    bool is_granted = target->lock_answer == 0 || target->lock_answer == EAGAIN;
    return target->takes_lock &&
           (target->state == TARGET_OPEN || (target->state == TARGET_REQUESTED && is_granted));
}

void describe_window(const struct window *window, struct status *status)
{
    list_for_each (link, &window->reached) {
        const struct target *target = CONTAINER_OF(link, struct target, epoch_link);
        if (is_held(target))
            status_add(status, item_for_lock(ITEM_HELD_LOCK, target), LOCKS_LISTED);
    }
    status_for_each (item, status) {
        bool has_scope = item->kind <= ITEM_COMPLETE || item->kind == ITEM_HELD_LOCK;
        if (!has_scope || item->scope != context_of(window->comm))
            continue;
        if (*window->win->w_name)
            snprintf(item->name, sizeof item->name, "window %.40s", window->win->w_name);
        else
            snprintf(item->name, sizeof item->name, "window %" PRIu64, item->scope);
    }
}
