/* What a typemap touches. */
#include "base/typemap.h"

enum { DEPTH_MAX = 1024 }; /* walks recurse */

struct check {
    const struct typemap_node *nodes;
    size_t count;
    size_t visits_left; /* a tree has each node once */
};

static bool check_node(struct check *check, const struct typemap_node *node, unsigned depth,
                       struct typemap_bounds *bounds);

/* The children must fill one repetition exactly, in order. */
static bool check_children(struct check *check, const struct typemap_node *node, unsigned depth,
                           struct typemap_bounds *bounds)
{
    if (depth == DEPTH_MAX || (uint64_t)node->first_child + node->children > check->count)
        return false;
    uint64_t packed = 0;
    *bounds = (struct typemap_bounds){INT64_MAX, INT64_MIN};
    const struct typemap_node *first = &check->nodes[node->first_child];
    for (const struct typemap_node *child = first; child < first + node->children; child++) {
        struct typemap_bounds inner;
        if (child->start != packed || !check_node(check, child, depth + 1, &inner) ||
            __builtin_add_overflow(packed, typemap_size(child), &packed))
            return false;
        bounds->low = inner.low < bounds->low ? inner.low : bounds->low;
        bounds->high = inner.high > bounds->high ? inner.high : bounds->high;
    }
    return packed == node->size;
}

static bool check_node(struct check *check, const struct typemap_node *node, unsigned depth,
                       struct typemap_bounds *bounds)
{
    int64_t packed, last;
    if (check->visits_left-- == 0 || __builtin_mul_overflow(node->count, node->size, &packed) ||
        packed == 0 || __builtin_mul_overflow(node->count - 1, node->stride, &last))
        return false;
    *bounds = (struct typemap_bounds){0, (int64_t)node->size};
    if (node->children > 0 && !check_children(check, node, depth, bounds))
        return false;
    int64_t *growing = last < 0 ? &bounds->low : &bounds->high;
    return !__builtin_add_overflow(*growing, last, growing) &&
           !__builtin_add_overflow(bounds->low, node->displacement, &bounds->low) &&
           !__builtin_add_overflow(bounds->high, node->displacement, &bounds->high);
}

bool typemap_check(const struct typemap_node *nodes, size_t count, struct typemap_bounds *bounds)
{
    return count > 0 && check_node(&(struct check){nodes, count, count}, nodes, 0, bounds);
}

static bool holds_for(const struct typemap_node *nodes, const struct typemap_node *node,
                      uint64_t base, typemap_test *test, const void *context)
{
    uint64_t at = base + (uint64_t)node->displacement;
    for (uint64_t left = node->count; left > 0; left--, at += (uint64_t)node->stride) {
        if (node->children == 0 && !test(context, at, node->size))
            return false;
        for (uint32_t i = 0; i < node->children; i++)
            if (!holds_for(nodes, &nodes[node->first_child + i], at, test, context))
                return false;
    }
    return true;
}

bool typemap_all(const struct typemap_node *nodes, uint64_t base, typemap_test *test,
                 const void *context)
{
    return holds_for(nodes, nodes, base, test, context);
}
