/* Usage: weft-sim-coll seeds FIRST COUNT   random collectives and placements, against plain loops
 *        weft-sim-coll bounds              rounds and bytes on 64 hosts, beside their lower bounds
 */
#include "job.h"

#include "base/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), MEMORY_MAX = 24 * MIB, LINK_HOSTS = 64, LINK_LOCALS = 16 };

struct trial {
    enum coll_kind kind;
    int root;
    size_t words, unit; /* of a block, and of an element */
    bool is_varying, is_in_place, is_commutative;
};

/* ---- The model ---- */

static uint64_t given(int from, int to, size_t index)
{
    return (hash_u64((uint64_t)from << 32 | (uint64_t)to) + job.seed) * (2 * index + 1) | 1ULL
                                                                                              << 32;
}

/* A word is x -> high * x + low, and composing those does not commute. */
static uint64_t combine(bool is_commutative, uint64_t left, uint64_t right)
{
    uint32_t a = (uint32_t)(right >> 32);
    return is_commutative ? left + right
                          : (uint64_t)((uint32_t)(left >> 32) * a) << 32 |
                                (a * (uint32_t)left + (uint32_t)right);
}

static void apply(const struct reduction *reduction, void *out, const void *left, const void *right,
                  size_t size)
{
    CHECK(size % reduction->unit == 0);
    for (size_t i = 0; i < size / WORD; i++)
        ((uint64_t *)out)[i] = combine(reduction->is_commutative, ((const uint64_t *)left)[i],
                                       ((const uint64_t *)right)[i]);
}

static bool gives_to_each(enum coll_kind kind)
{
    return kind == COLL_SCATTER || kind == COLL_ALLTOALL || kind == COLL_REDUCE_SCATTER;
}

static bool gets_from_each(enum coll_kind kind)
{
    return kind == COLL_GATHER || kind == COLL_ALLGATHER || kind == COLL_ALLTOALL;
}

static bool is_reduction(enum coll_kind kind)
{
    return kind >= COLL_REDUCE && kind <= COLL_EXSCAN;
}

static size_t size_between(const struct trial *trial, int from, int to)
{
    int key = trial->kind == COLL_ALLTOALL ? from + to + from * to
              : gives_to_each(trial->kind) ? to
                                           : from;
    uint64_t bits = hash_u64(job.seed + (uint64_t)key);
    size_t words = !trial->is_varying ? trial->words : bits % 4 ? bits / 4 % (trial->words + 1) : 0;
    return words / trial->unit * trial->unit * WORD;
}

static struct block lay_out(const struct trial *trial, int me, bool is_source,
                            struct operand *operand)
{
    bool has_many = is_source ? gives_to_each(trial->kind) : gets_from_each(trial->kind);
    if ((trial->kind == COLL_GATHER || trial->kind == COLL_SCATTER) && me != trial->root &&
        has_many)
        return (struct block){0};
    int count = has_many ? job.size : 1;
    struct block *blocks = allocate((size_t)count * sizeof *blocks);
    size_t total = 0;
    for (int i = 0; i < count; total += blocks[i++].size)
        blocks[i].size = is_source ? size_between(trial, me, i) : size_between(trial, i, me);
    struct block whole = block_at(allocate(total), total);
    for (size_t i = 0, at = 0; i < (size_t)count; at += blocks[i++].size)
        blocks[i] = block_part(whole, at, blocks[i].size);
    if (has_many && trial->is_varying) {
        operand->by_rank = blocks;
    } else {
        operand->block = blocks[0];
        free(blocks);
    }
    return whole;
}

static void prepare(const struct trial *trial, int me)
{
    struct rank *rank = &job.ranks[me];
    struct coll_call *call = &rank->call;
    *call = (struct coll_call){
        .kind = trial->kind,
        .root = trial->root,
        .is_varying = trial->is_varying,
        .is_in_place = trial->is_in_place,
        .reduction = {apply, trial->unit * WORD, .is_commutative = trial->is_commutative}};
    rank->source = lay_out(trial, me, true, &call->source);
    rank->dest = lay_out(trial, me, false, &call->dest);
    const struct operand *start = &call->source;
    if (trial->is_in_place && trial->kind == COLL_ALLTOALL)
        start = &call->dest;
    else if (trial->is_in_place && trial->kind == COLL_ALLGATHER)
        call->source.block = block_of(&call->dest, me);
    else if (trial->is_in_place && !gets_from_each(trial->kind) && trial->kind != COLL_SCATTER)
        call->dest.block.place = rank->source.place;
    for (int to = 0; to < (gives_to_each(trial->kind) ? job.size : 1); to++)
        for (size_t i = 0; i < block_of(start, to).size / WORD; i++)
            ((uint64_t *)address_of(block_of(start, to)))[i] = given(me, to, i);
}

