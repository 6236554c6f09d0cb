/* Traffic whose statistics are known: rank r sends r + 1 large messages to the next rank, and rank
 * 0 a burst of small ones that rank 1 takes late. Then all sum a few words. With an
 * argument, it exits without MPI_Finalize. */
#include <mpi.h>

enum { LARGE = 1000000, SMALL = 3000, BURST = 50, SUMS = 20 };

static char out[LARGE], in[LARGE];

static void send_burst(void)
{
    for (int i = 0; i < BURST; i++)
        MPI_Send(out, SMALL, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    MPI_Send(out, 0, MPI_BYTE, 1, 2, MPI_COMM_WORLD);
}

static void take_burst_late(void)
{
    MPI_Recv(in, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < BURST; i++)
        MPI_Recv(in, SMALL, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    for (int round = 0; round < ranks; round++)
        MPI_Sendrecv(out, LARGE, MPI_BYTE, round <= rank ? next : MPI_PROC_NULL, 0, in, LARGE,
                     MPI_BYTE, round <= previous ? previous : MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    if (ranks > 1 && rank == 0)
        send_burst();
    else if (rank == 1)
        take_burst_late();
    for (int round = 0; round < SUMS; round++)
        MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return argc > 1 ? 0 : MPI_Finalize();
}
