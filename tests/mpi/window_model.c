/* Usage: mpi-window-model [SECONDS | /STOP-FILE [SEED]]
 *
 * Random one-sided operations, datatypes and epochs against a model. Each origin has cells of its
 * own at every target, and mirrors what it does to them with MPI_Pack and MPI_Reduce_local. All
 * origins also add to one tally at each target, where a repeated or lost operation would show. */
#include "random_type.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

enum { CELLS = 4, CELL_SIZE = 320 * KIB, SLICE = CELLS * CELL_SIZE, TALLY = 1500, CHAIN_MAX = 4 };
enum { EXCLUSIVE = EPOCHS, ALL_EPOCHS };
enum verb { PUT, GET, ACCUMULATE, FETCH, VERBS };

/* So many words, laid out by `count` of `type` inside a cell. */
struct shape {
    MPI_Datatype type;
    int count, words;
};

/* What must be in a buffer once its operation is complete. */
struct pending {
    char *origin, *result, *expected;
    size_t size;
};

struct round {
    struct window window;
    uint64_t state;
    int epoch;
    char *mirror; /* of this origin's slice at each target */
    struct pending *pending;
    int pending_count;
};

static struct shape draw_shape(uint64_t *state)
{
    static const int bounds[] = {1, 8, 200, CELL_SIZE};
    MPI_Datatype type = random_type(state, MPI_UINT32_T, draw(state, 4));
    if (extent_of(type) > CELL_SIZE) {
        MPI_Type_free(&type);
        MPI_Type_dup(MPI_UINT32_T, &type);
    }
    int most = (int)(CELL_SIZE / (extent_of(type) > 0 ? extent_of(type) : 1));
    int bound = bounds[draw(state, COUNT_OF(bounds))];
    int count = 1 + draw(state, bound < most ? bound : most);
    return (struct shape){type, count, count * size_of(type) / (int)sizeof(uint32_t)};
}

/* The same words, side by side or with gaps. */
static struct shape local_shape(uint64_t *state, int words)
{
    struct shape shape = {.count = words, .words = words};
    MPI_Type_create_resized(MPI_UINT32_T, 0, (MPI_Aint)sizeof(uint32_t) * (1 + draw(state, 2)),
                            &shape.type);
    MPI_Type_commit(&shape.type);
    return shape;
}

static size_t span_of(struct shape shape)
{
    return (size_t)(shape.count * extent_of(shape.type));
}

static uint32_t *gather(const char *memory, struct shape shape)
{
    int size = shape.words * (int)sizeof(uint32_t), at = 0;
    uint32_t *words = allocate((size_t)size + 1);
    MPI_Pack(memory, shape.count, shape.type, words, size, &at, WORLD);
    return words;
}

static void scatter(const uint32_t *words, char *memory, struct shape shape)
{
    int at = 0;
    MPI_Unpack(words, shape.words * (int)sizeof *words, &at, memory, shape.count, shape.type,
               WORLD);
}

struct operation {
    enum verb verb;
    MPI_Op op;
    int rank;
    MPI_Aint place;
    struct shape origin, result, target;
    struct pending buffers;
};

static void mirror(const struct operation *o, char *cell)
{
    uint32_t *values = gather(cell, o->target), *operands = gather(o->buffers.origin, o->origin);
    if (o->verb == GET || o->verb == FETCH)
        scatter(values, o->buffers.expected, o->result);
    if (o->op != MPI_REPLACE && o->op != MPI_NO_OP)
        MPI_Reduce_local(values, operands, o->target.words, MPI_UINT32_T, o->op);
    if (o->op != MPI_NO_OP)
        scatter(operands, cell, o->target);
    free(values);
    free(operands);
}

#define ORIGIN(o) (o)->buffers.origin, (o)->origin.count, (o)->origin.type
#define RESULT(o) (o)->buffers.result, (o)->result.count, (o)->result.type
#define TARGET(o) (o)->rank, (o)->place, (o)->target.count, (o)->target.type

static void issue(const struct operation *o, MPI_Win window)
{
    if (o->verb == PUT)
        MPI_Put(ORIGIN(o), TARGET(o), window);
    else if (o->verb == GET)
        MPI_Get(RESULT(o), TARGET(o), window);
    else if (o->verb == ACCUMULATE)
        MPI_Accumulate(ORIGIN(o), TARGET(o), o->op, window);
    else
        MPI_Get_accumulate(ORIGIN(o), RESULT(o), TARGET(o), o->op, window);
}

