/* Every rank exchanges seeded messages of 0 B to 4 MiB with every other, and checks each byte,
 * length and position. Usage: mpi-soak SECONDS|FILE [SEED], where it ends once an absolute FILE
 * exists. Prints "ready" once all pairs have talked. */
#include "support.h"

#include <stdlib.h>

enum { BURST = 8, LARGEST_LOG2 = 22, LARGEST = 1 << LARGEST_LOG2 };

static uint64_t message_seed(int from, int to, long index)
{
    return mix(mix(job_seed) + ((uint64_t)from << 52 | (uint64_t)to << 40) + index);
}

static int message_size(uint64_t seed)
{
    return (int)((seed >> 8) % (1U << seed % (LARGEST_LOG2 + 1)));
}

static void exchange(int to, int from, long first)
{
    static char out[BURST][LARGEST], in[LARGEST];
    MPI_Request sends[BURST];
    MPI_Status statuses[BURST];
    for (int i = 0; i < BURST; i++) {
        uint64_t seed = message_seed(rank, to, first + i);
        fill(out[i], message_size(seed), seed);
        MPI_Isend(out[i], message_size(seed), MPI_BYTE, to, 0, WORLD, &sends[i]);
    }
    for (int i = 0; i < BURST; i++) {
        uint64_t seed = message_seed(from, rank, first + i);
        MPI_Recv(in, sizeof in, MPI_BYTE, from, 0, WORLD, &statuses[i]);
        EXPECT(count_of(&statuses[i]) == message_size(seed),
               "message %ld from %d has the wrong length", first + i, from);
        verify(in, message_size(seed), seed);
    }
    MPI_Waitall(BURST, sends, statuses);
}

static void exchange_with_all(long round)
{
    for (int hop = 1; hop < ranks; hop++)
        exchange((rank + hop) % ranks, (rank + ranks - hop) % ranks, round * BURST);
}

int main(int argc, char **argv)
{
    return run_rounds(argc, argv, exchange_with_all, BURST);
}