static uint64_t expected(const struct trial *trial, int me, int from, size_t index)
{
    int to = gives_to_each(trial->kind) ? me : 0;
    if (!is_reduction(trial->kind))
        return given(gets_from_each(trial->kind) ? from : trial->root, to, index);
    int end = trial->kind == COLL_SCAN ? me + 1 : trial->kind == COLL_EXSCAN ? me : job.size;
    uint64_t sum = given(0, to, index);
    for (from = 1; from < end; from++)
        sum = combine(trial->is_commutative, sum, given(from, to, index));
    return sum;
}

/* Where every word is a sum over many ranks, each rank checks a share of its own. */
static void verify(const struct trial *trial, int me)
{
    const struct operand *dest = &job.ranks[me].call.dest;
    bool has_root = trial->kind == COLL_GATHER || trial->kind == COLL_REDUCE;
    if (trial->kind == COLL_BARRIER || (has_root && me != trial->root) ||
        (trial->kind == COLL_EXSCAN && me == 0))
        return;
    if (trial->kind == COLL_ALLREDUCE)
        CHECK(!memcmp(address_of(dest->block), address_of(job.ranks[0].call.dest.block),
                      dest->block.size));
    size_t stride = is_reduction(trial->kind) && !has_root && trial->kind != COLL_REDUCE_SCATTER
                        ? (size_t)job.size
                        : 1;
    for (int from = 0; from < (gets_from_each(trial->kind) ? job.size : 1); from++)
        for (size_t i = (size_t)me % stride; i < block_of(dest, from).size / WORD; i += stride)
            CHECK(((uint64_t *)address_of(block_of(dest, from)))[i] ==
                  expected(trial, me, from, i));
}

/* ---- Trials ---- */

static void job_open(uint64_t seed, int size)
{
    job = (struct job){.seed = seed, .random = job.random, .size = size};
    job.ranks = allocate((size_t)size * sizeof *job.ranks);
    job.hosts = allocate((size_t)size * sizeof *job.hosts);
    job.sent = allocate((size_t)size * sizeof *job.sent);
    job.received = allocate((size_t)size * sizeof *job.received);
}

static void job_close(void)
{
    for (struct rank *rank = job.ranks; rank < job.ranks + job.size; rank++) {
        free(address_of(rank->source));
        free(address_of(rank->dest));
        free((void *)rank->call.source.by_rank);
        free((void *)rank->call.dest.by_rank);
    }
    free(job.ranks);
    free(job.hosts);
    free(job.sent);
    free(job.received);
}

static void run(const struct trial *trial)
{
    for (int me = 0; me < job.size; me++)
        prepare(trial, me);
    job_run();
    for (int me = 0; me < job.size; me++)
        verify(trial, me);
}

static void place_at_random(void)
{
    uint64_t hosts = draw(4)   ? 1 + draw(min_u64(job.size, LINK_HOSTS))
                     : draw(2) ? 1 + draw(2)
                               : (uint64_t)job.size;
    uint64_t manner = draw(4), host = 0;
    hosts = min_u64(max_u64(hosts, divide_up(job.size, 128)), job.size);
    for (int rank = 0; rank < job.size; rank++) {
        uint64_t choices[] = {rank * hosts / job.size, rank % hosts, draw(hosts), host};
        job.hosts[rank] = choices[manner];
        host += draw(job.size) < hosts;
    }
}

