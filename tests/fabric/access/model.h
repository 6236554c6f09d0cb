/* What fi_atomic(3) says each operation does, computed in the widest types. */
#pragma once

#include "harness/node.h"

enum { DATATYPES = FI_UINT128 + 1, OPERATIONS = FI_MSWAP + 1 };

size_t model_size(enum fi_datatype type);
bool model_defines(enum fi_op op, enum fi_datatype type);

/* Zeros, extremes and equal values are frequent. Floating-point results are exact. */
void model_invent(enum fi_datatype type, void *element, uint64_t *seed);

void model_apply(enum fi_op op, enum fi_datatype type, void *target, const void *operand,
                 const void *compare);

/* By value, since a long double has padding. */
bool model_equal(enum fi_datatype type, const void *a, const void *b);
