/* One-sided communication: every operation, in every kind of epoch, on every kind of window. */
#include "checks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DATA_MAX = 3 * MIB + 5, SUMS = 3000, DRAWS = 30 };

enum flavour { CREATED, ALLOCATED, DYNAMIC, FLAVOURS };
enum epoch { FENCE, PSCW, LOCK, EPOCHS };

struct contents {
    int64_t ticket, owner;
    double sums[SUMS];
    char data[DATA_MAX];
};

struct window {
    MPI_Win handle;
    enum flavour flavour;
    struct contents *local;
    MPI_Aint *bases; /* by rank */
};

#define PLACE(window, target, member) \
    ((window)->bases[target] + (MPI_Aint)offsetof(struct contents, member))

/* Before 4.1.5 Open MPI's osc/rdma, over any transport, deadlocks with itself on a dynamic window,
 * and on one host crashes when a rank compares and swaps in its own window. */
static bool has_faulty_osc(void)
{
#ifdef OMPI_MAJOR_VERSION
    const char *osc = getenv("OMPI_MCA_osc");
    return OMPI_MAJOR_VERSION * 10000 + OMPI_MINOR_VERSION * 100 + OMPI_RELEASE_VERSION < 40105 &&
           !(osc && strstr(osc, "pt2pt"));
#else
    return false;
#endif
}

static struct window open_window(enum flavour flavour, MPI_Info info)
{
    struct window window = {.flavour = flavour, .bases = allocate(ranks * sizeof(MPI_Aint))};
    MPI_Aint size = sizeof(struct contents), base = 0;
    if (flavour == ALLOCATED) {
        MPI_Win_allocate(size, 1, info, WORLD, (void *)&window.local, &window.handle);
    } else if (flavour == CREATED) {
        window.local = allocate(size);
        MPI_Win_create(window.local, size, 1, info, WORLD, &window.handle);
    } else {
        window.local = allocate(size);
        MPI_Win_create_dynamic(info, WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.local, size);
        MPI_Get_address(window.local, &base);
    }
    memset(window.local, 0, size);
    MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, WORLD);
    return window;
}

static void close_window(struct window *window)
{
    MPI_Barrier(WORLD);
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->local);
    MPI_Win_free(&window->handle);
    if (window->flavour != ALLOCATED)
        free(window->local);
    free(window->bases);
}

/* Every rank may reach every other between these two. */
static void begin(const struct window *window, enum epoch epoch)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->handle);
    } else if (epoch == PSCW) {
        MPI_Group all;
        MPI_Comm_group(WORLD, &all);
        MPI_Win_post(all, 0, window->handle);
        MPI_Win_start(all, 0, window->handle);
        MPI_Group_free(&all);
    } else {
        MPI_Barrier(WORLD);
        MPI_Win_lock_all(0, window->handle);
    }
}

static void end(const struct window *window, enum epoch epoch)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    } else if (epoch == PSCW) {
        MPI_Win_complete(window->handle);
        MPI_Win_wait(window->handle);
    } else {
        MPI_Win_unlock_all(window->handle);
        MPI_Barrier(WORLD);
    }
}

static void put_and_get(const struct window *window, enum epoch epoch, int size)
{
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, seed = size + (int)epoch;
    MPI_Aint place = PLACE(window, next, data);
    char *buffer = allocate(size);
    fill(buffer, size, seed + rank);
    begin(window, epoch);
    MPI_Put(buffer, size, MPI_BYTE, next, place, size, MPI_BYTE, window->handle);
    end(window, epoch);
    verify(window->local->data, size, seed + previous);

    memset(buffer, 0, size);
    begin(window, epoch);
    MPI_Get(buffer, size, MPI_BYTE, next, place, size, MPI_BYTE, window->handle);
    end(window, epoch);
    verify(buffer, size, seed + rank);
    free(buffer);
}

static void accumulate(const struct window *window, enum epoch epoch, int count)
{
    double terms[SUMS];
    for (int i = 0; i < count; i++) {
        terms[i] = (double)(i + 1) * (rank + 1);
        window->local->sums[i] = 0;
    }
    begin(window, epoch);
    for (int target = 0; target < ranks; target++)
        MPI_Accumulate(terms, count, MPI_DOUBLE, target, PLACE(window, target, sums), count,
                       MPI_DOUBLE, MPI_SUM, window->handle);
    end(window, epoch);
    for (int i = 0; i < count; i++)
        EXPECT(window->local->sums[i] == (double)(i + 1) * ranks * (ranks + 1) / 2,
               "sum %d of %d is %g", i, count, window->local->sums[i]);
}

/* All ranks draw from rank 0, and each ticket must come up once. */
static void draw_tickets(const struct window *window, enum epoch epoch)
{
    int total = ranks * DRAWS, *drawn = allocate(total * sizeof *drawn);
    int64_t one = 1, tickets[DRAWS];
    window->local->ticket = 0;
    begin(window, epoch);
    for (int i = 0; i < DRAWS; i++)
        MPI_Fetch_and_op(&one, &tickets[i], MPI_INT64_T, 0, PLACE(window, 0, ticket), MPI_SUM,
                         window->handle);
    end(window, epoch);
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
    window->local->owner = nobody;
    begin(window, epoch);
    bool stands = rank != 0 || !has_faulty_osc();
    if (stands)
        MPI_Compare_and_swap(&me, &nobody, &found, MPI_INT64_T, 0, PLACE(window, 0, owner),
                             window->handle);
    end(window, epoch);
    int64_t winner = window->local->owner;
    MPI_Bcast(&winner, 1, MPI_INT64_T, 0, WORLD);
    EXPECT(winner != nobody && (!stands || found == (winner == me ? nobody : winner)),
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
        if (flavour == DYNAMIC && has_faulty_osc())
            continue;
        struct window window = open_window(flavour, info);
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
    struct window window = open_window(CREATED, info);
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
        verify(window.local->data, DATA_MAX, 1);
        EXPECT(window.local->ticket == 14 && window.local->owner == 7, "the atomics were lost");
    }
    MPI_Win_unlock_all(window.handle);
    close_window(&window);
}