static void run_seed(uint64_t seed)
{
    static const int scales[] = {3, 5, 9, 9, 20, 40, 150};
    job.random = hash_u64(seed);
    job_open(seed, seed % 200 ? 1 + (int)draw(scales[draw(COUNT_OF(scales))])
                              : 1024 - (int)draw(2) * (int)draw(500));
    job.medium = draw(MEDIA);
    place_at_random();
    struct trial trial = {.kind = draw(COLL_KIND_COUNT), .root = (int)draw(job.size), .unit = 1};
    bool has_many = gives_to_each(trial.kind) || gets_from_each(trial.kind);
    size_t most = max_u64(MEMORY_MAX / WORD / job.size / (has_many ? job.size : 1), 2);
    trial.words = trial.kind == COLL_BARRIER ? 0 : draw(1 + min_u64(most, 1U << draw(22)));
    if (is_reduction(trial.kind) && draw(3) == 0)
        trial.unit = 1 + draw(1 + trial.words / (1 + draw(64)));
    trial.is_varying = has_many && draw(2);
    trial.is_in_place = draw(3) == 0;
    trial.is_commutative = draw(3) > 0;
    run(&trial);
    job_close();
}

/* ---- Bounds ---- */

/* The bytes that the busiest link must carry one way. */
static size_t least_bytes(enum coll_kind kind, size_t each)
{
    size_t others = (size_t)(LINK_HOSTS - 1) * LINK_LOCALS;
    if (kind == COLL_ALLREDUCE)
        return 2 * each * (LINK_HOSTS - 1) / LINK_HOSTS;
    if (kind == COLL_ALLTOALL)
        return others * LINK_LOCALS * each;
    return gives_to_each(kind) || gets_from_each(kind) ? others * each : each;
}

/* Short collectives are held to a number of rounds, and long ones to a share of extra bytes. */
static void compare_with_bounds(void)
{
    static const struct {
        enum coll_kind kind;
        size_t each;
        unsigned rounds_max, percent_max;
    } cases[] = {
        {COLL_BARRIER, 0, 3, 0},
        {COLL_ALLREDUCE, 8, 3, 0},
        {COLL_ALLREDUCE, 256 * KIB, 12, 101},
        {COLL_REDUCE, 8, 3, 0},
        {COLL_REDUCE, 256 * KIB, 7, 200},
        {COLL_BROADCAST, 64, 3, 0},
        {COLL_BROADCAST, 256 * KIB, 6, 200},
        {COLL_SCAN, 8, 6, 0},
        {COLL_GATHER, 64, 2, 100},
        {COLL_SCATTER, 64, 2, 100},
        {COLL_ALLGATHER, 64, 6, 100},
        {COLL_REDUCE_SCATTER, 64, 12, 200},
        {COLL_ALLTOALL, 64, 1, 100},
    };
    printf("%d hosts of %d ranks; with two-party messages, no fewer than 6 rounds\n", LINK_HOSTS,
           LINK_LOCALS);
    printf("%-16s %8s %7s %12s %12s\n", "collective", "bytes", "rounds", "busiest link",
           "lower bound");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        job_open(i, LINK_HOSTS * LINK_LOCALS);
        for (int rank = 0; rank < job.size; rank++)
            job.hosts[rank] = (uint64_t)rank / LINK_LOCALS;
        run(&(struct trial){cases[i].kind, 0, cases[i].each / WORD, 1, false, true, true});
        size_t rounds = 0, bytes = 0, least = least_bytes(cases[i].kind, cases[i].each);
        for (int rank = 0; rank < job.size; rank++) {
            rounds = max_u64(rounds, job.ranks[rank].depth);
            bytes = max_u64(bytes, max_u64(job.sent[rank], job.received[rank]));
        }
        printf("%-16s %8zu %7zu %12zu %12zu\n", coll_kind_name(cases[i].kind), cases[i].each,
               rounds, bytes, least);
        CHECK(rounds <= cases[i].rounds_max);
        CHECK(cases[i].percent_max == 0 || bytes * 100 <= least * cases[i].percent_max);
        job_close();
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], "bounds") == 0) {
        compare_with_bounds();
        return EXIT_SUCCESS;
    }
    if (argc != 4 || strcmp(argv[1], "seeds") != 0) {
        fputs("usage: weft-sim-coll seeds FIRST COUNT | bounds\n", stderr);
        return 2;
    }
    uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
    printf("seeds %s to %llu\n", argv[2], (unsigned long long)(first + count - 1));
    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(seed);
    return EXIT_SUCCESS;
}
