/* Locks on windows: exclusion, fairness, absent targets and threads. */
#include "checks.h"
#include "window.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TURNS = 100, THREADS = 3, STRIDED = 1500 };

static void add(const struct window *window, int target, int slot, const long *term)
{
    MPI_Accumulate(term, 1, MPI_LONG, target, window->bases[target] + slot * (MPI_Aint)sizeof(long),
                   1, MPI_LONG, MPI_SUM, window->handle);
}

/* A writer adds to two words in turn, and readers must never see them differ. */
static void take_turns(const struct window *window)
{
    static const long one = 1;
    MPI_Win handle = window->handle;
    for (int turn = 0; turn < TURNS; turn++) {
        long seen[2];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
        add(window, 0, 0, &one);
        MPI_Get(seen, 1, MPI_LONG, 0, window->bases[0] + (MPI_Aint)sizeof(long), 1, MPI_LONG,
                handle);
        MPI_Win_flush(0, handle);
        seen[0]++;
        MPI_Put(seen, 1, MPI_LONG, 0, window->bases[0] + (MPI_Aint)sizeof(long), 1, MPI_LONG,
                handle);
        MPI_Win_unlock(0, handle);

        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, handle);
        MPI_Get(seen, 2, MPI_LONG, 0, window->bases[0], 2, MPI_LONG, handle);
        MPI_Win_unlock(0, handle);
        EXPECT(seen[0] == seen[1], "a reader saw %ld and %ld", seen[0], seen[1]);
    }
}

void check_exclusion(void)
{
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        struct window window = open_window(flavour, 2 * sizeof(long), MPI_INFO_NULL);
        take_turns(&window);
        MPI_Barrier(WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window.handle);
        long count = ((long *)window.local)[1];
        EXPECT(rank != 0 || count == (long)ranks * TURNS, "the count is %ld", count);
        MPI_Win_unlock(rank, window.handle);
        close_window(&window);
    }
}

/* The others lock and read until the writer has had its turn, so each holds the lock most of the
 * time. */
static void write_among_readers(const struct window *window, int writer)
{
    long mark = writer + 1, seen = 0;
    MPI_Barrier(WORLD);
    if (rank == writer) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->handle);
        MPI_Put(&mark, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window->handle);
        MPI_Win_unlock(0, window->handle);
    }
    while (rank != writer && seen != mark) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->handle);
        MPI_Get(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window->handle);
        MPI_Win_flush(0, window->handle);
        for (double until = MPI_Wtime() + 2e-3; MPI_Wtime() < until;)
            continue;
        MPI_Win_unlock(0, window->handle);
    }
}

void check_fairness(void)
{
    for (enum flavour flavour = CREATED; flavour <= ALLOCATED; flavour++) {
        struct window window = open_window(flavour, sizeof(long), MPI_INFO_NULL);
        for (int turn = 0; turn < 3 * ranks; turn++)
            write_among_readers(&window, turn % ranks);
        close_window(&window);
    }
}

/* Rank 0 holds the lock and waits for rank 2, whose request comes after rank 1's exclusive one. */
void check_overtaking(void)
{
    long seen = -1, mark = 1;
    for (enum flavour flavour = CREATED; flavour <= ALLOCATED; flavour++) {
        struct window window = open_window(flavour, sizeof(long), MPI_INFO_NULL);
        MPI_Win handle = window.handle;
        if (rank != 1)
            MPI_Win_lock_all(0, handle);
        MPI_Barrier(WORLD);
        if (rank == 0) {
            MPI_Recv(&seen, 1, MPI_LONG, 2, 0, WORLD, MPI_STATUS_IGNORE);
            EXPECT(seen == 0, "the writer got in among readers");
        } else if (rank == 1) {
            MPI_Send(NULL, 0, MPI_BYTE, 2, 0, WORLD);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
            MPI_Put(&mark, 1, MPI_LONG, 0, 0, 1, MPI_LONG, handle);
            MPI_Win_unlock(0, handle);
        } else {
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
            usleep(100 * 1000); /* makes that order likely; the other is valid too */
            MPI_Get(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, handle);
            MPI_Win_flush(0, handle);
            MPI_Send(&seen, 1, MPI_LONG, 0, 0, WORLD);
        }
        if (rank != 1)
            MPI_Win_unlock_all(handle);
        close_window(&window);
    }
}

