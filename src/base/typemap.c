#include "base/typemap.h"

#include "base/copy.h"

/* Addresses are integers, since a base may be null and a displacement an absolute address. */
struct walk {
    const struct typemap_node *nodes;
    bool is_packing;
};

static ALWAYS_INLINE void copy_runs_of(size_t size, uintptr_t to, int64_t to_stride, uintptr_t from,
                                       int64_t from_stride, size_t count)
{
    for (; count > 0; count--, to += (uintptr_t)to_stride, from += (uintptr_t)from_stride)
        copy_short((void *)to, (const void *)from, size);
}

/* A constant size makes each run one load and one store. */
static void copy_runs(size_t size, uintptr_t to, int64_t to_stride, uintptr_t from,
                      int64_t from_stride, size_t count)
{
    if (size == 4)
        copy_runs_of(4, to, to_stride, from, from_stride, count);
    else if (size == 8)
        copy_runs_of(8, to, to_stride, from, from_stride, count);
    else if (size == 16)
        copy_runs_of(16, to, to_stride, from, from_stride, count);
    else
        copy_runs_of(size, to, to_stride, from, from_stride, count);
}

static ALWAYS_INLINE void copy_run(const struct walk *walk, uintptr_t at, char *packed, size_t size)
{
    if (walk->is_packing)
        copy_short(packed, (const void *)at, size);
    else
        copy_short((void *)at, packed, size);
}

/* Whole repetitions, the first of which is at `at`. */
static void copy_repetitions(const struct walk *walk, const struct typemap_node *node, uintptr_t at,
                             char *packed, size_t count)
{
    int64_t size = (int64_t)node->size;
    if (node->children == 0) {
        if (walk->is_packing)
            copy_runs(node->size, (uintptr_t)packed, size, at, node->stride, count);
        else
            copy_runs(node->size, at, node->stride, (uintptr_t)packed, size, count);
        return;
    }
    const struct typemap_node *first = &walk->nodes[node->first_child];
    for (; count > 0; count--, at += (uintptr_t)node->stride, packed += size) {
        for (const struct typemap_node *child = first; child < first + node->children; child++) {
            uintptr_t child_at = at + (uintptr_t)child->displacement;
            if (child->children == 0 && child->count == 1)
                copy_run(walk, child_at, packed + child->start, child->size);
            else
                copy_repetitions(walk, child, child_at, packed + child->start, child->count);
        }
    }
}

static const struct typemap_node *child_holding(const struct walk *walk,
                                                const struct typemap_node *node, size_t offset)
{
    const struct typemap_node *child = &walk->nodes[node->first_child];
    for (size_t count = node->children; count > 1; count -= count / 2)
        if (child[count / 2].start <= offset)
            child += count / 2;
    return child;
}

static void copy_range(const struct walk *walk, const struct typemap_node *node, uintptr_t base,
                       size_t offset, char *packed, size_t size);

/* A part of the repetition at `at`. */
static void copy_part(const struct walk *walk, const struct typemap_node *node, uintptr_t at,
                      size_t offset, char *packed, size_t size)
{
    if (node->children == 0) {
        copy_run(walk, at + offset, packed, size);
        return;
    }
    const struct typemap_node *child = child_holding(walk, node, offset);
    for (offset -= child->start; size > 0; child++, offset = 0) {
        size_t whole = child->count * child->size, taken = min_u64(size, whole - offset);
        if (taken == whole)
            copy_repetitions(walk, child, at + (uintptr_t)child->displacement, packed,
                             child->count);
        else
            copy_range(walk, child, at, offset, packed, taken);
        packed += taken;
        size -= taken;
    }
}

static void copy_range(const struct walk *walk, const struct typemap_node *node, uintptr_t base,
                       size_t offset, char *packed, size_t size)
{
    uintptr_t stride = (uintptr_t)node->stride;
    uintptr_t at = base + (uintptr_t)node->displacement + offset / node->size * stride;
    size_t skipped = offset % node->size;
    if (skipped > 0) {
        size_t head = min_u64(size, node->size - skipped);
        copy_part(walk, node, at, skipped, packed, head);
        at += stride;
        packed += head;
        size -= head;
    }
    size_t count = size / node->size, tail = size % node->size;
    copy_repetitions(walk, node, at, packed, count);
    if (tail > 0)
        copy_part(walk, node, at + count * stride, 0, packed + size - tail, tail);
}

void typemap_pack(const struct typemap_node *nodes, uintptr_t base, size_t offset, void *to,
                  size_t size)
{
    copy_range(&(struct walk){nodes, true}, nodes, base, offset, to, size);
}

void typemap_unpack(const struct typemap_node *nodes, uintptr_t base, size_t offset,
                    const void *from, size_t size)
{
    copy_range(&(struct walk){nodes, false}, nodes, base, offset, (char *)from, size);
}
