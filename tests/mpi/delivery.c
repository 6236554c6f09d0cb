/* Messages of every size arrive exactly, and never touch more than their buffer. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD = 64, GUARD_SEED = 99 };

/* Both ranks send and receive at once, from and to odd addresses. */
static void exchange(int size, int peer)
{
    char *out = allocate(size + 1), *in = allocate(size + 3 + GUARD);
    MPI_Status status;
    fill(out + 1, size, size + rank);
    fill(in + 3 + size, GUARD, GUARD_SEED);
    MPI_Sendrecv(out + 1, size, MPI_BYTE, peer, 0, in + 3, size + GUARD, MPI_BYTE, peer, 0, WORLD,
                 &status);
    EXPECT(count_of(&status) == size, "%d bytes came, not %d", count_of(&status), size);
    verify(in + 3, size, size + peer);
    verify(in + 3 + size, GUARD, GUARD_SEED);
    free(out);
    free(in);
}

void check_sizes(void)
{
    for (int peer = 0; peer < 2; peer++) {
        for (int size = 0; size < 2 * KIB; size++)
            exchange(size, peer ^ rank);
        /* A limit is a power of two, less some header. */
        for (int power = 2 * KIB; power <= 8 * MIB; power *= 2) {
            for (int size = power - (power <= 64 * KIB ? 130 : 1); size <= power + 1; size++)
                exchange(size, peer ^ rank);
        }
    }
}

/* The huge message repeats one block, whose length divides no power of two. */
enum { BLOCK = 257 * 64 * KIB, BLOCKS = 256, HUGE_NEEDS_KIB = 6 * MIB };
static const size_t HUGE_SIZE = (size_t)BLOCK * BLOCKS;

static char *map_huge(void)
{
    char *area = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(area != MAP_FAILED, "cannot map %zu bytes", HUGE_SIZE);
    madvise(area, HUGE_SIZE, MADV_HUGEPAGE);
    return area;
}

static char *map_repeating_block(void)
{
    char *area = map_huge();
    int file = memfd_create("block", 0);
    EXPECT(ftruncate(file, BLOCK) == 0, "cannot make the block");
    for (size_t at = 0; at < HUGE_SIZE; at += BLOCK) {
        void *block =
            mmap(area + at, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
        EXPECT(block != MAP_FAILED, "cannot map the block");
    }
    close(file);
    fill(area, BLOCK, 0);
    return area;
}

void skip_if_memory_is_short(void)
{
    long available = kib_in("/proc/meminfo", "MemAvailable:");
    MPI_Bcast(&available, 1, MPI_LONG, 0, WORLD);
    if (available < HUGE_NEEDS_KIB) {
        puts("skipped: this needs 6 GiB of free memory");
        MPI_Finalize();
        exit(EXIT_SKIPPED);
    }
}

void check_huge(void)
{
    skip_if_memory_is_short();
    MPI_Datatype block;
    MPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
    MPI_Type_commit(&block);
    char *out = map_repeating_block(), *in = map_huge();
    for (int from = 0; from < 2; from++) {
        MPI_Sendrecv(out, BLOCKS, block, rank == from ? 1 : MPI_PROC_NULL, 0, in, BLOCKS, block,
                     rank == 1 ? from : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
        for (size_t at = 0; rank == 1 && at < HUGE_SIZE; at += BLOCK) {
            EXPECT(memcmp(in + at, out, BLOCK) == 0, "the block at %zu from %d is wrong", at, from);
            memset(in + at, 0, BLOCK);
        }
    }
    munmap(out, HUGE_SIZE);
    munmap(in, HUGE_SIZE);
    MPI_Type_free(&block);
}

enum moment { BEFORE_ARRIVAL, DURING_ARRIVAL, AFTER_ARRIVAL };

static void receive_truncated(int size, int room, enum moment posted)
{
    char *buffer = allocate(size);
    fill(buffer + room, size - room, GUARD_SEED);
    if (posted != BEFORE_ARRIVAL)
        MPI_Barrier(WORLD);
    if (posted == AFTER_ARRIVAL)
        MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Request request;
    MPI_Irecv(buffer, room, MPI_BYTE, 0, 1, WORLD, &request);
    if (posted == BEFORE_ARRIVAL)
        MPI_Barrier(WORLD);

    int class;
    MPI_Error_class(MPI_Wait(&request, MPI_STATUS_IGNORE), &class);
    EXPECT(class == MPI_ERR_TRUNCATE, "%d bytes into %d gave error class %d", size, room, class);
    receive_pattern(size, 0, 1);
    verify(buffer + room, size - room, GUARD_SEED);
    free(buffer);
}

static void truncate_once(int size, int room, enum moment posted)
{
    if (rank == 1) {
        receive_truncated(size, room, posted);
        return;
    }
    MPI_Barrier(WORLD);
    send_pattern(size, 1, 1);
    send_pattern(size, 1, 1);
}

void check_truncation(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int size = 8; size <= 2 * MIB; size *= 8) {
        for (enum moment posted = BEFORE_ARRIVAL; posted <= AFTER_ARRIVAL; posted++) {
            truncate_once(size, 1, posted);
            truncate_once(size, size / 2, posted);
            truncate_once(size, size - 1, posted);
        }
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}
