/* Messages move whatever the other process is doing: computing, exiting or waiting for a core. */
#include "checks.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void check_absent_sender(void)
{
    static const int sizes[] = {8, 8, 8, 2 * KIB, 100 * KIB, 32 * MIB, 8};
    enum { COUNT = COUNT_OF(sizes) };
    enter_meeting_place();
    if (rank == 1) {
        for (int i = 0; i < COUNT; i++)
            receive_pattern(sizes[i], 0, i);
        mkdir("arrived", S_IRWXU);
        return;
    }
    void *buffers[COUNT];
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    for (int i = 0; i < COUNT; i++) {
        buffers[i] = allocate(sizes[i]);
        fill(buffers[i], sizes[i], i);
        MPI_Isend(buffers[i], sizes[i], MPI_BYTE, 1, i, WORLD, &requests[i]);
    }
    EXPECT(await_path("arrived", true, PATIENCE_MS), "started sends stalled without MPI calls");
    MPI_Waitall(COUNT, requests, statuses);
    for (int i = 0; i < COUNT; i++)
        free(buffers[i]);
}

enum { BURST_MAX = 32 };

static void send_burst(int count, int size, bool is_persistent)
{
    static char bytes[8 * KIB];
    MPI_Request requests[BURST_MAX];
    MPI_Status statuses[BURST_MAX];
    for (int i = 0; i < count; i++)
        (is_persistent ? MPI_Send_init : MPI_Isend)(bytes, size, MPI_BYTE, 1, i, WORLD,
                                                    &requests[i]);
    if (is_persistent)
        MPI_Startall(count, requests);
    MPI_Waitall(count, requests, statuses);
    for (int i = 0; is_persistent && i < count; i++)
        MPI_Request_free(&requests[i]);
}

static void pass_burst(int count, int size, bool is_persistent)
{
    static char bytes[8 * KIB];
    if (rank == 0)
        send_burst(count, size, is_persistent);
    for (int i = 0; rank == 1 && i < count; i++)
        MPI_Recv(bytes, size, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
}

/* Run with no help from a thread. Bursts that are followed by a poll first teach weft to batch. */
void check_completed_sends(void)
{
    enum { TRAINING_ROUNDS = 8, KINDS = 4 };
    enter_meeting_place();
    for (int kind = 0; kind < KINDS; kind++) {
        for (int round = 0; round < TRAINING_ROUNDS; round++) {
            pass_burst(BURST_MAX, 8, false);
            MPI_Barrier(WORLD);
        }
        pass_burst(3 + kind, kind < 2 ? 8 : 5 * KIB, kind % 2);
        char arrived[] = {'a' + kind, 0};
        if (rank == 1)
            mkdir(arrived, S_IRWXU);
        EXPECT(await_path(arrived, true, PATIENCE_MS), "completed sends of kind %d linger", kind);
    }
}

void check_early_exit(void)
{
    enum { MESSAGES = 2000, FINALIZE_MS = 2000 };
    enter_meeting_place();
    if (rank == 0) {
        for (int tag = 0; tag < MESSAGES; tag++)
            send_pattern(tag % 32, 1, tag);
        char self[PATH_MAX];
        snprintf(self, sizeof self, "/proc/%d/exe", getpid());
        EXPECT(symlink(self, "sender") == 0 && mkdir("sent", S_IRWXU) == 0, "cannot signal");
        return;
    }
    EXPECT(await_path("sent", true, PATIENCE_MS), "small sends waited for their receiver");
    if (!await_path("sender", false, FINALIZE_MS))
        puts("the sender is still in MPI_Finalize, which this MPI may make collective");
    for (int tag = 0; tag < MESSAGES; tag++)
        receive_pattern(tag % 32, 0, tag);
}

static void round_trip(int size)
{
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender)
            send_pattern(size, 1 - rank, 1);
        else
            receive_pattern(size, sender, 1);
    }
}

void check_fork(void)
{
    round_trip(MIB);
    pid_t child = fork();
    if (child == 0)
        exit(EXIT_SUCCESS); /* runs the libraries' destructors */
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT(status == 0, "the child ended with status %#x", status);
    round_trip(8);
    round_trip(MIB);
}

static _Thread_local long yields;
static _Thread_local enum { AS_IT_IS, FREE, TAKEN } core;

/* These two take the place of libc's. Whether a yield lets another rank run is up to the scheduler,
 * so the check decides what weft is told. */
__attribute__((visibility("default"))) int sched_yield(void)
{
    yields++;
    return (int)syscall(SYS_sched_yield);
}

__attribute__((visibility("default"))) int getrusage(__rusage_who_t who, struct rusage *usage)
{
    int status = (int)syscall(SYS_getrusage, who, usage);
    if (core != AS_IT_IS)
        usage->ru_nivcsw = core == TAKEN ? yields : 0;
    return status;
}

static void poll_idly(int polls)
{
    for (int poll = 0, found; poll < polls; poll++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
}

static double share_of_idle_polls_that_yield(void)
{
    enum { ROUNDS = 10, POLLS = 100, LONG_WAIT = 20000 };
    long idle_yields = 0;
    poll_idly(LONG_WAIT); /* in which weft tries the core */
    for (int round = 0; round < ROUNDS; round++) {
        int sum = round + rank;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        EXPECT(sum == ranks * round + ranks * (ranks - 1) / 2, "sum %d is wrong", round);
        idle_yields -= yields;
        poll_idly(POLLS);
        idle_yields += yields;
    }
    MPI_Allreduce(MPI_IN_PLACE, &idle_yields, 1, MPI_LONG, MPI_SUM, WORLD);
    return (double)idle_yields / (ranks * ROUNDS * POLLS);
}

/* On a core that others want, a poll that finds nothing gives it up. On a core of its own, one in
 * thousands does. bench/peers times what that is worth. */
void check_crowded(void)
{
    core = TAKEN;
    double taken = share_of_idle_polls_that_yield();
    core = FREE;
    double alone = share_of_idle_polls_that_yield();
    core = AS_IT_IS;
    if (rank == 0)
        printf("of idle polls, %g yield a taken core and %g a free one\n", taken, alone);
    EXPECT(taken > 0.1, "too few idle polls yielded");
    EXPECT(alone < 0.1, "too many idle polls yielded");
}
