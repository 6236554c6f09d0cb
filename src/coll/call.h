/* A collective as a front describes it: in packed bytes, whatever their types. */
#pragma once

#include "base/typemap.h"
#include "coll/reduction.h"

#define COLL_KINDS(X)                   \
    X(BARRIER, "barrier")               \
    X(BROADCAST, "broadcast")           \
    X(REDUCE, "reduce")                 \
    X(ALLREDUCE, "allreduce")           \
    X(REDUCE_SCATTER, "reduce-scatter") \
    X(SCAN, "scan")                     \
    X(EXSCAN, "exclusive scan")         \
    X(GATHER, "gather")                 \
    X(SCATTER, "scatter")               \
    X(ALLGATHER, "allgather")           \
    X(ALLTOALL, "all-to-all")

#define AS_KIND(name, text) COLL_##name,
enum coll_kind { COLL_KINDS(AS_KIND) COLL_KIND_COUNT };
#undef AS_KIND

static inline const char *coll_kind_name(enum coll_kind kind)
{
#define AS_TEXT(name, text) text,
    static const char *const names[] = {COLL_KINDS(AS_TEXT)};
#undef AS_TEXT
    return names[kind];
}

/* Memory that is not contiguous. */
struct coll_typemap {
    uintptr_t base;
    const struct typemap_node *nodes;
};

struct location {
    uintptr_t at; /* an address, or with a typemap an offset in its packed bytes */
    const struct coll_typemap *typemap;
};

struct block {
    struct location place;
    size_t size;
};

/* One block, or where the collective has one for each rank, the first of equal ones in a row. */
struct operand {
    struct block block;
    const struct block *by_rank; /* in place of that, or null */
};

/* Operands of a reduction are contiguous. The source may be the very memory that the same data has
 * in `dest`, which is how a collective works in place. */
struct coll_call {
    enum coll_kind kind;
    int root;
    bool is_varying; /* blocks may differ in size, whether or not this rank sees them */
    bool is_in_place;
    struct operand source, dest;
    struct reduction reduction;
};

static inline struct location place_at(const void *address)
{
    return (struct location){(uintptr_t)address, NULL};
}

static inline struct block block_at(const void *address, size_t size)
{
    return (struct block){place_at(address), size};
}

/* At most `size` bytes of it, from `offset` on. */
static inline struct block block_part(struct block block, size_t offset, size_t size)
{
    block.place.at += offset;
    block.size = offset < block.size ? min_u64(size, block.size - offset) : 0;
    return block;
}

static inline struct block block_of(const struct operand *operand, int rank)
{
    if (operand->by_rank)
        return operand->by_rank[rank];
    struct block block = operand->block;
    block.place.at += (size_t)rank * block.size;
    return block;
}

static inline char *address_of(struct block block)
{
    return (char *)block.place.at;
}
