/* Two ranks exchange random nested datatypes, and MPI_Pack() and MPI_Unpack() say what must arrive.
 * Usage: as for run_rounds(). */
#include "random_type.h"

#include <stdlib.h>
#include <string.h>

/* What a rank sends, or expects. Any rank can make it from the seed. */
struct side {
    MPI_Datatype type;
    int count;
    size_t extent;
    char *memory;
};

static struct side new_side(MPI_Datatype type, int count, uint64_t seed)
{
    struct side side = {type, count, (size_t)extent_of(type) * count, NULL};
    side.memory = allocate(side.extent);
    fill(side.memory, side.extent, seed);
    return side;
}

static char *pack(struct side side, int size)
{
    char *packed = allocate(size);
    MPI_Pack(side.memory, side.count, side.type, packed, size, &(int){0}, WORLD);
    return packed;
}

static void exchange(long round)
{
    static const int sizes[] = {100, 5 * KIB, 100 * KIB, 3 * MIB};
    uint64_t state = mix(job_seed) + mix(round), seed = state;
    MPI_Datatype type = random_type(&state, MPI_DATATYPE_NULL, draw(&state, 4));
    int count = 1 + draw(&state, sizes[draw(&state, COUNT_OF(sizes))]) / size_of(type);
    int size = count * size_of(type), other = 1 - rank;
    bool sends_packed = draw(&state, 4) == 0, receives_packed = !sends_packed && !draw(&state, 4);

    /* The receive has room to spare, which must stay as it was, like the gaps. */
    int room = count + draw(&state, 2);
    struct side mine = new_side(type, count, seed + rank);
    struct side theirs = new_side(type, count, seed + other);
    struct side inbox = new_side(type, room, seed + 2), expected = new_side(type, room, seed + 2);
    char *packed = pack(mine, size), *awaited = pack(theirs, size), *arrived = allocate(size);

    MPI_Request request;
    if (sends_packed)
        MPI_Isend(packed, size, MPI_PACKED, other, 0, WORLD, &request);
    else
        MPI_Isend(mine.memory, count, type, other, 0, WORLD, &request);
    if (draw(&state, 2))
        MPI_Probe(other, 0, WORLD, MPI_STATUS_IGNORE);
    if (receives_packed) {
        MPI_Recv(arrived, size, MPI_PACKED, other, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT(memcmp(arrived, awaited, size) == 0, "round %ld was packed wrongly", round);
    } else {
        MPI_Recv(inbox.memory, room, type, other, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Unpack(awaited, size, &(int){0}, expected.memory, count, type, WORLD);
        EXPECT(memcmp(inbox.memory, expected.memory, inbox.extent) == 0,
               "round %ld was unpacked wrongly", round);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Type_free(&type);
    char *buffers[] = {mine.memory, theirs.memory, inbox.memory, expected.memory,
                       packed,      awaited,       arrived};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        free(buffers[i]);
}

int main(int argc, char **argv)
{
    return run_rounds(argc, argv, exchange, 1);
}
