/* A program with a bug, to try `weft why` on: the ranks pass a number round a ring, and the last
 * but one sends it with the wrong tag. Plain MPI. */
#include <mpi.h>
#include <stdio.h>

enum { TAG = 7117 };

int main(int argc, char **argv)
{
    int rank, ranks, number;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && puts("passing it on") >= 0)
        fflush(stdout);

    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ranks, rank == ranks - 2 ? TAG + 1 : TAG,
             MPI_COMM_WORLD);
    MPI_Recv(&number, 1, MPI_INT, (rank + ranks - 1) % ranks, TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
