/* Threads that at once use contexts, split teams and run collectives, each on its own team. */
#include "checks.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 2, ADDS = 500, COUNT = 150 };

struct worker {
    pthread_t thread;
    shmem_team_t team;
    long *dest, *source, *sync, *shared_sum;
};

static void add_in_own_context(long *sum)
{
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
    long before = shmem_ctx_long_atomic_fetch(ctx, sum, next);
    for (int i = 0; i < ADDS; i++)
        shmem_ctx_long_atomic_inc(ctx, sum, next);
    shmem_ctx_quiet(ctx);
    CHECK(shmem_long_atomic_fetch(sum, next) >= before + ADDS);
    shmem_ctx_destroy(ctx);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        shmem_team_t child;
        CHECK(shmem_team_split_strided(worker->team, pes - 1, -1, pes, NULL, 0, &child) == 0);
        add_in_own_context(worker->shared_sum);
        exercise_team(child, worker->dest, worker->source, round == 0 ? COUNT : 1);
        shmem_barrier(0, 0, pes, worker->sync);
        shmem_team_destroy(child);
    }
    return NULL;
}

void check_threads(void)
{
    struct worker workers[THREADS];
    long *sum = symmetric(sizeof *sum);
    int level = 0;
    shmem_query_thread(&level);
    CHECK(level == SHMEM_THREAD_MULTIPLE);
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        worker->dest = symmetric(room_for(COUNT));
        worker->source = symmetric(room_for(COUNT));
        worker->sync = symmetric(sizeof(long[SHMEM_BARRIER_SYNC_SIZE]));
        worker->shared_sum = sum;
        CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &worker->team) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        shmem_team_destroy(workers[i].team);
    }
    shmem_barrier_all();
    CHECK(*sum == THREADS * ROUNDS * ADDS);
}
