/* Seeded random datatypes. */
#pragma once

#include "support.h"

/* A number below `bound`. */
int draw(uint64_t *state, int bound);

/* A committed type, nested up to `depth` levels, that never overlaps itself, and whose data lies
 * between 0 and its extent. Its elements are all `element`, or mixed if that is MPI_DATATYPE_NULL.
 */
MPI_Datatype random_type(uint64_t *state, MPI_Datatype element, int depth);

int size_of(MPI_Datatype type);
MPI_Aint extent_of(MPI_Datatype type);
