#include "ompi/atomics.h"

#include <opal/datatype/opal_datatype_internal.h>

ALWAYS_INLINE unsigned atomic_op_of(MPI_Op op)
{
    static const struct {
        MPI_Op op;
        enum atomic_op name;
    } ops[] = {
        /* the most used first */
        {MPI_SUM, ATOMIC_SUM},       {MPI_NO_OP, ATOMIC_READ},    {MPI_REPLACE, ATOMIC_WRITE},
        {MPI_MAX, ATOMIC_MAX},       {MPI_MIN, ATOMIC_MIN},       {MPI_BXOR, ATOMIC_BXOR},
        {MPI_BOR, ATOMIC_BOR},       {MPI_BAND, ATOMIC_BAND},     {MPI_PROD, ATOMIC_PROD},
        {MPI_LOR, ATOMIC_LOR},       {MPI_LAND, ATOMIC_LAND},     {MPI_LXOR, ATOMIC_LXOR},
        {MPI_MAXLOC, ATOMIC_MAXLOC}, {MPI_MINLOC, ATOMIC_MINLOC},
    };
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (op == ops[i].op)
            return ops[i].name;
    return NO_ATOMIC;
}

/* Those that Open MPI describes as something else: pairs, and Fortran's 128-bit reals. */
static NOINLINE unsigned compound_type_of(const ompi_datatype_t *type)
{
    const struct {
        const ompi_predefined_datatype_t *type;
        enum atomic_type name;
    } types[] = {
        {&ompi_mpi_2int, TYPE_INT_INT},           {&ompi_mpi_short_int, TYPE_SHORT_INT},
        {&ompi_mpi_long_int, TYPE_LONG_INT},      {&ompi_mpi_float_int, TYPE_FLOAT_INT},
        {&ompi_mpi_double_int, TYPE_DOUBLE_INT},  {&ompi_mpi_longdbl_int, TYPE_LONG_DOUBLE_INT},
        {&ompi_mpi_2integer, TYPE_INT_INT},       {&ompi_mpi_2integer, TYPE_LONG_LONG},
        {&ompi_mpi_2real, TYPE_FLOAT_FLOAT},      {&ompi_mpi_2real, TYPE_DOUBLE_DOUBLE},
        {&ompi_mpi_2dblprec, TYPE_DOUBLE_DOUBLE}, {&ompi_mpi_real16, TYPE_QUAD},
        {&ompi_mpi_complex32, TYPE_QUAD_COMPLEX},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (type == &types[i].type->dt && type->super.size == atomic_type_size(types[i].name))
            return types[i].name;
    return NO_ATOMIC;
}

static ALWAYS_INLINE unsigned basic_type_of(unsigned id)
{
    switch (id) {
#define BASIC(theirs, ours)      \
    case OPAL_DATATYPE_##theirs: \
        return TYPE_##ours;
        BASIC(INT1, INT8)
        BASIC(INT2, INT16)
        BASIC(INT4, INT32)
        BASIC(INT8, INT64)
        BASIC(INT16, INT128)
        BASIC(UINT1, UINT8)
        BASIC(UINT2, UINT16)
        BASIC(UINT4, UINT32)
        BASIC(UINT8, UINT64)
        BASIC(UINT16, UINT128)
        BASIC(FLOAT4, FLOAT)
        BASIC(FLOAT8, DOUBLE)
    case OPAL_DATATYPE_FLOAT12: /* x86's, in later releases of 5.0 */
        BASIC(FLOAT16, LONG_DOUBLE)
        BASIC(FLOAT_COMPLEX, FLOAT_COMPLEX)
        BASIC(DOUBLE_COMPLEX, DOUBLE_COMPLEX)
        BASIC(LONG_DOUBLE_COMPLEX, LONG_DOUBLE_COMPLEX)
        BASIC(BOOL, UINT8)
        BASIC(WCHAR, INT32)
#ifdef OPAL_DATATYPE_LONG /* since 4.1.2 */
        BASIC(LONG, INT64)
        BASIC(UNSIGNED_LONG, UINT64)
#endif
    default:
        return NO_ATOMIC;
    }
}

ALWAYS_INLINE unsigned atomic_type_of(ompi_datatype_t *type)
{
    if (unlikely(!ompi_datatype_is_predefined(type)))
        type = ompi_datatype_get_single_predefined_type_from_args(type);
    if (!type || type->super.size == 0)
        return NO_ATOMIC;
    unsigned basic = basic_type_of(type->super.desc.desc[0].elem.common.type);
    bool is_basic = basic != NO_ATOMIC && atomic_type_size(basic) == type->super.size;
    if (likely(is_basic && type->super.size <= sizeof(uint64_t)))
        return basic;
    unsigned compound = compound_type_of(type);
    return compound == NO_ATOMIC && is_basic ? basic : compound;
}
