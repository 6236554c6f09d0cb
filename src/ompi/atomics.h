/* MPI's predefined operations and types, as the engine's. */
#pragma once

#include "ompi/datatype.h"
#include "proto/atomics.h"

enum { NO_ATOMIC = UINT8_MAX };

/* An `enum atomic_op` and an `enum atomic_type`, or NO_ATOMIC. A derived type counts as the one
 * predefined type that it is made of. */
unsigned atomic_op_of(MPI_Op op);
unsigned atomic_type_of(ompi_datatype_t *type);
