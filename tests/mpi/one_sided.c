/* One-sided communication: every operation, in every kind of epoch, on every kind of window. */
#include "checks.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DATA_MAX = 3 * MIB + 5, SUMS = 3000, DRAWS = 30 };

struct contents {
    int64_t ticket, owner;
    double sums[SUMS];
    char data[DATA_MAX];
};

#define PLACE(window, target, member) \
    ((window)->bases[target] + (MPI_Aint)offsetof(struct contents, member))
#define LOCAL(window) ((struct contents *)(window)->local)

static void put_and_get(const struct window *window, enum epoch epoch, int size)
{
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, seed = size + (int)epoch;
    MPI_Aint place = PLACE(window, next, data);
    char *buffer = allocate(size);
    fill(buffer, size, seed + rank);
    begin_epoch(window, epoch);
    MPI_Put(buffer, size, MPI_BYTE, next, place, size, MPI_BYTE, window->handle);
    end_epoch(window, epoch);
    verify(LOCAL(window)->data, size, seed + previous);

    memset(buffer, 0, size);
    begin_epoch(window, epoch);
    MPI_Get(buffer, size, MPI_BYTE, next, place, size, MPI_BYTE, window->handle);
    end_epoch(window, epoch);
    verify(buffer, size, seed + rank);
    free(buffer);
}

static void accumulate(const struct window *window, enum epoch epoch, int count)
{
    double terms[SUMS];
    for (int i = 0; i < count; i++) {
        terms[i] = (double)(i + 1) * (rank + 1);
        LOCAL(window)->sums[i] = 0;
    }
    begin_epoch(window, epoch);
    for (int target = 0; target < ranks; target++)
        MPI_Accumulate(terms, count, MPI_DOUBLE, target, PLACE(window, target, sums), count,
                       MPI_DOUBLE, MPI_SUM, window->handle);
    end_epoch(window, epoch);
    for (int i = 0; i < count; i++)
        EXPECT(LOCAL(window)->sums[i] == (double)(i + 1) * ranks * (ranks + 1) / 2,
               "sum %d of %d is %g", i, count, LOCAL(window)->sums[i]);
}

/* All ranks draw from rank 0, and each ticket must come up once. */
static void draw_tickets(const struct window *window, enum epoch epoch)
{
    int total = ranks * DRAWS, *drawn = allocate(total * sizeof *drawn);
    int64_t one = 1, tickets[DRAWS];
    LOCAL(window)->ticket = 0;
    begin_epoch(window, epoch);
    for (int i = 0; i < DRAWS; i++)
        MPI_Fetch_and_op(&one, &tickets[i], MPI_INT64_T, 0, PLACE(window, 0, ticket), MPI_SUM,
                         window->handle);
    end_epoch(window, epoch);
    for (int i = 0; i < DRAWS; i++) {
        EXPECT(tickets[i] >= 0 && tickets[i] < total, "there is no ticket %ld", (long)tickets[i]);
        drawn[tickets[i]]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, drawn, total, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < total; i++)
        EXPECT(drawn[i] == 1, "ticket %d was drawn %d times", i, drawn[i]);
    free(drawn);
}

/* One rank's swap wins, and the others learn whose. */
static void elect(const struct window *window, enum epoch epoch)
{
    int64_t nobody = 0, me = rank + 1, found = -1;
    LOCAL(window)->owner = nobody;
    begin_epoch(window, epoch);
    MPI_Compare_and_swap(&me, &nobody, &found, MPI_INT64_T, 0, PLACE(window, 0, owner),
                         window->handle);
    end_epoch(window, epoch);
    int64_t winner = LOCAL(window)->owner;
    MPI_Bcast(&winner, 1, MPI_INT64_T, 0, WORLD);
    EXPECT(winner != nobody && found == (winner == me ? nobody : winner),
           "found %ld, and the winner is %ld", (long)found, (long)winner);
}

