/* Usage: mpi-collective-model [SECONDS | /STOP-FILE [SEED]]
 * Random collectives, in every form and on random communicators, against plain loops. Any rank can
 * work out what any other gives. Elements are pairs of 32-bit words, which each rank lays out with
 * or without gaps as it likes. */
#include "random_type.h"

#include <stdlib.h>
#include <string.h>

enum { TRIALS = 24, OUTSTANDING_MAX = 4, RANKS_MAX = 16, GAP = 0x5a5a5a5a };

enum kind {
    BARRIER,
    BCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    KINDS
};
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

/* A sum of words, and of pairs with gaps; and composing x -> ax + b, which does not commute. */
enum operation { ADD_WORDS, ADD_PAIRS, COMPOSE, OPERATIONS };

struct pair {
    uint32_t a, b;
};

struct array {
    uint32_t *words;
    size_t length;
    int stride; /* 2, or 4 with gaps */
    MPI_Datatype type;
    int counts[RANKS_MAX], starts[RANKS_MAX];
};

struct trial {
    uint64_t seed;
    MPI_Comm comm;
    int me, size, root, count;
    enum kind kind;
    enum form form;
    enum operation operation;
    bool is_varying, is_in_place;
    struct array source, dest;
};

static MPI_Datatype dense, gapped;
static MPI_Op user_ops[OPERATIONS];

/* ---- The model ---- */

static struct pair given(const struct trial *trial, int from, int to, size_t index)
{
    uint64_t bits =
        (trial->seed + (uint64_t)(from * RANKS_MAX + to) * 0x9e3779b97f4a7c15U) * (2 * index + 1);
    return (struct pair){(uint32_t)(bits >> 32) | 1, (uint32_t)bits};
}

static struct pair combine(enum operation operation, struct pair left, struct pair right)
{
    if (operation == COMPOSE)
        return (struct pair){left.a * right.a, right.a * left.b + right.b};
    return (struct pair){left.a + right.a, left.b + right.b};
}

static bool is_reduction(const struct trial *trial)
{
    return trial->kind >= REDUCE;
}

/* Of the block that goes from one rank to another. */
static int count_between(const struct trial *trial, int from, int to)
{
    if (!trial->is_varying)
        return trial->count;
    int key = trial->kind == ALLTOALL                                   ? from + to + from * to
              : trial->kind == SCATTER || trial->kind == REDUCE_SCATTER ? to
                                                                        : from;
    uint64_t bits = mix(trial->seed + (uint64_t)key);
    return bits % 4 == 0 ? 0 : (int)(bits / 4 % (uint64_t)(trial->count + 1));
}

static bool gives_to_each(const struct trial *trial)
{
    return trial->kind == SCATTER || trial->kind == ALLTOALL || trial->kind == REDUCE_SCATTER;
}

static bool gets_from_each(const struct trial *trial)
{
    return trial->kind == GATHER || trial->kind == ALLGATHER || trial->kind == ALLTOALL;
}

static struct pair expected(const struct trial *trial, int from, size_t index)
{
    int to = gives_to_each(trial) ? trial->me : 0;
    if (!is_reduction(trial))
        return given(trial, gets_from_each(trial) ? from : trial->root, to, index);
    int end = trial->kind == SCAN ? trial->me + 1 : trial->kind == EXSCAN ? trial->me : trial->size;
    struct pair sum = given(trial, 0, to, index);
    for (from = 1; from < end; from++)
        sum = combine(trial->operation, sum, given(trial, from, to, index));
    return sum;
}

/* ---- Arrays ---- */

static struct pair load(const uint32_t *words, int stride, size_t index)
{
    return (struct pair){words[index * stride], words[index * stride + stride / 2]};
}

static void store(uint32_t *words, int stride, size_t index, struct pair pair)
{
    words[index * stride] = pair.a;
    words[index * stride + stride / 2] = pair.b;
}

