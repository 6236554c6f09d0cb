#include "provider/membership.h"

#include "base/launcher.h"
#include "engine/survey/member.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct ep *_Atomic member;
static struct place_in_job place;
static bool is_open_mpi;

/* MPICH and Intel MPI insert their whole job in order. Open MPI inserts a rank at its first use. */
static size_t count(void *owner, bool *are_ranks)
{
    const struct ep *ep = owner;
    const struct av *av = ep->view.av;
    struct address own = endpoint_address(ep->endpoint);
    *are_ranks = !is_open_mpi && av->count >= (size_t)place.size && av->slots[place.rank].used &&
                 memcmp(&av->slots[place.rank].address, &own, sizeof own) == 0;
    return *are_ranks ? (size_t)place.size : av->count;
}

static struct peer *peer_at(void *owner, size_t index)
{
    struct remote remote;
    return av_view_get(&((struct ep *)owner)->view, index, &remote) == 0 ? remote.peer : NULL;
}

/* All put the MPI tag in the low bits, with the communicator's context above it. Open MPI gives it
 * 32 bits. The others give it 31, and run their collectives in the odd contexts. */
static void complete(void *owner, struct status *status)
{
    (void)owner;
    status_for_each (item, status) {
        if (item->kind > ITEM_SEND && item->kind != ITEM_UNMATCHED)
            continue;
        if (!is_open_mpi) {
            item->scope = item->scope << 1 | (item->tag < 0);
            item->scope_ignored <<= 1;
            item->tag &= INT32_MAX;
            item->flags |= item->scope & 1 ? ITEM_IS_INTERNAL : 0;
        }
        snprintf(item->name, sizeof item->name, "context %" PRIu32,
                 (uint32_t)item->scope & (is_open_mpi ? 0xfffffff : 0xfffff));
    }
}

void ep_join_job(struct ep *ep)
{
    static const struct member_hooks hooks = {count, peer_at, complete, NULL, NULL};
    struct ep *none = NULL;
    if (!worker_is_launched(ep->worker) || !(ep->caps & FI_TAGGED) || !ep->view.av ||
        !atomic_compare_exchange_strong(&member, &none, ep))
        return;
    place = launcher_place();
    is_open_mpi = getenv("PMIX_RANK") && !getenv("PMI_RANK");
    worker_join_job(ep->worker, &(struct member_config){&hooks, ep, "rank", place.rank, place.size,
                                                        .is_partial = true});
}

void ep_leave_job(struct ep *ep)
{
    if (member != ep)
        return;
    worker_leave_job(ep->worker);
    member = NULL;
}
