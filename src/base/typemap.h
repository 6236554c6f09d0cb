/* Where scattered data lies: a tree of strided repetitions whose leaves are runs of bytes. Any
 * range of its packed bytes is reached by division and binary search, so ranges may be copied in
 * any order and any number of times. It holds no pointer and no position. */
#pragma once

#include "base/compiler.h"

struct typemap_node {
    int64_t displacement; /* of its first repetition, from the start of its parent's */
    int64_t stride;
    uint64_t count; /* of repetitions */
    uint64_t size;  /* packed bytes of one; never 0 */
    uint64_t start; /* packed bytes of its parent's repetition that come before it */
    uint32_t first_child, children; /* neighbours in the array; a leaf has none */
};

/* `nodes[0]` is the root, and is displaced from `base`. The range must lie inside its packed size.
 */
void typemap_pack(const struct typemap_node *nodes, uintptr_t base, size_t offset, void *to,
                  size_t size);
void typemap_unpack(const struct typemap_node *nodes, uintptr_t base, size_t offset,
                    const void *from, size_t size);

/* The first byte that a typemap touches and the one after its last, counted from its base. */
struct typemap_bounds {
    int64_t low, high;
};

/* For nodes from a peer. False unless they are a tree that is safe to walk. */
bool typemap_check(const struct typemap_node *nodes, size_t count, struct typemap_bounds *bounds);

static inline uint64_t typemap_size(const struct typemap_node *nodes)
{
    return nodes->count * nodes->size;
}

/* Whether `test` holds for each run of bytes. */
typedef bool typemap_test(const void *context, uint64_t address, uint64_t size);
bool typemap_all(const struct typemap_node *nodes, uint64_t base, typemap_test *test,
                 const void *context);
