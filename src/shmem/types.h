/* Short names for the public header's lists of types. Each calls X(name, type, op) per type. */
#pragma once

#include <weft/shmem_types.h>

#define RMA_TYPES WEFT_SHMEM_RMA_TYPES /* also collectives that move data, and max and min */
#define RMA_SIZES WEFT_SHMEM_RMA_SIZES /* X(bits, op) */
#define AMO_TYPES WEFT_SHMEM_AMO_TYPES
#define EXTENDED_AMO_TYPES WEFT_SHMEM_EXTENDED_AMO_TYPES
#define BITWISE_AMO_TYPES WEFT_SHMEM_BITWISE_AMO_TYPES
#define WAIT_TYPES WEFT_SHMEM_WAIT_TYPES
#define BITWISE_REDUCE_TYPES WEFT_SHMEM_BITWISE_REDUCE_TYPES
#define ARITHMETIC_TYPES WEFT_SHMEM_ARITHMETIC_TYPES /* sum, prod and the scans */

/* Those of deprecated routines. */
#define OLD_AMO_TYPES WEFT_SHMEM_OLD_AMO_TYPES
#define OLD_EXTENDED_AMO_TYPES WEFT_SHMEM_OLD_EXTENDED_AMO_TYPES
#define OLD_INTEGER_TYPES WEFT_SHMEM_OLD_INTEGER_TYPES /* wait, and bitwise reductions */
#define OLD_ORDERED_TYPES WEFT_SHMEM_OLD_ORDERED_TYPES
#define OLD_ARITHMETIC_TYPES WEFT_SHMEM_OLD_ARITHMETIC_TYPES
#define ACTIVE_SET_SIZES WEFT_SHMEM_ACTIVE_SET_SIZES /* X(bits, op) */
