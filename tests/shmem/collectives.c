/* Barriers and collectives. Nothing here syncs between two calls, and every PE overwrites its
 * arrays as soon as it may, so an early write or a late read by another PE shows. */
#include "checks.h"

#include <unistd.h>

enum { UNTOUCHED = -1, DEST_STRIDE = 2, SOURCE_STRIDE = 3, STRIDED_MAX = 200 };

/* A team, or else an active set. */
struct party {
    shmem_team_t team;
    int start, log_stride;
    long *sync;
    int size, rank;
    long *dest, *source;
    size_t count;
};

#define ACTIVE_SET(party) (party)->start, (party)->log_stride, (party)->size, next_sync(party)

/* A pSync may be used again once all have left its last collective. */
static long *next_sync(const struct party *party)
{
    CHECK(is_zero(party->sync, SHMEM_SYNC_SIZE * sizeof(long)));
    shmem_sync(party->start, party->log_stride, party->size, party->sync + SHMEM_SYNC_SIZE);
    return party->sync;
}

size_t room_for(size_t count)
{
    return ((size_t)pes * count * (count <= STRIDED_MAX ? SOURCE_STRIDE : 1) + 1) * sizeof(long);
}

static long value(int rank, size_t index)
{
    return (long)index * 1000 + rank + 1;
}

static void prepare(const struct party *party, size_t source_count, size_t dest_count)
{
    for (size_t i = 0; i < source_count; i++)
        party->source[i] = value(party->rank, i);
    for (size_t i = 0; i <= dest_count; i++)
        party->dest[i] = UNTOUCHED;
}

static void broadcast(const struct party *party, int root)
{
    size_t count = party->count;
    prepare(party, count, count);
    if (party->team)
        CHECK(shmem_long_broadcast(party->team, party->dest, party->source, count, root) == 0);
    else
        shmem_broadcast64(party->dest, party->source, count, root, ACTIVE_SET(party));
    bool receives = party->team || party->rank != root;
    for (size_t i = 0; i <= count; i++)
        CHECK(party->dest[i] == (receives && i < count ? value(root, i) : UNTOUCHED));
}

static size_t contribution(const struct party *party, int rank, bool is_fixed)
{
    return is_fixed ? party->count : party->count * (size_t)((rank + 2) % 3) / 2;
}

static void collect(const struct party *party, bool is_fixed)
{
    size_t mine = contribution(party, party->rank, is_fixed);
    prepare(party, mine, party->count * (size_t)party->size);
    if (party->team)
        CHECK((is_fixed ? shmem_long_fcollect : shmem_long_collect)(party->team, party->dest,
                                                                    party->source, mine) == 0);
    else
        (is_fixed ? shmem_fcollect64 : shmem_collect64)(party->dest, party->source, mine,
                                                        ACTIVE_SET(party));
    const long *result = party->dest;
    for (int rank = 0; rank < party->size; rank++)
        for (size_t i = 0; i < contribution(party, rank, is_fixed); i++)
            CHECK(*result++ == value(rank, i));
    CHECK(*result == UNTOUCHED);
}

static void alltoall(const struct party *party, size_t dst, size_t sst)
{
    size_t count = party->count;
    size_t total = count * (size_t)party->size;
    prepare(party, total * sst, total * dst);
    if (party->team && dst == 1)
        CHECK(shmem_long_alltoall(party->team, party->dest, party->source, count) == 0);
    else if (party->team)
        CHECK(shmem_long_alltoalls(party->team, party->dest, party->source, dst, sst, count) == 0);
    else if (dst == 1)
        shmem_alltoall64(party->dest, party->source, count, ACTIVE_SET(party));
    else
        shmem_alltoalls64(party->dest, party->source, dst, sst, count, ACTIVE_SET(party));
    for (size_t i = 0; i < total; i++) {
        size_t origin = ((size_t)party->rank * count + i % count) * sst;
        CHECK(party->dest[i * dst] == value((int)(i / count), origin));
        CHECK(dst == 1 || party->dest[i * dst + 1] == UNTOUCHED);
    }
    CHECK(party->dest[total * dst] == UNTOUCHED);
}

enum summing { REDUCE, INSCAN, EXSCAN };

