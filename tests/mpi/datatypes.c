/* Scattered data arrives in its places, and the gaps between them stay as they were. */
#include "checks.h"

#include <stdlib.h>
#include <string.h>

/* Thirteen bytes of 24, so that a transport's cuts fall inside its elements. */
struct record {
    char letter;
    double real;
    int number;
};

enum { PACKED_SIZE = 13, GAP = 0x5a };

static MPI_Datatype record_type(void)
{
    MPI_Aint offsets[] = {offsetof(struct record, letter), offsetof(struct record, real),
                          offsetof(struct record, number)};
    MPI_Datatype parts[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, offsets, parts, &type);
    MPI_Type_commit(&type);
    return type;
}

static struct record *make_records(int count, bool filled)
{
    struct record *records =
        memset(allocate(count * sizeof *records), GAP, count * sizeof *records);
    for (int i = 0; filled && i < count; i++) {
        records[i].letter = (char)(mix(i) % 128);
        records[i].real = (double)mix(i);
        records[i].number = i;
    }
    return records;
}

/* Out scattered and in packed, or the reverse, or scattered at both ends. */
static void pass_records(int count, bool packed_out, bool packed_in, bool is_late)
{
    MPI_Datatype type = record_type();
    struct record *expected = make_records(count, true);
    struct record *records = make_records(count, rank == 0);
    int size = count * PACKED_SIZE;
    int at = 0;
    char *packed = allocate(size);
    bool is_packed = rank == 0 ? packed_out : packed_in;
    void *buffer = is_packed ? (void *)packed : records;
    MPI_Request request;

    MPI_Datatype used = MPI_PACKED;
    if (!is_packed)
        MPI_Type_dup(type, &used);
    if (rank == 0 && is_packed)
        MPI_Pack(records, count, type, packed, size, &at, WORLD);
    if (rank == 1 && is_late)
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Isend(buffer, is_packed ? size : count, used, 1, 0, WORLD, &request);
    else
        MPI_Irecv(buffer, is_packed ? size : count, used, 0, 0, WORLD, &request);
    if (!is_packed)
        MPI_Type_free(&used); /* which a pending request must survive */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1 && is_packed)
        MPI_Unpack(packed, size, &at, records, count, type, WORLD);

    EXPECT(memcmp((char *)records, (char *)expected, count * sizeof *records) == 0,
           "%d records are wrong (packed out %d, in %d)", count, packed_out, packed_in);
    MPI_Type_free(&type);
    free(packed);
    free(records);
    free(expected);
}

void check_datatypes(void)
{
    static const int counts[] = {1, 100, 2000, 9000, 250000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        pass_records(counts[i], false, false, false);
        pass_records(counts[i], false, false, true);
        pass_records(counts[i], true, false, false);
        pass_records(counts[i], false, true, false);
    }
}
