/* MPI sessions, with no MPI_Init(): two at once and, given "again", another after both have ended.
 */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MPI_Comm open_session(MPI_Session *session, const char *tag)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    return comm;
}

static void pass_around(MPI_Comm comm, int seed)
{
    char *buffer = allocate(MIB);
    for (int size = 1; size <= MIB; size *= 32) {
        MPI_Status status;
        fill(buffer, size, seed + rank);
        MPI_Sendrecv_replace(buffer, size, MPI_BYTE, (rank + 1) % ranks, 0, MPI_ANY_SOURCE, 0, comm,
                             &status);
        EXPECT(status.MPI_SOURCE == (rank + ranks - 1) % ranks, "the source is wrong");
        verify(buffer, size, seed + status.MPI_SOURCE);
        MPI_Barrier(comm);
    }
    free(buffer);
}

/* Rank 0 uses up a number, so that the ranks know the copy by different ones. */
static void use(MPI_Comm comm, int seed)
{
    MPI_Comm alone, copy;
    MPI_Comm_split(comm, rank == 0 ? 0 : MPI_UNDEFINED, 0, &alone);
    MPI_Comm_dup(comm, &copy);
    pass_around(comm, seed);
    pass_around(copy, seed + 100);
    MPI_Comm_free(&copy);
    if (alone != MPI_COMM_NULL)
        MPI_Comm_free(&alone);
}

static void use_between_halves(MPI_Comm comm)
{
    MPI_Group all, halves[2];
    MPI_Comm between;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, (int[]){0}, &halves[0]);
    MPI_Group_excl(all, 1, (int[]){0}, &halves[1]);
    MPI_Intercomm_create_from_groups(halves[rank > 0], 0, halves[rank == 0], 0, "between",
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &between);
    int value = rank == 0 ? 42 : 0;
    MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : 0, between);
    EXPECT(value == 42, "a broadcast between the halves gave %d", value);
    MPI_Comm_free(&between);
    MPI_Group_free(&halves[0]);
    MPI_Group_free(&halves[1]);
    MPI_Group_free(&all);
}

static void close_session(MPI_Session *session, MPI_Comm *comm)
{
    MPI_Comm_disconnect(comm);
    MPI_Session_finalize(session);
}

int main(int argc, char **argv)
{
    bool again = argc > 1 && strcmp(argv[1], "again") == 0;
    MPI_Session first, second;
    MPI_Comm one = open_session(&first, "one"), two = open_session(&second, "two");
    use(one, 1000);
    use_between_halves(one);
    close_session(&first, &one);
    use(two, 2000);
    close_session(&second, &two);

    if (again) {
        one = open_session(&first, "three");
        use(one, 3000);
        close_session(&first, &one);
    }
    puts("all correct");
}
