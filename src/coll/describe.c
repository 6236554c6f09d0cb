/* What a running collective waits for, as an item for each rank that could let it go on. */
#include "coll/collective.h"

#include "base/map.h"

#include <stdio.h>

struct description {
    const struct collective *collective;
    struct status_item item;
    struct status *status;
    bool has_peer;
};

static const char *operation_of(const struct reduction *reduction)
{
#define AS_TEXT(name, ...) #name,
    static const char *const names[] = {ATOMIC_OPS(AS_TEXT, ) "MINLOC", "MAXLOC"};
#undef AS_TEXT
    if (reduction->unit == 0)
        return "";
    return reduction->is_foreign ? "other" : names[reduction->op];
}

/* Disjoint groups may have one context, so the instance also has their first rank in it. */
static struct status_item item_for_call(const struct collective *collective)
{
    const struct coll_call *call = collective->call;
    const struct coll_group *group = collective->group;
    bool has_root = call->kind == COLL_BROADCAST || call->kind == COLL_REDUCE ||
                    call->kind == COLL_GATHER || call->kind == COLL_SCATTER;
    struct status_item item = {
        .kind = ITEM_COLLECTIVE,
        /* A rank that is blocked elsewhere still takes its part in one that does not block. */
        .flags = collective->mode == COLL_BLOCKING ? 0 : ITEM_ANY_RANK_MAY_END,
        .scope = group->context,
        .size = call_size(call, &group->placements->by_host),
        .instance = hash_u64(collective->tag) ^ remote_public_id(group->members->remote),
        .root = has_root ? call->root : OTHER_RANK};
    snprintf(item.detail, sizeof item.detail, "%s", coll_kind_name(call->kind));
    snprintf(item.operation, sizeof item.operation, "%s", operation_of(&call->reduction));
    return item;
}

static void await_peer(struct description *description, struct status_item peer)
{
    description->item.peer = peer.peer;
    description->item.peer_id = peer.peer_id;
    description->has_peer = true;
    status_await(description->status, description->item);
}

static void await_transfer(void *context, enum item_kind kind, const struct op *op)
{
    struct description *description = context;
    if (op->endpoint && !(op->flags & OP_TAGGED) && op->context == description->collective)
        await_peer(description, item_for_message(kind, op));
}

void coll_describe(const void *subject, struct status *status)
{
    const struct collective *collective = subject;
    const struct coll_group *group = collective->group;
    struct description description = {collective, item_for_call(collective), status, false};
    bool is_running = collective->state == COLL_RUNNING;
    if (is_running && collective->obstacle == BOARD) {
        int rank = rank_of_local(collective, collective->board->awaited);
        await_peer(&description, item_for_peer(ITEM_COLLECTIVE, group->members[rank].remote.peer));
    }
    if (is_running && collective->pending > 0 &&
        (collective->obstacle == BOARD || collective->obstacle == MESSAGES))
        worker_visit_messages(group->coll->config.worker, await_transfer, &description);
    if (!description.has_peer)
        await_peer(&description, item_for_peer(ITEM_COLLECTIVE, NULL));
}