/* MPICH uses the network's atomics only with both of these hints. */
static MPI_Info native_atomics(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "disable_shm_accumulate", "true");
    MPI_Info_set(info, "accumulate_ops", "same_op");
    return info;
}

static void try_windows(MPI_Info info)
{
    static const int sizes[] = {1, 8, 4 * KIB + 1, 100 * KIB, DATA_MAX};
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        struct window window = open_window(flavour, sizeof(struct contents), info);
        for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
            for (size_t i = 0; i < COUNT_OF(sizes); i++)
                put_and_get(&window, epoch, sizes[i]);
            accumulate(&window, epoch, 1);
            accumulate(&window, epoch, SUMS);
            draw_tickets(&window, epoch);
            elect(&window, epoch);
        }
        close_window(&window);
    }
}

void check_windows(void)
{
    try_windows(MPI_INFO_NULL);
#ifdef MPICH
    MPI_Info info = native_atomics();
    try_windows(info);
    MPI_Info_free(&info);
#endif
}

/* These need no transport, and choosing weft must not take them away. */
void check_shared_window(void)
{
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint size;
    int *mine, *first, unit, leader = rank;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Win_allocate_shared(sizeof *mine, 1, MPI_INFO_NULL, host, (void *)&mine, &window);
    *mine = rank;
    MPI_Win_fence(0, window);
    MPI_Bcast(&leader, 1, MPI_INT, 0, host);
    MPI_Win_shared_query(window, 0, &size, &unit, (void *)&first);
    EXPECT(*first == leader, "the first word is %d, not %d", *first, leader);
    MPI_Win_free(&window);
    MPI_Comm_free(&host);
}

static void use_absent_target(const struct window *window)
{
    char *buffer = allocate(DATA_MAX);
    int64_t step = 7, none = 0, ticket = -1, owner = -1;
    MPI_Win handle = window->handle;
    fill(buffer, DATA_MAX, 1);
    MPI_Put(buffer, DATA_MAX, MPI_BYTE, 1, PLACE(window, 1, data), DATA_MAX, MPI_BYTE, handle);
    MPI_Accumulate(&step, 1, MPI_INT64_T, 1, PLACE(window, 1, ticket), 1, MPI_INT64_T, MPI_SUM,
                   handle);
    MPI_Win_flush(1, handle);
    memset(buffer, 0, DATA_MAX);
    MPI_Get(buffer, DATA_MAX, MPI_BYTE, 1, PLACE(window, 1, data), DATA_MAX, MPI_BYTE, handle);
    MPI_Fetch_and_op(&step, &ticket, MPI_INT64_T, 1, PLACE(window, 1, ticket), MPI_SUM, handle);
    MPI_Compare_and_swap(&step, &none, &owner, MPI_INT64_T, 1, PLACE(window, 1, owner), handle);
    MPI_Win_flush(1, handle);
    verify(buffer, DATA_MAX, 1);
    EXPECT(ticket == step && owner == none, "fetched %ld and %ld", (long)ticket, (long)owner);
    free(buffer);
}

/* The lock is taken beforehand, since MPICH asks for it with a message. */
void check_absent_target(void)
{
    enter_meeting_place();
    MPI_Info info = native_atomics();
    struct window window = open_window(CREATED, sizeof(struct contents), info);
    MPI_Info_free(&info);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.handle);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        EXPECT(await_path("away", true, PATIENCE_MS), "the target did not leave");
        use_absent_target(&window);
        mkdir("accessed", S_IRWXU);
    } else {
        mkdir("away", S_IRWXU);
        EXPECT(await_path("accessed", true, PATIENCE_MS), "accesses stalled without MPI calls");
        MPI_Win_sync(window.handle);
        verify(LOCAL(&window)->data, DATA_MAX, 1);
        EXPECT(LOCAL(&window)->ticket == 14 && LOCAL(&window)->owner == 7, "the atomics were lost");
    }
    MPI_Win_unlock_all(window.handle);
    close_window(&window);
}
