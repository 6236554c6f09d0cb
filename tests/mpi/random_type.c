#include "random_type.h"

enum { BLOCKS_MAX = 4, DIMENSIONS = 3 };

int draw(uint64_t *state, int bound)
{
    return (int)(mix(*state += 0x9e3779b97f4a7c15) % (uint64_t)bound);
}

int size_of(MPI_Datatype type)
{
    int size;
    MPI_Type_size(type, &size);
    return size;
}

MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

static MPI_Datatype vector(uint64_t *state, MPI_Datatype inner)
{
    MPI_Datatype type;
    int length = 1 + draw(state, 3), stride = length + draw(state, 3);
    /* Open MPI takes a stride of -1 bytes to mean none. */
    bool descends = draw(state, 3) == 0 && stride * extent_of(inner) > 1;
    MPI_Type_vector(1 + draw(state, 6), length, descends ? -stride : stride, inner, &type);
    return type;
}

static MPI_Datatype indexed(uint64_t *state, MPI_Datatype inner)
{
    MPI_Datatype type;
    int lengths[BLOCKS_MAX], places[BLOCKS_MAX], first = draw(state, BLOCKS_MAX);
    for (int i = 0; i < BLOCKS_MAX; i++) {
        lengths[i] = i == 0 ? 1 + draw(state, 3) : draw(state, 4);
        places[i] = 3 * ((first + i) % BLOCKS_MAX);
    }
    MPI_Type_indexed(BLOCKS_MAX, lengths, places, inner, &type);
    return type;
}

static MPI_Datatype subarray(uint64_t *state, MPI_Datatype inner)
{
    MPI_Datatype type;
    int whole[DIMENSIONS], part[DIMENSIONS], corner[DIMENSIONS];
    for (int i = 0; i < DIMENSIONS; i++) {
        part[i] = 1 + draw(state, 3);
        corner[i] = draw(state, 2);
        whole[i] = corner[i] + part[i] + draw(state, 2);
    }
    MPI_Type_create_subarray(DIMENSIONS, whole, part, corner,
                             draw(state, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, inner, &type);
    return type;
}

static MPI_Datatype structure(uint64_t *state, MPI_Datatype element, int depth, MPI_Aint unit)
{
    MPI_Datatype type, members[BLOCKS_MAX];
    MPI_Aint places[BLOCKS_MAX], end = 0;
    int lengths[BLOCKS_MAX], count = 1 + draw(state, BLOCKS_MAX);
    for (int i = 0; i < count; i++) {
        members[i] = random_type(state, element, draw(state, depth));
        lengths[i] = 1 + draw(state, 2);
        places[i] = end + unit * draw(state, 3);
        end = places[i] + lengths[i] * extent_of(members[i]);
    }
    MPI_Type_create_struct(count, lengths, places, members, &type);
    for (int i = 0; i < count; i++)
        MPI_Type_free(&members[i]);
    return type;
}

static MPI_Datatype leaf(uint64_t *state, MPI_Datatype element)
{
    MPI_Datatype type, any[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT};
    MPI_Type_contiguous(1 + draw(state, 3) * draw(state, 3),
                        element == MPI_DATATYPE_NULL ? any[draw(state, COUNT_OF(any))] : element,
                        &type);
    return type;
}

/* Moves the data to start at 0, and sometimes leaves a gap after it. */
static MPI_Datatype normalise(uint64_t *state, MPI_Datatype type, MPI_Aint unit)
{
    MPI_Datatype moved, resized;
    MPI_Aint lower, extent;
    MPI_Type_get_true_extent(type, &lower, &extent);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){-lower}, type, &moved);
    MPI_Type_create_resized(moved, 0, (extent + unit - 1) / unit * unit + unit * draw(state, 2),
                            &resized);
    MPI_Type_free(&type);
    MPI_Type_free(&moved);
    MPI_Type_commit(&resized);
    return resized;
}

MPI_Datatype random_type(uint64_t *state, MPI_Datatype element, int depth)
{
    static MPI_Datatype (*const wrappers[])(uint64_t *, MPI_Datatype) = {vector, indexed, subarray};
    MPI_Aint unit = element == MPI_DATATYPE_NULL ? 1 : extent_of(element);
    size_t choice = draw(state, COUNT_OF(wrappers) + 1);
    if (depth == 0)
        return normalise(state, leaf(state, element), unit);
    if (choice == COUNT_OF(wrappers))
        return normalise(state, structure(state, element, depth, unit), unit);
    MPI_Datatype inner = random_type(state, element, depth - 1);
    MPI_Datatype type = wrappers[choice](state, inner);
    MPI_Type_free(&inner);
    return normalise(state, type, unit);
}