static void sum(const struct party *party, enum summing kind, bool in_place)
{
    static int (*const routines[])(shmem_team_t, long *, const long *, size_t) = {
        shmem_long_sum_reduce, shmem_long_sum_inscan, shmem_long_sum_exscan};
    size_t count = party->count;
    prepare(party, count, count);
    const long *source =
        in_place ? memcpy(party->dest, party->source, count * sizeof(long)) : party->source;
    if (party->team)
        CHECK(routines[kind](party->team, party->dest, source, count) == 0);
    else
        shmem_long_sum_to_all(party->dest, source, (int)count, party->start, party->log_stride,
                              party->size, party->source + count, next_sync(party));
    long terms = kind == REDUCE ? party->size : party->rank + (kind == INSCAN);
    for (size_t i = 0; i < count; i++) {
        CHECK(party->dest[i] == terms * value(0, i) + terms * (terms - 1) / 2);
        CHECK(party->source[i] == value(party->rank, i));
    }
    CHECK(party->dest[count] == UNTOUCHED);
}

static void exercise(const struct party *party)
{
    for (int root = 0; root < party->size; root++)
        broadcast(party, root);
    collect(party, true);
    collect(party, false);
    alltoall(party, 1, 1);
    if (party->count <= STRIDED_MAX)
        alltoall(party, DEST_STRIDE, SOURCE_STRIDE);
    for (enum summing kind = REDUCE; kind <= (party->team ? EXSCAN : REDUCE); kind++) {
        sum(party, kind, false);
        sum(party, kind, true);
    }
}

void exercise_team(shmem_team_t team, long *dest, long *source, size_t count)
{
    exercise(&(struct party){.team = team,
                             .size = shmem_team_n_pes(team),
                             .rank = shmem_team_my_pe(team),
                             .dest = dest,
                             .source = source,
                             .count = count});
}

/* The counts lie on each side of the sizes where the algorithms change. */
void check_collectives(void)
{
    static const size_t counts[] = {0, 1, 41, 126, 127, 512, 513, 20011};
    long *dest = symmetric(room_for(counts[COUNT_OF(counts) - 1]));
    long *source = symmetric(room_for(counts[COUNT_OF(counts) - 1]));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        exercise_team(SHMEM_TEAM_WORLD, dest, source, counts[i]);
    exercise_team(SHMEM_TEAM_SHARED, dest, source, 600);
}

static void exercise_active_set(int start, int log_stride, size_t count)
{
    struct party party = {.start = start,
                          .log_stride = log_stride,
                          .sync = symmetric(2 * sizeof(long[SHMEM_SYNC_SIZE])),
                          .size = ((pes - 1 - start) >> log_stride) + 1,
                          .rank = (me - start) >> log_stride,
                          .dest = symmetric(room_for(count)),
                          .source = symmetric(room_for(count) + sizeof(long[count + 16])),
                          .count = count};
    if (me >= start && (me - start) % (1 << log_stride) == 0)
        exercise(&party);
    shmem_barrier_all();
    CHECK(is_zero(party.sync, 2 * sizeof(long[SHMEM_SYNC_SIZE])));
}

void check_active_sets(void)
{
    exercise_active_set(0, 0, 2);
    exercise_active_set(0, 0, 3001);
    exercise_active_set(pes > 1, 1, 5);
}

/* Nobody leaves a barrier before a late PE's put has arrived. */
void check_barriers(void)
{
    enum { FORMS = 5 };
    int *cell = symmetric(2 * sizeof *cell);
    long *sync = symmetric(sizeof(long[SHMEM_BARRIER_SYNC_SIZE]));
    for (int round = 0; round < FORMS * pes; round++) {
        int form = round % FORMS;
        if (me == round / FORMS) {
            usleep(500);
            for (int pe = 0; pe < pes; pe++)
                shmem_int_p(&cell[round % 2], round + 1, pe);
        }
        if (form >= 2)
            shmem_quiet();
        if (form == 0)
            shmem_barrier_all();
        else if (form == 1)
            shmem_barrier(0, 0, pes, sync);
        else if (form == 2)
            shmem_sync_all();
        else if (form == 3)
            CHECK(shmem_sync(SHMEM_TEAM_WORLD) == 0);
        else
            shmem_sync(0, 0, pes, sync);
        CHECK(cell[round % 2] == round + 1);
    }
}

/* A root that waits for nobody must not overrun those that are late. */
void check_run_ahead(void)
{
    int *word = symmetric(sizeof *word);
    if (me != 0)
        usleep(5000);
    for (int round = 0; round < 101; round++) {
        *word = me == 0 ? round : UNTOUCHED;
        shmem_broadcastmem(SHMEM_TEAM_WORLD, word, word, sizeof *word, 0);
        CHECK(*word == round);
    }
}
