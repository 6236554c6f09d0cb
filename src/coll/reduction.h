#pragma once

#include "proto/atomics.h"

struct reduction;

/* out[i] = left[i] OP right[i], over `size` bytes. `out` may be either operand. */
typedef void reduce_function(const struct reduction *reduction, void *out, const void *left,
                             const void *right, size_t size);

struct reduction {
    reduce_function *apply;
    size_t unit; /* the bytes of an element */
    bool is_commutative;
    bool is_foreign; /* the application's code: only its own threads run it, and without the lock */
    uint8_t op, type;
    const void *context;
};

/* `op` must be valid for `type`. */
void reduction_init(struct reduction *reduction, enum atomic_op op, enum atomic_type type);