static void issue_and_wait(const struct operation *o, MPI_Win window)
{
    MPI_Request request;
    if (o->verb == PUT)
        MPI_Rput(ORIGIN(o), TARGET(o), window, &request);
    else if (o->verb == GET)
        MPI_Rget(RESULT(o), TARGET(o), window, &request);
    else if (o->verb == ACCUMULATE)
        MPI_Raccumulate(ORIGIN(o), TARGET(o), o->op, window, &request);
    else
        MPI_Rget_accumulate(ORIGIN(o), RESULT(o), TARGET(o), o->op, window, &request);
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no one-sided requests
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The origin is spoilt as it is freed, in case it is still being read. */
static void settle(struct pending buffers)
{
    EXPECT(memcmp(buffers.result, buffers.expected, buffers.size) == 0, "a result is wrong");
    explicit_bzero(buffers.origin, buffers.size / 2 + 1);
    free(buffers.origin);
    free(buffers.result);
    free(buffers.expected);
}

static void operate(struct round *round, int target, int cell, enum verb verb, MPI_Op op)
{
    uint64_t *state = &round->state;
    struct operation o = {verb, op, target, .target = draw_shape(state)};
    o.place = round->window.bases[target] + (MPI_Aint)rank * SLICE + (MPI_Aint)cell * CELL_SIZE;
    o.origin = local_shape(state, o.target.words);
    o.result = local_shape(state, o.target.words);
    size_t size = span_of(o.result);
    o.buffers = (struct pending){allocate(span_of(o.origin) + 1), allocate(size + 1),
                                 allocate(size + 1), size};
    fill(o.buffers.origin, span_of(o.origin), mix(*state));
    mirror(&o, round->mirror + (size_t)target * SLICE + (size_t)cell * CELL_SIZE);

    int way = round->epoch >= LOCK ? draw(state, 8) : -1;
    (way == 0 ? issue_and_wait : issue)(&o, round->window.handle);
    MPI_Type_free(&o.origin.type);
    MPI_Type_free(&o.result.type);
    MPI_Type_free(&o.target.type);
    if (way == 1)
        MPI_Win_flush_local(target, round->window.handle);
    if (way == 2)
        MPI_Win_flush_local_all(round->window.handle);
    if (way >= 0 && way <= 2)
        settle(o.buffers);
    else
        round->pending[round->pending_count++] = o.buffers;
}

/* One put or get, or a chain of accumulates, which must take effect in order. */
static void use_cell(struct round *round, int target, int cell)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_BXOR, MPI_BOR, MPI_BAND, MPI_REPLACE};
    enum verb verb = draw(&round->state, VERBS);
    if (verb == PUT || verb == GET) {
        operate(round, target, cell, verb, verb == PUT ? MPI_REPLACE : MPI_NO_OP);
        return;
    }
    MPI_Op op = ops[draw(&round->state, COUNT_OF(ops))];
    for (int left = 1 + draw(&round->state, CHAIN_MAX); left > 0; left--) {
        int kind = draw(&round->state, 4);
        operate(round, target, cell, kind < 2 ? ACCUMULATE : FETCH, kind == 3 ? MPI_NO_OP : op);
    }
}

static void use_target(struct round *round, int target)
{
    static uint32_t ones[TALLY];
    for (int i = 0; i < TALLY && ones[i] == 0; i++)
        ones[i] = 1;
    MPI_Win handle = round->window.handle;
    MPI_Aint tally = round->window.bases[target] + (MPI_Aint)ranks * SLICE;
    if (round->epoch == EXCLUSIVE)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, handle);
    MPI_Accumulate(ones, 1, MPI_UINT32_T, target, tally, 1, MPI_UINT32_T, MPI_SUM, handle);
    for (int cell = 0; cell < CELLS; cell++)
        use_cell(round, target, cell);
    MPI_Accumulate(ones, TALLY, MPI_UINT32_T, target, tally, TALLY, MPI_UINT32_T, MPI_SUM, handle);
    if (round->epoch == EXCLUSIVE)
        MPI_Win_unlock(target, handle);
}

static void run_epoch(struct round *round)
{
    if (round->epoch == EXCLUSIVE)
        MPI_Barrier(WORLD);
    else
        begin_epoch(&round->window, round->epoch);
    for (int target = 0; target < ranks; target++)
        use_target(round, target);
    if (round->epoch == EXCLUSIVE)
        MPI_Barrier(WORLD);
    else
        end_epoch(&round->window, round->epoch);
    while (round->pending_count > 0)
        settle(round->pending[--round->pending_count]);
}

static void compare_with_mirrors(const struct round *round, uint32_t epochs)
{
    char *mirrors = allocate((size_t)ranks * SLICE);
    MPI_Alltoall(round->mirror, SLICE, MPI_BYTE, mirrors, SLICE, MPI_BYTE, WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, round->window.handle);
    EXPECT(memcmp(mirrors, round->window.local, (size_t)ranks * SLICE) == 0,
           "a window of flavour %d differs from the model", round->window.flavour);
    const uint32_t *tally = (const uint32_t *)(round->window.local + (size_t)ranks * SLICE);
    for (int i = 0; i < TALLY; i++)
        EXPECT(tally[i] == epochs * (uint32_t)ranks * (i == 0 ? 2 : 1), "tally %d is %u", i,
               tally[i]);
    MPI_Win_unlock(rank, round->window.handle);
    free(mirrors);
}

static void run_round(long number)
{
    MPI_Aint size = (MPI_Aint)ranks * SLICE + TALLY * (MPI_Aint)sizeof(uint32_t);
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        uint64_t common = mix(job_seed) + (uint64_t)number * FLAVOURS + flavour;
        struct round round = {
            .window = open_window(flavour, size, MPI_INFO_NULL),
            .state = mix(mix(common) + (uint64_t)rank),
            .mirror = allocate((size_t)ranks * SLICE),
            .pending = allocate((size_t)ranks * CELLS * CHAIN_MAX * sizeof *round.pending)};
        int first = draw(&common, ALL_EPOCHS);
        for (int i = 0; i < ALL_EPOCHS; i++) {
            round.epoch = (first + i) % ALL_EPOCHS;
            run_epoch(&round);
        }
        compare_with_mirrors(&round, ALL_EPOCHS);
        close_window(&round.window);
        free(round.mirror);
        free(round.pending);
    }
}

int main(int argc, char **argv)
{
    return run_rounds(argc, argv, run_round, FLAVOURS * ALL_EPOCHS * CELLS);
}
