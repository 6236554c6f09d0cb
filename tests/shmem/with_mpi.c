/* shmem-with-mpi mpi|shmem   Uses both libraries. The named one starts first and finishes last. */
#include <mpi.h>
#include <shmem.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static int from_previous;

static void require(bool holds, const char *claim)
{
    if (!holds) {
        fprintf(stderr, "it is not true that %s\n", claim);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void use_mpi(void)
{
    int size = 0;
    int count = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(count == size, "MPI counts its ranks");
}

static void use_both(void)
{
    int rank = -1;
    int pes = shmem_n_pes();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(rank == shmem_my_pe(), "a PE's number is its rank");
    if (rank == 0) /* the others serve this from inside MPI's barrier */
        for (int pe = 0; pe < pes; pe++)
            shmem_int_atomic_swap(&from_previous, -1, pe);
    MPI_Barrier(MPI_COMM_WORLD);
    require(shmem_int_atomic_compare_swap(&from_previous, -1, rank, (rank + 1) % pes) == -1,
            "atomics are served during MPI calls");
    use_mpi();
    require(from_previous == (rank + pes - 1) % pes, "the previous PE's value has arrived");
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "mpi") == 0) {
        MPI_Init(&argc, &argv);
        shmem_init();
        use_both();
        shmem_finalize();
        use_mpi();
        MPI_Finalize();
    } else {
        shmem_init();
        MPI_Init(&argc, &argv);
        use_both();
        MPI_Finalize();
        shmem_barrier_all();
        shmem_finalize();
    }
    return 0;
}
