/* Teams and contexts. */
#include "checks.h"

enum { COUNT = 3 };

static void check_split(int start, int stride, int size, long *dest, long *source)
{
    shmem_team_t team = SHMEM_TEAM_WORLD;
    shmem_team_config_t config = {.num_contexts = 3};
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, &config,
                                   SHMEM_TEAM_NUM_CONTEXTS, &team) == 0);
    int rank = -1;
    for (int i = 0; i < size; i++)
        rank = start + i * stride == me ? i : rank;
    CHECK(shmem_team_my_pe(team) == rank && shmem_team_n_pes(team) == (rank < 0 ? -1 : size));
    CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, me, team) == rank);
    config.num_contexts = 0;
    CHECK((shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0) == (rank >= 0));
    if (rank >= 0) {
        CHECK(config.num_contexts == 3);
        for (int i = 0; i <= size; i++)
            CHECK(shmem_team_translate_pe(team, i, SHMEM_TEAM_WORLD) ==
                  (i < size ? start + i * stride : -1));
        exercise_team(team, dest, source, COUNT);
    }
    shmem_team_destroy(team);
}

static void check_refused(shmem_team_t parent, int start, int stride, int size)
{
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK(shmem_team_split_strided(parent, start, stride, size, NULL, 0, &team) != 0);
    CHECK(team == SHMEM_TEAM_INVALID);
}

void check_splits(void)
{
    long *dest = symmetric(room_for(COUNT));
    long *source = symmetric(room_for(COUNT));
    for (int size = 1; size <= pes; size++)
        check_split(pes - size, 1, size, dest, source);
    check_split(0, 2, (pes + 1) / 2, dest, source);
    check_split(pes - 1, -1, pes, dest, source);
    check_split(pes - 1, -3, (pes + 2) / 3, dest, source);
    check_split(0, 0, 1, dest, source);
    check_refused(SHMEM_TEAM_INVALID, 0, 1, 1);
    check_refused(SHMEM_TEAM_WORLD, 0, 1, pes + 1);
    check_refused(SHMEM_TEAM_WORLD, 0, -1, 2);
    check_refused(SHMEM_TEAM_WORLD, pes, 1, 1);
    check_refused(SHMEM_TEAM_WORLD, 0, 1, 0);
}

void check_grid(void)
{
    enum { XRANGE = 3 };
    long *dest = symmetric(room_for(COUNT));
    long *source = symmetric(room_for(COUNT));
    shmem_team_t row;
    shmem_team_t column;
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, XRANGE, NULL, 0, &row, NULL, 0, &column) == 0);
    int x = me % XRANGE;
    CHECK(shmem_team_my_pe(row) == x && shmem_team_my_pe(column) == me / XRANGE);
    CHECK(shmem_team_n_pes(row) == (pes - me + x < XRANGE ? pes - me + x : XRANGE));
    CHECK(shmem_team_n_pes(column) == (pes - x + XRANGE - 1) / XRANGE);
    exercise_team(row, dest, source, COUNT);
    exercise_team(column, dest, source, COUNT);

    shmem_team_t top;
    CHECK(shmem_team_split_strided(column, 0, 1, 1, NULL, 0, &top) == 0);
    shmem_team_destroy(column); /* a team outlives its parent */
    CHECK(shmem_team_translate_pe(top, 0, row) == (me < XRANGE ? x : -1));
    shmem_team_destroy(top);
    shmem_team_destroy(row);
}

void check_contexts(void)
{
    int *cells = symmetric(2 * sizeof *cells);
    shmem_team_t reversed;
    shmem_team_t found;
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
    CHECK(shmem_ctx_get_team(ctx, &found) != 0 && found == SHMEM_TEAM_INVALID);
    CHECK(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &found) == 0 && found == SHMEM_TEAM_WORLD);
    shmem_ctx_destroy(ctx);

    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
    CHECK(shmem_ctx_get_team(ctx, &found) == 0 && found == SHMEM_TEAM_WORLD);
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, &(shmem_ctx_session_config_t){100},
                            SHMEM_CTX_SESSION_TOTAL_OPS);
    for (int i = 0; i < 100; i++)
        shmem_ctx_int_atomic_inc(ctx, &cells[0], next);
    shmem_ctx_session_stop(ctx);
    shmem_ctx_destroy(ctx); /* which completes them */
    shmem_sync_all();
    CHECK(cells[0] == 100);

    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, NULL, 0, &reversed) == 0);
    CHECK(shmem_team_create_ctx(reversed, 0, &ctx) == 0);
    CHECK(shmem_ctx_get_team(ctx, &found) == 0 && found == reversed);
    shmem_ctx_int_p(ctx, &cells[1], me + 1, me);
    shmem_ctx_quiet(ctx);
    shmem_team_sync(reversed);
    CHECK(cells[1] == pes - me);
    shmem_team_destroy(reversed); /* and its context */
}

/* Only the last PE runs out, but all are told. */
void check_team_limit(void)
{
    enum { PLENTY = 4096 };
    static shmem_team_t teams[PLENTY];
    shmem_team_t alone;
    shmem_team_t row;
    shmem_team_t column;
    int count = 0;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, 1, 1, NULL, 0, &alone) == 0);
    while (shmem_team_split_strided(alone, 0, 1, 1, NULL, 0, &teams[count]) == 0)
        CHECK(++count < PLENTY);
    check_refused(SHMEM_TEAM_WORLD, 0, 1, pes);
    shmem_team_destroy(alone);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column) != 0);
    CHECK(row == SHMEM_TEAM_INVALID && column == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &row) == 0);
    shmem_team_destroy(row);
    while (count > 0)
        shmem_team_destroy(teams[--count]);
}