static void apply(enum operation operation, const void *in, void *in_out, int count,
                  MPI_Datatype type)
{
    int stride = type == dense ? 2 : 4;
    for (int i = 0; i < count; i++)
        store(in_out, stride, i, combine(operation, load(in, stride, i), load(in_out, stride, i)));
}

static void add_pairs(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    apply(ADD_PAIRS, in, in_out, *count, *type);
}

static void compose(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    apply(COMPOSE, in, in_out, *count, *type);
}

/* Where MPI allows it, blocks lie in reverse order with room between them. */
static void lay_out(const struct trial *trial, struct array *array, bool is_source, bool has_gaps)
{
    bool has_many = is_source ? gives_to_each(trial) : gets_from_each(trial);
    bool is_loose = trial->is_varying && has_many && !is_reduction(trial);
    int blocks = has_many ? trial->size : 1, length = 0;
    for (int i = 0; i < blocks; i++) {
        int block = is_loose ? blocks - 1 - i : i, other = has_many ? block : trial->root;
        array->counts[block] = is_source ? count_between(trial, trial->me, other)
                                         : count_between(trial, other, trial->me);
        array->starts[block] = length;
        length += array->counts[block] + is_loose;
    }
    array->stride = has_gaps ? 4 : 2;
    array->type = has_gaps ? gapped : dense;
    array->length = ((size_t)length + 1) * (size_t)array->stride;
    array->words = allocate(array->length * sizeof *array->words);
}

static void fill_block(const struct trial *trial, struct array *array, int block, int to)
{
    for (int i = 0; i < array->counts[block]; i++)
        store(array->words, array->stride, array->starts[block] + i,
              given(trial, trial->me, to, i));
}

/* In place, the result comes to the source of a scatter or a reduction, and otherwise the data
 * starts in the destination. */
static void fill_arrays(struct trial *trial)
{
    struct array *source = &trial->source, *dest = &trial->dest;
    memset(source->words, GAP & 0xff, source->length * sizeof(uint32_t));
    memset(dest->words, GAP & 0xff, dest->length * sizeof(uint32_t));
    struct array *start = trial->is_in_place && gets_from_each(trial) ? dest : source;
    if (trial->kind == BCAST && trial->me == trial->root)
        fill_block(trial, dest, 0, 0);
    else if (gives_to_each(trial))
        for (int to = 0; to < trial->size; to++)
            fill_block(trial, start, to, to);
    else
        fill_block(trial, start, start == dest ? trial->me : 0, 0);
}

static void verify_result(struct trial *trial)
{
    bool is_root = trial->me == trial->root,
         is_in_source = trial->is_in_place && is_reduction(trial);
    if (trial->kind == BARRIER || (trial->kind == EXSCAN && trial->me == 0) ||
        (trial->kind == SCATTER && trial->is_in_place) ||
        ((trial->kind == GATHER || trial->kind == REDUCE) && !is_root))
        return;
    struct array *dest = &trial->dest;
    uint32_t *words = is_in_source ? trial->source.words : dest->words;
    for (int block = 0; block < (gets_from_each(trial) ? trial->size : 1); block++) {
        for (int i = 0; i < dest->counts[block]; i++) {
            struct pair found = load(words, dest->stride, dest->starts[block] + i);
            struct pair right = expected(trial, block, i);
            EXPECT(found.a == right.a && found.b == right.b,
                   "kind %d, form %d, operation %d, varying %d, in place %d, count %d, root %d, "
                   "rank %d of "
                   "%d: element %d of block %d is wrong",
                   trial->kind, trial->form, trial->operation, trial->is_varying,
                   trial->is_in_place, trial->count, trial->root, trial->me, trial->size, i, block);
            store(words, dest->stride, dest->starts[block] + i, (struct pair){GAP, GAP});
        }
    }
    for (size_t i = 0; i < dest->length; i++)
        EXPECT(dest->words[i] == GAP, "kind %d has written word %zu, in a gap", trial->kind, i);
}

/* ---- Calls ---- */

