/* Messages meet their receives as MPI prescribes, however many are waiting. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>

static const int sizes[] = {0, 8, 3000, 40 * KIB, 3 * MIB};

static void probe_and_claim(int size)
{
    MPI_Status status;
    MPI_Message claimed;
    int found;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    EXPECT(status.MPI_SOURCE == 0 && status.MPI_TAG == 1 && count_of(&status) == size,
           "the probe did not describe the first message, of %d bytes", size);
    MPI_Iprobe(0, 3, WORLD, &found, &status);
    EXPECT(!found, "a probe found a message that was never sent");

    MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &claimed, &status);
    MPI_Probe(0, MPI_ANY_TAG, WORLD, &status);
    EXPECT(status.MPI_TAG == 2, "a claimed message is still visible");
    receive_pattern(1, 0, 2);

    void *buffer = allocate(size);
    MPI_Mrecv(buffer, size, MPI_BYTE, &claimed, MPI_STATUS_IGNORE);
    verify(buffer, size, 1);
    free(buffer);
}

void check_probes(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (rank == 1) {
            probe_and_claim(sizes[i]);
            continue;
        }
        void *buffer = allocate(sizes[i]);
        MPI_Request request;
        fill(buffer, sizes[i], 1);
        MPI_Isend(buffer, sizes[i], MPI_BYTE, 1, 1, WORLD, &request);
        send_pattern(1, 1, 2);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(buffer);
    }
}

void check_cancel(void)
{
    MPI_Request request;
    MPI_Status status;
    int unused, cancelled;
    MPI_Irecv(&unused, 1, MPI_INT, 1 - rank, 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled, "the receive was not cancelled");
    MPI_Barrier(WORLD);
    if (rank == 0)
        send_pattern(sizeof unused, 1, 1);
    else
        receive_pattern(sizeof unused, 0, 1);
}

static void send_synchronously(int size)
{
    void *buffer = allocate(size);
    MPI_Request request;
    int done;
    fill(buffer, size, 1);
    MPI_Issend(buffer, size, MPI_BYTE, 1, 1, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT(!done, "a synchronous send of %d bytes ended before its receive began", size);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(buffer);
}

void check_synchronous(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (rank == 0) {
            send_synchronously(sizes[i]);
            continue;
        }
        MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
        receive_pattern(sizes[i], 0, 1);
    }
}

enum { FLOOD = 1000000, FLOOD_TAGS = 1000, FLOOD_COST_MIB = 160, FLOOD_RESIDUE_MIB = 24 };

static long resident_mib(void)
{
    return kib_in("/proc/self/status", "VmRSS:") / KIB;
}

static void receive_flood(void)
{
    receive_pattern(1, 0, FLOOD_TAGS);
    for (long i = 0, value; i < FLOOD; i++) {
        MPI_Recv(&value, 1, MPI_LONG, 0, i % FLOOD_TAGS, WORLD, MPI_STATUS_IGNORE);
        EXPECT(value == i, "message %ld came in place of %ld", value, i);
    }
}

void check_unexpected(void)
{
    MPI_Barrier(WORLD);
    long before = resident_mib();
    MPI_Barrier(WORLD);
    if (rank == 0) {
        for (long i = 0; i < FLOOD; i++)
            MPI_Send(&i, 1, MPI_LONG, 1, i % FLOOD_TAGS, WORLD);
        send_pattern(1, 1, FLOOD_TAGS);
    } else {
        receive_flood();
    }
    MPI_Barrier(WORLD);
    long cost = kib_in("/proc/self/status", "VmHWM:") / KIB - before;
    long residue = resident_mib() - before;
    printf("rank %d: %ld MiB at the peak, %ld MiB afterwards\n", rank, cost, residue);
    EXPECT(cost <= FLOOD_COST_MIB, "the messages cost %ld MiB", cost);
    EXPECT(residue <= FLOOD_RESIDUE_MIB, "%ld MiB did not go back", residue);
}
