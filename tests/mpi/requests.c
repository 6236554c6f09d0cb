/* The modes of sending, and the kinds of request. */
#include "checks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5, THREADS = 3, THREAD_ROUNDS = 60, VAIN_TESTS = 200 };

static const int sizes[] = {0, 8, 5000, 300 * KIB};

typedef int init_function(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void repeat_persistent(init_function *init, int size)
{
    void *buffer = allocate(size);
    MPI_Request request;
    MPI_Status status;
    if (rank == 0)
        init(buffer, size, MPI_BYTE, 1, 7, WORLD, &request);
    else
        MPI_Recv_init(buffer, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    /* Open MPI's cm layer does not pack a persistent buffered send again when it is restarted. */
    const char *layer = getenv("OMPI_MCA_pml");
    int rounds = init == MPI_Bsend_init && layer && strcmp(layer, "cm") == 0 ? 1 : ROUNDS;
    for (int round = 0; round < rounds; round++) {
        if (rank == 1)
            MPI_Start(&request);
        MPI_Barrier(WORLD); /* a ready send needs its receive posted */
        if (rank == 0) {
            fill(buffer, size, round);
            MPI_Start(&request);
        }
        MPI_Wait(&request, &status);
        if (rank == 1) {
            EXPECT(status.MPI_SOURCE == 0 && status.MPI_TAG == 7 && count_of(&status) == size,
                   "a persistent receive of %d bytes has the wrong status", size);
            verify(buffer, size, round);
        }
    }
    MPI_Request_free(&request);
    free(buffer);
}

/* It must return, with its buffer free, before the receiver has posted anything. */
static void send_buffered(int size)
{
    void *buffer = allocate(size);
    fill(buffer, size, 1);
    if (rank == 0) {
        MPI_Bsend(buffer, size, MPI_BYTE, 1, 1, WORLD);
        fill(buffer, size, 2);
    }
    MPI_Barrier(WORLD);
    if (rank == 1)
        receive_pattern(size, 0, 1);
    free(buffer);
}

static void free_active(int size)
{
    void *buffer = allocate(size);
    MPI_Request request;
    if (rank == 0) {
        fill(buffer, size, 3);
        MPI_Isend(buffer, size, MPI_BYTE, 1, 3, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        receive_pattern(size, 0, 3);
    }
    MPI_Barrier(WORLD);
    free(buffer);
}

void check_requests(void)
{
    init_function *const modes[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    int room = 8 * MIB;
    void *attached = allocate(room);
    MPI_Buffer_attach(attached, room);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t mode = 0; mode < COUNT_OF(modes); mode++)
            repeat_persistent(modes[mode], sizes[i]);
        send_buffered(sizes[i]);
        free_active(sizes[i]);
    }
    MPI_Buffer_detach(&attached, &room);
    free(attached);
}

enum { TEST_ONE, TEST_ANY, TEST_ALL, TEST_SOME, TEST_KINDS };

/* The second request is the only active one. */
static bool test_with(int kind, MPI_Request requests[2])
{
    MPI_Status statuses[2];
    int done = -1, indices[2] = {-1, -1};
    if (kind == TEST_ONE)
        MPI_Test(&requests[1], &done, statuses);
    else if (kind == TEST_ANY)
        MPI_Testany(2, requests, indices, &done, statuses);
    else if (kind == TEST_ALL)
        MPI_Testall(2, requests, &done, statuses);
    else
        MPI_Testsome(2, requests, &done, indices, statuses);
    EXPECT(done == (requests[1] == MPI_REQUEST_NULL), "test %d gave %d", kind, done);
    EXPECT(kind != TEST_ANY || indices[0] == (done ? 1 : MPI_UNDEFINED), "index %d", indices[0]);
    EXPECT(!done || statuses[kind == TEST_ALL].MPI_TAG == kind, "test %d lost its status", kind);
    return done;
}

static void test_in_vain(int kind, MPI_Request requests[2])
{
    for (int i = 0, index, done; i < VAIN_TESTS; i++) {
        EXPECT(!test_with(kind, requests), "test %d found a message too soon", kind);
        MPI_Testany(1, requests, &index, &done, MPI_STATUS_IGNORE);
        EXPECT(done && index == MPI_UNDEFINED, "a test of an inactive request is not done");
    }
}

/* Rank 0 only tests a receive, whose message waits for a duplication. The MPI's own code does that
 * work, so such tests must give it turns. */
void check_tests(void)
{
    for (int kind = 0; kind < TEST_KINDS; kind++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, duplication;
        MPI_Comm copy;
        int word = rank == 0 ? -1 : kind;
        MPI_Recv_init(NULL, 0, MPI_INT, 1 - rank, TEST_KINDS, WORLD, &requests[0]);
        if (rank == 0) {
            MPI_Irecv(&word, 1, MPI_INT, 1, kind, WORLD, &requests[1]);
            test_in_vain(kind, requests);
        }
        MPI_Comm_idup(WORLD, &copy, &duplication);
        while (rank == 0 && !test_with(kind, requests))
            continue;
        MPI_Wait(&duplication, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(&word, 1, MPI_INT, 0, kind, WORLD);
        EXPECT(word == kind, "test %d delivered %d", kind, word);
        MPI_Request_free(&requests[0]);
        MPI_Comm_free(&copy);
    }
}

static void *converse(void *argument)
{
    int tag = *(const int *)argument;
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        int size = sizes[(size_t)(round + tag) % COUNT_OF(sizes)];
        void *out = allocate(size);
        MPI_Request request;
        fill(out, size, tag);
        MPI_Isend(out, size, MPI_BYTE, 1 - rank, tag, WORLD, &request);
        receive_pattern(size, 1 - rank, tag);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
    }
    return NULL;
}

void check_threads(void)
{
    pthread_t threads[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        EXPECT(pthread_create(&threads[i], NULL, converse, &tags[i]) == 0, "no thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