#define CALL(name, nonblocking, ...)                                        \
    (trial->form == BLOCKING      ? MPI_##name(__VA_ARGS__)                 \
     : trial->form == NONBLOCKING ? MPI_##nonblocking(__VA_ARGS__, request) \
                                  : PERSISTENT(name)(__VA_ARGS__, MPI_INFO_NULL, request))

#define ONE(array, buffer) buffer, (array)->counts[0], (array)->type
#define EACH(array, buffer) buffer, (array)->counts, (array)->starts, (array)->type

static int call_mover(struct trial *trial, MPI_Request *request)
{
    struct array *source = &trial->source, *dest = &trial->dest;
    void *from = trial->is_in_place && trial->kind != SCATTER ? MPI_IN_PLACE : source->words;
    void *to = trial->is_in_place && trial->kind == SCATTER ? MPI_IN_PLACE : dest->words;
    MPI_Comm comm = trial->comm;
    int root = trial->root;
    switch (trial->kind + KINDS * trial->is_varying) {
    case BCAST:
        return CALL(Bcast, Ibcast, ONE(dest, to), root, comm);
    case GATHER:
        return CALL(Gather, Igather, ONE(source, from), ONE(dest, to), root, comm);
    case GATHER + KINDS:
        return CALL(Gatherv, Igatherv, ONE(source, from), EACH(dest, to), root, comm);
    case SCATTER:
        return CALL(Scatter, Iscatter, ONE(source, from), ONE(dest, to), root, comm);
    case SCATTER + KINDS:
        return CALL(Scatterv, Iscatterv, EACH(source, from), ONE(dest, to), root, comm);
    case ALLGATHER:
        return CALL(Allgather, Iallgather, ONE(source, from), ONE(dest, to), comm);
    case ALLGATHER + KINDS:
        return CALL(Allgatherv, Iallgatherv, ONE(source, from), EACH(dest, to), comm);
    case ALLTOALL:
        return CALL(Alltoall, Ialltoall, ONE(source, from), ONE(dest, to), comm);
    case ALLTOALL + KINDS:
        return CALL(Alltoallv, Ialltoallv, EACH(source, from), EACH(dest, to), comm);
    default:
        return CALL(Barrier, Ibarrier, comm);
    }
}

static int call_reduction(struct trial *trial, MPI_Request *request)
{
    void *from = trial->is_in_place ? MPI_IN_PLACE : trial->source.words;
    void *to = trial->is_in_place ? trial->source.words : trial->dest.words;
    bool is_words = trial->operation == ADD_WORDS;
    MPI_Datatype type = is_words ? MPI_UINT32_T : trial->source.type;
    MPI_Op op = is_words ? MPI_SUM : user_ops[trial->operation];
    MPI_Comm comm = trial->comm;
    int count = trial->count << is_words, *counts = trial->dest.starts + 1;
    switch (trial->kind + KINDS * trial->is_varying) {
    case REDUCE:
        return CALL(Reduce, Ireduce, from, to, count, type, op, trial->root, comm);
    case ALLREDUCE:
        return CALL(Allreduce, Iallreduce, from, to, count, type, op, comm);
    case SCAN:
        return CALL(Scan, Iscan, from, to, count, type, op, comm);
    case EXSCAN:
        return CALL(Exscan, Iexscan, from, to, count, type, op, comm);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, from, to, count, type, op, comm);
    default:
        for (int i = 0; i < trial->size; i++) /* in spare room that outlasts the request */
            counts[i] = trial->source.counts[i] << is_words;
        return CALL(Reduce_scatter, Ireduce_scatter, from, to, counts, type, op, comm);
    }
}

/* ---- Trials ---- */

