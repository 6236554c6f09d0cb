/* Wrong one-sided calls give the error class that names the fault, and touch nothing. */
#include "checks.h"
#include "window.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 256 * KIB, WORDS = SIZE / sizeof(int) };

#define EXPECT_CLASS(class, call) expect_class(class, call, #call)

static void expect_class(int expected, int code, const char *call)
{
    int class;
    MPI_Error_class(code, &class);
    EXPECT(class == expected, "%s gave class %d, not %d", call, class, expected);
}

static struct window open_forgiving(enum flavour flavour)
{
    struct window window = open_window(flavour, SIZE, MPI_INFO_NULL);
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    return window;
}

static void expect_zeros(const char *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        EXPECT(memory[i] == 0, "byte %zu was touched", i);
}

/* Only the target of a dynamic window can tell, so there the flush may report it. */
static int flushed(int code, const struct window *window, int target)
{
    int later = MPI_Win_flush(target, window->handle);
    return code != MPI_SUCCESS ? code : later;
}

static void try_wrong_ranges(const struct window *window, int target, int *words)
{
    MPI_Win win = window->handle;
    MPI_Datatype gaps;
    MPI_Type_vector(WORDS / 2, 1, 2, MPI_INT, &gaps);
    MPI_Type_commit(&gaps);
    MPI_Aint base = window->bases[target];
#define WRONG(call) EXPECT_CLASS(MPI_ERR_RMA_RANGE, flushed(call, window, target))
    for (int count = 1; count <= WORDS; count *= 16) {
        MPI_Aint place = base + SIZE - (count - 1) * (MPI_Aint)sizeof(int);
        WRONG(MPI_Put(words, count, MPI_INT, target, place, count, MPI_INT, win));
        WRONG(MPI_Get(words, count, MPI_INT, target, place, count, MPI_INT, win));
        WRONG(MPI_Accumulate(words, count, MPI_INT, target, place, count, MPI_INT, MPI_SUM, win));
    }
    WRONG(MPI_Put(words, WORDS / 2, MPI_INT, target, base + 8, 1, gaps, win));
    WRONG(MPI_Accumulate(words, WORDS / 2, MPI_INT, target, base + 8, 1, gaps, MPI_SUM, win));
    WRONG(MPI_Fetch_and_op(words, words + 1, MPI_INT, target, base + SIZE - 1, MPI_SUM, win));
    WRONG(MPI_Compare_and_swap(words, words + 1, words + 2, MPI_INT, target, INT64_MAX, win));
    MPI_Type_free(&gaps);
}

static void try_wrong_epochs(const struct window *window, int target, const int *words)
{
    MPI_Win win = window->handle;
    MPI_Aint base = window->bases[target];
    int flag;
#define OUT_OF_TURN(call) EXPECT_CLASS(MPI_ERR_RMA_SYNC, call)
    OUT_OF_TURN(MPI_Put(words, 1, MPI_INT, target, base, 1, MPI_INT, win));
    OUT_OF_TURN(MPI_Win_unlock(target, win));
    OUT_OF_TURN(MPI_Win_unlock_all(win));
    OUT_OF_TURN(MPI_Win_flush(target, win));
    OUT_OF_TURN(MPI_Win_flush_all(win));
    OUT_OF_TURN(MPI_Win_complete(win));
    OUT_OF_TURN(MPI_Win_wait(win));
    OUT_OF_TURN(MPI_Win_test(win, &flag));

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    OUT_OF_TURN(MPI_Put(words, 1, MPI_INT, target, base, 1, MPI_INT, win));
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OUT_OF_TURN(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    OUT_OF_TURN(MPI_Win_fence(0, win));
    MPI_Win_unlock(rank, win);

    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    OUT_OF_TURN(MPI_Put(words, 1, MPI_INT, target, base, 1, MPI_INT, win));
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win));
    MPI_Win_complete(win);

    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    OUT_OF_TURN(MPI_Put(words, 1, MPI_INT, target, base, 1, MPI_INT, win));
}

static void try_wrong_arguments(const struct window *window, int target, int *words)
{
    MPI_Win win = window->handle;
    MPI_Aint base = window->bases[target];
    EXPECT_CLASS(MPI_ERR_RANK, MPI_Put(words, 1, MPI_INT, ranks, base, 1, MPI_INT, win));
    EXPECT_CLASS(MPI_ERR_RANK, MPI_Win_flush(ranks, win));
    EXPECT_CLASS(MPI_ERR_TRUNCATE, MPI_Put(words, 2, MPI_INT, target, base, 1, MPI_INT, win));
    EXPECT_CLASS(MPI_ERR_TRUNCATE, MPI_Get(words, 1, MPI_INT, target, base, 2, MPI_INT, win));
    EXPECT_CLASS(MPI_ERR_OP,
                 MPI_Fetch_and_op(words, words + 1, MPI_FLOAT, target, base, MPI_BXOR, win));
    if (window->flavour != DYNAMIC)
        EXPECT_CLASS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, words, 1));
}