/* The target makes no call, and yet grants the lock twice. */
void check_absent_lock(void)
{
    static const long one = 1;
    enter_meeting_place();
    struct window window = open_window(CREATED, sizeof(long), MPI_INFO_NULL);
    if (rank == 0) {
        EXPECT(await_path("unlocked", true, PATIENCE_MS), "the target did not leave");
        for (int turn = 0; turn < 2; turn++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.handle);
            add(&window, 1, 0, &one);
            MPI_Win_unlock(1, window.handle);
        }
        mkdir("locked", S_IRWXU);
    } else {
        mkdir("unlocked", S_IRWXU);
        EXPECT(await_path("locked", true, PATIENCE_MS), "a lock stalled without MPI calls");
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window.handle);
        EXPECT(*(long *)window.local == 2, "the sum is %ld", *(long *)window.local);
        MPI_Win_unlock(rank, window.handle);
    }
    close_window(&window);
}

/* ---- Threads ---- */

struct worker {
    const struct window *window;
    int number;
};

/* Each thread's layout differs from the others', and takes several steps. */
static void *add_in_thread(void *argument)
{
    const struct worker *worker = argument;
    MPI_Win handle = worker->window->handle;
    long *ones = allocate(STRIDED * sizeof *ones), last = -1, ticket;
    for (int i = 0; i < STRIDED; i++)
        ones[i] = 1;
    MPI_Datatype every;
    MPI_Type_vector(STRIDED, 1, worker->number + 1, MPI_LONG, &every);
    MPI_Type_commit(&every);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Aint base = worker->window->bases[0];
        MPI_Accumulate(ones, STRIDED, MPI_LONG, 0, base + (MPI_Aint)sizeof(long), 1, every, MPI_SUM,
                       handle);
        MPI_Fetch_and_op(ones, &ticket, MPI_LONG, 0, base, MPI_SUM, handle);
        if (turn % 2 == 0)
            MPI_Win_flush(0, handle);
        else
            MPI_Win_flush_all(handle);
        EXPECT(ticket > last, "ticket %ld came after %ld", ticket, last);
        last = ticket;
    }
    MPI_Type_free(&every);
    free(ones);
    return NULL;
}

static void verify_thread_sums(const long *words)
{
    EXPECT(words[0] == (long)ranks * THREADS * TURNS, "%ld tickets were drawn", words[0]);
    for (int i = 0; i < THREADS * STRIDED; i++) {
        long adders = 0;
        for (int stride = 1; stride <= THREADS; stride++)
            adders += i % stride == 0 && i / stride < STRIDED;
        EXPECT(words[1 + i] == adders * ranks * TURNS, "word %d is %ld", i, words[1 + i]);
    }
}

/* Threads that lock different targets must not wait for each other's locks in a flush. */
static void *lock_in_thread(void *argument)
{
    static const long one = 1;
    const struct worker *worker = argument;
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, worker->number, 0, worker->window->handle);
        add(worker->window, worker->number, 0, &one);
        MPI_Win_flush_all(worker->window->handle);
        MPI_Win_unlock(worker->number, worker->window->handle);
    }
    return NULL;
}

static void run_threads(const struct window *window, int count, void *(*run)(void *))
{
    pthread_t threads[THREADS];
    struct worker workers[THREADS];
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){window, i};
        pthread_create(&threads[i], NULL, run, &workers[i]);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

void check_window_threads(void)
{
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        struct window window =
            open_window(flavour, (1 + THREADS * STRIDED) * sizeof(long), MPI_INFO_NULL);
        begin_epoch(&window, LOCK);
        run_threads(&window, THREADS, add_in_thread);
        end_epoch(&window, LOCK);
        long *words = (long *)window.local;
        if (rank == 0)
            verify_thread_sums(words);
        words[0] = 0;
        MPI_Barrier(WORLD);
        run_threads(&window, ranks, lock_in_thread);
        MPI_Barrier(WORLD);
        EXPECT(words[0] == (long)ranks * TURNS, "the sum under locks is %ld", words[0]);
        close_window(&window);
    }
}
