/* Gathers, and scatters, which are the same steps in reverse. No two ranks want the same data, so
 * they need no beats. */
#include "coll/plan/steps.h"

struct way {
    bool is_gather;
    const struct operand *all; /* at the root */
    struct block own;
};

static void with_child(struct plan *plan, const struct way *way, int rank, struct block block)
{
    (way->is_gather ? add_receive : add_send)(plan, rank, block);
}

static void with_parent(struct plan *plan, const struct way *way, int rank, struct block block)
{
    (way->is_gather ? add_send : add_receive)(plan, rank, block);
}

/* Between a block's place nearer to the root, and its place farther from it. */
static void move(struct plan *plan, const struct way *way, struct block nearer,
                 struct block farther)
{
    add_copy(plan, way->is_gather ? nearer : farther, way->is_gather ? farther : nearer);
}

static void directly(struct plan *plan, const struct way *way)
{
    int root = plan->call->root, size = plan->placement->size;
    plan->agreed_size = 0; /* a block may be shorter than its place, as a message may */
    if (plan->placement->me != root) {
        with_parent(plan, way, root, way->own);
        return;
    }
    for (int ahead = 1; ahead < size; ahead++) {
        int rank = ring_ahead(root, ahead, size);
        with_child(plan, way, rank, block_of(way->all, rank));
    }
    move(plan, way, block_of(way->all, root), way->own);
}

/* ---- Along a tree of hosts, with their blocks packed in the order of hosts from the root's ----
 */

struct tree {
    struct slices leaders;
    int position, radix;
    size_t each;
    struct block packed; /* of this host's subtree */
};

static int host_at(const struct plan *plan, const struct tree *tree, int position)
{
    return ring_ahead(tree->leaders.root_host, position, plan->placement->hosts);
}

/* The bytes of the hosts before that position. */
static size_t start_of(const struct plan *plan, const struct tree *tree, int position)
{
    const struct placement *placement = plan->placement;
    int first = tree->leaders.root_host, end = first + (int)min_u64(position, placement->hosts);
    int ranks = end <= placement->hosts
                    ? placement->starts[end]
                    : placement->size + placement->starts[end - placement->hosts];
    return (size_t)(ranks - placement->starts[first]) * tree->each;
}

static size_t subtree_size(const struct plan *plan, const struct tree *tree, int position)
{
    int span = tree_span(position, plan->placement->hosts, tree->radix);
    return start_of(plan, tree, position + span) - start_of(plan, tree, position);
}

static void serve_children(struct plan *plan, const struct way *way, const struct tree *tree)
{
    const struct placement *placement = plan->placement;
    for_each_child(child, tree->position, placement->hosts, tree->radix)
    {
        size_t offset = start_of(plan, tree, child) - start_of(plan, tree, tree->position);
        with_child(plan, way, slice_rank(placement, tree->leaders, host_at(plan, tree, child), 0),
                   block_part(tree->packed, offset, subtree_size(plan, tree, child)));
    }
    for (int local = 0; local < placement->locals; local++) {
        struct block block = block_part(tree->packed, (size_t)local * tree->each, tree->each);
        if (local != placement->local)
            with_child(plan, way, rank_at(placement, placement->host, local), block);
        else if (way->is_gather || tree->position > 0 ||
                 !is_same_place(way->own.place, block_of(way->all, placement->me).place))
            move(plan, way, block, way->own); /* in place, a scatter's source may be read-only */
    }
}

static void serve_parent(struct plan *plan, const struct way *way, const struct tree *tree)
{
    const struct placement *placement = plan->placement;
    if (tree->position > 0) {
        int parent =
            host_at(plan, tree, tree_parent(tree->position, placement->hosts, tree->radix));
        with_parent(plan, way, slice_rank(placement, tree->leaders, parent, 0), tree->packed);
        return;
    }
    for (int i = 0; i < placement->size; i++) {
        int rank =
            placement->ranks[ring_ahead(placement->starts[placement->host], i, placement->size)];
        move(plan, way, block_of(way->all, rank),
             block_part(tree->packed, (size_t)i * tree->each, tree->each));
    }
}

static void along_tree(struct plan *plan, const struct way *way, size_t each)
{
    const struct placement *placement = plan->placement;
    struct tree tree = {
        .leaders = slices_for(placement, 0, plan->call->root), .radix = 8, .each = each};
    if (own_slice(placement, tree.leaders) > 0) {
        with_parent(plan, way, slice_rank(placement, tree.leaders, placement->host, 0), way->own);
        return;
    }
    tree.position = host_ahead(placement, -tree.leaders.root_host);
    tree.packed = scratch(plan, SCRATCH_WORK, subtree_size(plan, &tree, tree.position));
    (way->is_gather ? serve_children : serve_parent)(plan, way, &tree);
    add_wait(plan);
    (way->is_gather ? serve_parent : serve_children)(plan, way, &tree);
}

bool plan_gather_or_scatter(struct plan *plan)
{
    const struct coll_call *call = plan->call;
    struct way way = call->kind == COLL_GATHER
                         ? (struct way){true, &call->dest, call->source.block}
                         : (struct way){false, &call->source, call->dest.block};
    size_t each = call_size(call, plan->placement);
    if (!call->is_varying && plan->placement->hosts > 1 && each <= SHORT_MAX / 2)
        along_tree(plan, &way, each);
    else
        directly(plan, &way);
    return false;
}
