/* ring [spawn]   Every rank sends to the next, and puts into its window. With "spawn", the first
 * job starts two more ranks instead, which each send it a message. */
#include <mpi.h>
#include <stdio.h>

static void expect(int got, int wanted, const char *what)
{
    if (got == wanted)
        return;
    fprintf(stderr, "%s is %d, not %d\n", what, got, wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void spawn(char **argv)
{
    MPI_Comm other, all;
    int rank, size, got;
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    if (rank > 0)
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, all);
    for (int from = 1; rank == 0 && from < size; from++) {
        MPI_Recv(&got, 1, MPI_INT, from, 0, all, MPI_STATUS_IGNORE);
        expect(got, from, "the message");
    }
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

static void go_round(void)
{
    MPI_Comm host;
    MPI_Win window;
    int rank, size, local_size, got = -1, *slot;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &got, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    expect(got, previous, "the message");

    MPI_Win_allocate(sizeof *slot, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&slot, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    expect(*slot, previous, "the window");
    MPI_Win_free(&window);

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_size);
    MPI_Comm_free(&host);
    if (rank == 0)
        printf("%d of %d ranks are on the first host\n", local_size, size);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc > 1)
        spawn(argv);
    else
        go_round();
    return MPI_Finalize();
}
