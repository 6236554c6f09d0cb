/* What the model of collectives cannot show. These are for any number of ranks. */
#include "checks.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WARM_UP = 10 }; /* collectives, after which a communicator has its shared memory */

static void sum_ranks(MPI_Comm comm, int count, int term)
{
    int *values = allocate((size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = rank + term + i;
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm);
    for (int i = 0; i < count; i++)
        EXPECT(values[i] == ranks * (ranks - 1) / 2 + ranks * (term + i), "a sum is wrong");
    free(values);
}

static MPI_Comm forgiving_comm(int warm_up)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    while (warm_up-- > 0)
        MPI_Barrier(comm);
    return comm;
}

/* The order of a sum of such numbers shows in its last bits. */
void check_same_bits(void)
{
    for (int count = 1; count <= MIB; count *= 32) {
        size_t size = (size_t)count * sizeof(float);
        float *terms = allocate(size), *sum = allocate(size), *first = allocate(size);
        for (int i = 0; i < count; i++)
            terms[i] = (float)(int32_t)mix((uint64_t)rank << 32 | (uint32_t)i) /
                       (float)(1 + i % 97 * rank);
        MPI_Comm comm = forgiving_comm(0);
        MPI_Allreduce(terms, first, count, MPI_FLOAT, MPI_SUM, comm);
        MPI_Bcast(first, count, MPI_FLOAT, 0, WORLD);
        for (int round = 0; round < 2 * WARM_UP; round++) {
            MPI_Request request = MPI_REQUEST_NULL;
            usleep((useconds_t)(mix((uint64_t)round * ranks + rank) % 500));
            if (round % 2)
                MPI_Allreduce(terms, sum, count, MPI_FLOAT, MPI_SUM, comm);
            else
                MPI_Iallreduce(terms, sum, count, MPI_FLOAT, MPI_SUM, comm, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            EXPECT(memcmp(sum, first, size) == 0, "sum %d of %d floats has other bits", round,
                   count);
        }
        MPI_Comm_free(&comm);
        free(terms);
        free(sum);
        free(first);
    }
}

/* Nobody calls MPI until every rank has seen the result arrive. */
void check_overlap(void)
{
    enter_meeting_place();
    for (int round = 0; round < WARM_UP + 2; round++) {
        int count = round % 2 && round >= WARM_UP ? MIB : 1, milliseconds = PATIENCE_MS;
        int *terms = allocate((size_t)count * sizeof(int)),
            *sum = calloc((size_t)count, sizeof(int));
        for (int i = 0; i < count; i++)
            terms[i] = 1;
        MPI_Request request;
        MPI_Iallreduce(terms, sum, count, MPI_INT, MPI_SUM, WORLD, &request);
        for (int i = count - 1; i >= 0; i -= KIB) {
            while (((volatile int *)sum)[i] != ranks) {
                EXPECT(milliseconds-- > 0, "a reduction of %d elements stood still", count);
                usleep(1000);
            }
        }
        char name[32];
        snprintf(name, sizeof name, "seen-%d-%d", round, rank);
        mkdir(name, S_IRWXU);
        for (int other = 0; other < ranks; other++) {
            snprintf(name, sizeof name, "seen-%d-%d", round, other);
            EXPECT(await_path(name, true, PATIENCE_MS), "rank %d has no result", other);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(terms);
        free(sum);
    }
}

/* More than there are boards for. Then broadcasts that nobody takes yet hold every cell, and the
 * others must not wait for one. */
void check_many_communicators(void)
{
    enum { COMMS = 2000, USED = 600, HELD = 24, SIZE = 256 * KIB };
    static MPI_Comm comms[COMMS];
    MPI_Request requests[HELD];
    long before = kib_in("/proc/self/status", "RssShmem:");
    for (int i = 0; i < COMMS; i++)
        comms[i] = forgiving_comm(i < USED ? WARM_UP : 1);
    char *data = allocate((size_t)HELD * SIZE);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < HELD; i++)
            fill(data + (size_t)i * SIZE, SIZE, (uint64_t)(rank == 0 ? pass + i : -1));
        if (rank > 0)
            sum_ranks(comms[0], SIZE, pass);
        for (int i = 0; i < HELD; i++)
            MPI_Ibcast(data + (size_t)i * SIZE, SIZE, MPI_BYTE, 0, comms[COMMS - 1 - i],
                       &requests[i]);
        if (rank == 0)
            sum_ranks(comms[0], SIZE, pass);
        MPI_Waitall(HELD, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < HELD; i++)
            verify(data + (size_t)i * SIZE, SIZE, (uint64_t)pass + (uint64_t)i);
        for (int i = HELD; pass == 0 && i < USED; i++) {
            sum_ranks(comms[i], 100, i);
            MPI_Comm_free(&comms[i]);
        }
        for (int i = 0; pass == 0 && i < HELD; i++) { /* these now have boards to spare */
            MPI_Comm_free(&comms[COMMS - 1 - i]);
            comms[COMMS - 1 - i] = forgiving_comm(0);
            MPI_Ibcast(data, SIZE, MPI_BYTE, 0, comms[COMMS - 1 - i], requests);
            MPI_Wait(requests, MPI_STATUS_IGNORE);
        }
    }
    long grown = kib_in("/proc/self/status", "RssShmem:") - before;
    EXPECT(grown < ranks * 8L * KIB, "shared memory has grown by %ld KiB", grown);
    for (int i = 0; i < COMMS; i++)
        if (comms[i] != MPI_COMM_NULL)
            MPI_Comm_free(&comms[i]);
    free(data);
}