static void draw_trial(struct trial *trial, uint64_t *state, MPI_Comm comm)
{
    static const int scales[] = {2, 8, 64, 600, 3000, 20000, 150000};
    *trial = (struct trial){.seed = mix(*state), .comm = comm};
    MPI_Comm_rank(comm, &trial->me);
    MPI_Comm_size(comm, &trial->size);
    trial->kind = draw(state, KINDS);
    trial->form = draw(state, 5) / 2;
    trial->operation = draw(state, OPERATIONS + 2) % OPERATIONS;
    trial->root = draw(state, 5040) % trial->size;
    trial->count = draw(state, scales[draw(state, COUNT_OF(scales))]);
    bool has_many = gives_to_each(trial) || gets_from_each(trial);
    trial->is_varying = draw(state, 2) && has_many;
    bool only_root_may = trial->kind == GATHER || trial->kind == SCATTER || trial->kind == REDUCE;
    trial->is_in_place =
        draw(state, 3) == 0 && trial->kind > BCAST && (!only_root_may || trial->me == trial->root);

    uint64_t gaps = mix(trial->seed + (is_reduction(trial) ? 0 : (uint64_t)trial->me + 1));
    gaps = is_reduction(trial) ? (trial->operation != ADD_WORDS && gaps % 2) * 3 : gaps & gaps >> 2;
    lay_out(trial, &trial->source, true, gaps & 1);
    lay_out(trial, &trial->dest, false, gaps & 2);
}

static void verify_all(struct trial *trials, MPI_Request *requests, int count)
{
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        if (trials[i].seed)
            verify_result(&trials[i]);
}

/* Several at once, on two communicators. Persistent ones then run again, in another order. */
static void run_together(uint64_t *state, const MPI_Comm comms[2])
{
    struct trial trials[OUTSTANDING_MAX];
    MPI_Request requests[OUTSTANDING_MAX];
    int count = 1 + draw(state, OUTSTANDING_MAX);
    for (int i = 0; i < count; i++) {
        draw_trial(&trials[i], state, comms[draw(state, 2)]);
        fill_arrays(&trials[i]);
        requests[i] = MPI_REQUEST_NULL;
        (is_reduction(&trials[i]) ? call_reduction : call_mover)(&trials[i], &requests[i]);
        if (trials[i].form == PERSISTENT)
            MPI_Start(&requests[i]);
    }
    verify_all(trials, requests, count);
    for (int turn = 0; turn < count; turn++) {
        int i = (turn + rank) % count;
        if (trials[i].form == PERSISTENT) {
            fill_arrays(&trials[i]);
            MPI_Start(&requests[i]);
        } else {
            trials[i].seed = 0;
        }
    }
    verify_all(trials, requests, count);
    for (int i = 0; i < count; i++) {
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
        free(trials[i].source.words);
        free(trials[i].dest.words);
    }
}

static void make_types_and_ops(void)
{
    MPI_Datatype spaced;
    EXPECT(ranks < RANKS_MAX, "it takes fewer than %d ranks", RANKS_MAX);
    MPI_Type_contiguous(2, MPI_UINT32_T, &dense);
    MPI_Type_vector(2, 1, 2, MPI_UINT32_T, &spaced);
    MPI_Type_create_resized(spaced, 0, 4 * sizeof(uint32_t), &gapped);
    MPI_Type_free(&spaced);
    MPI_Type_commit(&dense);
    MPI_Type_commit(&gapped);
    MPI_Op_create(add_pairs, true, &user_ops[ADD_PAIRS]);
    MPI_Op_create(compose, false, &user_ops[COMPOSE]);
}

/* The second communicator has some of the ranks, shuffled. */
static void run_round(long number)
{
    if (number == 0)
        make_types_and_ops();
    uint64_t state = mix(job_seed) + (uint64_t)number, own = mix(state + (uint64_t)rank * 7919);
    MPI_Comm comms[2] = {WORLD};
    MPI_Comm_split(WORLD, number % 2 && own % 3 == 0, (int)(own >> 40), &comms[1]);
    for (int i = 0; i < TRIALS; i++)
        run_together(&state, comms);
    MPI_Comm_free(&comms[1]);
}

int main(int argc, char **argv)
{
    return run_rounds(argc, argv, run_round, TRIALS);
}
