/* Communicators keep their messages apart, and what is built on messages works. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>

enum { COMMUNICATORS = 300 };

static void many_communicators(int last_tag)
{
    static MPI_Comm comms[COMMUNICATORS];
    static MPI_Request requests[COMMUNICATORS];
    static int numbers[COMMUNICATORS];
    for (int i = 0; i < COMMUNICATORS; i++) {
        numbers[i] = i;
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Isend(&numbers[i], 1, MPI_INT, 1 - rank, last_tag - i, comms[i], &requests[i]);
    }
    for (int i = COMMUNICATORS; i-- > 0;) {
        MPI_Status status;
        int number = -1;
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], &status);
        EXPECT(number == i && status.MPI_TAG == last_tag - i && status.MPI_SOURCE == 1 - rank,
               "communicator %d got the message of %d, with tag %d", i, number, status.MPI_TAG);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Comm_free(&comms[i]);
    }
}

static void swap_across(MPI_Comm inter, int mine, int expected)
{
    MPI_Status status;
    int theirs = -1;
    MPI_Sendrecv(&mine, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
    EXPECT(theirs == expected && status.MPI_SOURCE == 0, "the remote group sent %d", theirs);
}

static void inter_communicator(void)
{
    MPI_Comm inter;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 5, &inter);
    swap_across(inter, rank, 1 - rank);
    MPI_Comm_free(&inter);
}

static void collective_file(void)
{
    char path[256];
    char block[100];
    MPI_File file;
    snprintf(path, sizeof path, "%s/collective-file", getenv("TMPDIR"));
    EXPECT(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                         MPI_INFO_NULL, &file) == MPI_SUCCESS,
           "cannot open %s", path);
    fill(block, sizeof block, rank);
    MPI_File_write_at_all(file, rank * (MPI_Offset)sizeof block, block, sizeof block, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at_all(file, (1 - rank) * (MPI_Offset)sizeof block, block, sizeof block, MPI_BYTE,
                         MPI_STATUS_IGNORE);
    verify(block, sizeof block, 1 - rank);
    MPI_File_close(&file);
}

void check_communicators(void)
{
    int *last_tag = NULL;
    int found;
    int sum = 0;
    MPI_Request request;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, (void *)&last_tag, &found);
    MPI_Iallreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    many_communicators(*last_tag);
    inter_communicator();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(sum == 3, "a non-blocking reduction gave %d", sum);
    collective_file();
}

/* Twice, so that the second child comes after a disconnect. */
void check_spawn(void)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        swap_across(other, 2, 1);
        MPI_Comm_disconnect(&other);
        return;
    }
    char *program = realpath("/proc/self/exe", NULL);
    /* A child does not inherit the sanitizers' options that tests/mpi/job gives. */
    char tsan[256];
    const char *options = getenv("TSAN_OPTIONS");
    snprintf(tsan, sizeof tsan, "TSAN_OPTIONS=%s", options ? options : "");
    char *command[] = {"ASAN_OPTIONS=detect_leaks=0", tsan, program, "spawn", NULL};
    for (int child = 0; child < 2; child++) {
        MPI_Comm_spawn("env", command, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
        if (rank == 0)
            swap_across(other, 1, 2);
        MPI_Comm_disconnect(&other);
    }
    free(program);
}