static void *use_communicator(void *comm)
{
    for (int round = 0; round < 100; round++)
        sum_ranks(*(MPI_Comm *)comm, 1 << round % 18, round);
    return NULL;
}

void check_collective_threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, use_communicator, &comms[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* Open MPI runs collectives of its own for MPI_Comm_idup, whenever each rank happens to poll. */
void check_idup(void)
{
    for (int round = 0; round < 3 * WARM_UP; round++) {
        MPI_Comm copy;
        MPI_Request request;
        MPI_Comm_idup(WORLD, &copy, &request);
        for (int polls = 0, is_done; polls < rank * round * 10; polls++)
            MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
        sum_ranks(WORLD, 3, round);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum_ranks(copy, 3, round);
        MPI_Comm_free(&copy);
    }
}

static void add_ints(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)in_out)[i] += ((int *)in)[i];
}

void check_unusual_arguments(void)
{
    static const int constants[64] = {1, 2, 3, 4, 5, 6, 7, 8};
    int own = 1, sum = 0;
    MPI_Scatter(constants, 1, MPI_INT, rank == 0 ? MPI_IN_PLACE : &own, 1, MPI_INT, 0, WORLD);
    EXPECT(own == rank + 1, "a scatter from read-only memory gave %d", own);

    MPI_Datatype empty, one_int;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Bcast(&own, rank % 2, empty, 0, WORLD);
    MPI_Type_free(&empty);
    sum_ranks(WORLD, 1, 0);

    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add_ints, true, &op);
    MPI_Type_contiguous(1, MPI_INT, &one_int);
    MPI_Type_commit(&one_int);
    PERSISTENT(Allreduce)(&own, &sum, 1, one_int, op, WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&one_int);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    EXPECT(sum == ranks * (ranks + 1) / 2, "a freed operation gave %d", sum);
}

static int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

/* For two ranks. Programs get away with less data than is expected, and nothing else. */
void check_disagreement(void)
{
    for (int warm_up = 0; warm_up <= WARM_UP; warm_up += WARM_UP) {
        MPI_Comm comm = forgiving_comm(warm_up);
        int words[3] = {rank + 1, rank + 1, rank + 1}, sums[3];
        EXPECT(MPI_Bcast(words, rank + 1, MPI_INT, 0, comm) == MPI_SUCCESS && words[0] == 1 &&
                   words[1] == rank + 1,
               "a short broadcast went wrong");
        int code = MPI_Bcast(words, 3 - rank, MPI_INT, 0, comm);
        EXPECT(class_of(code) == (rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS) && words[2] == rank + 1,
               "a long broadcast gave %d", code);
        code = MPI_Allreduce(words, sums, 2 + rank, MPI_INT, MPI_SUM, comm);
        EXPECT(class_of(code) == MPI_ERR_TRUNCATE, "an allreduce of two sizes gave %d", code);
        sum_ranks(comm, 3, 0);
        code = rank ? MPI_Barrier(comm) : MPI_Allreduce(words, sums, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(code != MPI_SUCCESS, "two different collectives matched");
        MPI_Comm_free(&comm);
    }
}

/* For two ranks. */
void check_huge_collectives(void)
{
    const int count = (1 << 28) + 5; /* of 8 bytes */
    uint64_t *words = calloc((size_t)count, sizeof *words);
    EXPECT(words, "there is no memory");
    for (int i = count - 1; rank == 0 && i >= 0; i -= MIB)
        words[i] = (uint64_t)i;
    MPI_Bcast(words, count, MPI_UINT64_T, 0, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T, MPI_SUM, WORLD);
    for (int i = count - 1; i >= 0; i -= MIB)
        EXPECT(words[i] == 2 * (uint64_t)i && words[i - 1] == 0, "element %d is wrong", i);
    free(words);
}

/* The last rank dies. Every other gets an error, also where it only waits for a third. */
void check_death_in_collective(void)
{
    enter_meeting_place();
    MPI_Comm comms[] = {forgiving_comm(WARM_UP), forgiving_comm(0), forgiving_comm(WARM_UP)};
    int *values = calloc(MIB, sizeof *values);
    MPI_Barrier(WORLD);
    if (rank == ranks - 1) {
        usleep(100 * 1000);
        raise(SIGKILL);
    }
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        EXPECT(MPI_Allreduce(MPI_IN_PLACE, values, i == 2 ? MIB : 1, MPI_INT, MPI_SUM, comms[i]),
               "a sum succeeded without a rank");
        for (int round = 0; round < 2 * WARM_UP; round++)
            EXPECT(MPI_Barrier(comms[i]), "a barrier succeeded without a rank");
    }
    char name[32];
    snprintf(name, sizeof name, "failed-%d", rank);
    mkdir(name, S_IRWXU);
    for (int other = 0; other < ranks - 1; other++) {
        snprintf(name, sizeof name, "failed-%d", other);
        EXPECT(await_path(name, true, PATIENCE_MS), "rank %d hangs", other);
    }
    puts("every call has failed");
    MPI_Abort(WORLD, 1);
}