void check_window_errors(void)
{
    int next = (rank + 1) % ranks, *words = allocate(SIZE);
    fill(words, SIZE, 1);
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        struct window window = open_forgiving(flavour);
        try_wrong_epochs(&window, next, words);
        begin_epoch(&window, LOCK);
        try_wrong_ranges(&window, next, words);
        try_wrong_ranges(&window, rank, words);
        try_wrong_arguments(&window, next, words);
        end_epoch(&window, LOCK);
        expect_zeros(window.local, SIZE);
        verify(words, SIZE, 1);
        close_window(&window);
    }
    free(words);
}

/* One access may span attachments that touch, or skip the gap between two that do not. */
void check_attachments(void)
{
    struct window window = open_forgiving(DYNAMIC);
    MPI_Win win = window.handle;
    int next = (rank + 1) % ranks, words[] = {1, 2, 3}, *local = (int *)window.local;
    MPI_Aint base = window.bases[next];
    MPI_Datatype skipping;
    MPI_Type_create_indexed_block(3, 1, (int[]){0, 1, 3}, MPI_INT, &skipping);
    MPI_Type_commit(&skipping);
    MPI_Win_detach(win, local);
    EXPECT_CLASS(MPI_ERR_BASE, MPI_Win_detach(win, local));
    MPI_Win_attach(win, local + 3, sizeof(int));
    MPI_Win_attach(win, local, sizeof(int));
    MPI_Win_attach(win, local + 1, sizeof(int));
    begin_epoch(&window, LOCK);
    EXPECT_CLASS(MPI_SUCCESS,
                 flushed(MPI_Put(words, 2, MPI_INT, next, base, 2, MPI_INT, win), &window, next));
    EXPECT_CLASS(MPI_SUCCESS,
                 flushed(MPI_Accumulate(words, 3, MPI_INT, next, base, 1, skipping, MPI_SUM, win),
                         &window, next));
    EXPECT_CLASS(MPI_ERR_RMA_RANGE,
                 flushed(MPI_Put(words, 3, MPI_INT, next, base, 3, MPI_INT, win), &window, next));
    MPI_Barrier(WORLD);
    MPI_Win_detach(win, local + 3);
    MPI_Barrier(WORLD);
    EXPECT_CLASS(MPI_ERR_RMA_RANGE,
                 flushed(MPI_Put(words, 3, MPI_INT, next, base, 1, skipping, win), &window, next));

    MPI_Request request;
    MPI_Rget(words, 3, MPI_INT, next, base, 3, MPI_INT, win, &request);
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no one-sided requests
    EXPECT_CLASS(MPI_ERR_RMA_RANGE, MPI_Wait(&request, MPI_STATUS_IGNORE));
    end_epoch(&window, LOCK);
    EXPECT(memcmp(local, (int[]){2, 4, 0, 3}, 4 * sizeof(int)) == 0, "the words are wrong");
    MPI_Type_free(&skipping);
    close_window(&window);
}

/* The network is cut once this is ready. */
void check_lost_target(void)
{
    struct window window = open_forgiving(CREATED), second = open_forgiving(CREATED);
    MPI_Win win = window.handle;
    int other = 1 - rank, word = 1, code = MPI_SUCCESS;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win);
    MPI_Win_flush(other, win);
    MPI_Barrier(WORLD);
    puts("ready");
    while (code == MPI_SUCCESS)
        code = flushed(MPI_Put(&word, 1, MPI_INT, other, 0, 1, MPI_INT, win), &window, other);
    EXPECT_CLASS(MPI_ERR_OTHER, code);
    MPI_Get(&word, 1, MPI_INT, other, 0, 1, MPI_INT, win);
    EXPECT_CLASS(MPI_ERR_OTHER, MPI_Win_unlock(other, win));
    /* The lost rank holds this one. */
    EXPECT_CLASS(MPI_ERR_OTHER, MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));

    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Win_post(all, 0, second.handle);
    MPI_Win_start(all, 0, second.handle);
    EXPECT_CLASS(MPI_ERR_OTHER, MPI_Win_complete(second.handle));
    EXPECT_CLASS(MPI_ERR_OTHER, MPI_Win_wait(second.handle));
    puts("every call has failed");
    MPI_Abort(WORLD, 1);
}
