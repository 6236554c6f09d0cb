/* Creating and destroying contexts, and their sessions. Options and hints change nothing: every
 * context may be used by any thread that may call the library, and all batch their operations. */
#include "shmem/context.h"
#include "shmem/net.h"
#include "shmem/teams.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER; /* of all teams' contexts */

static int context_create(const char *routine, shmem_team_t handle, shmem_ctx_t *result)
{
    struct weft_shmem_team *team = team_of(routine, handle);
    struct weft_shmem_ctx *ctx = team ? malloc(sizeof *ctx) : NULL;
    *result = ctx;
    if (!ctx)
        return -1;
    *ctx = (struct weft_shmem_ctx){
        .team = handle, .world_pes = team->group.pes, .count = team->group.size};
    pthread_mutex_lock(&lists_lock);
    list_append(&team->contexts, &ctx->link);
    pthread_mutex_unlock(&lists_lock);
    return 0;
}

static void context_destroy(struct weft_shmem_ctx *ctx)
{
    pthread_mutex_lock(&lists_lock);
    list_detach(&ctx->link);
    pthread_mutex_unlock(&lists_lock);
    free(ctx);
}

void contexts_destroy(struct weft_shmem_team *team)
{
    list_for_each_safe (link, &team->contexts)
        context_destroy(CONTAINER_OF(link, struct weft_shmem_ctx, link));
}

ROUTINE(int, shmem_ctx_create, long options, shmem_ctx_t *ctx)
{
    (void)options;
    return context_create(THIS_ROUTINE, SHMEM_TEAM_WORLD, ctx);
}

ROUTINE(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    (void)options;
    return context_create(THIS_ROUTINE, team, ctx);
}

ROUTINE(void, shmem_ctx_destroy, shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID)
        return;
    if (ctx == SHMEM_CTX_DEFAULT)
        fatal(THIS_ROUTINE, "ctx is SHMEM_CTX_DEFAULT, which cannot be destroyed");
    quiet(THIS_ROUTINE);
    context_destroy(ctx);
}

ROUTINE(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t *team)
{
    require_init(THIS_ROUTINE);
    if (ctx == SHMEM_CTX_INVALID) {
        *team = SHMEM_TEAM_INVALID;
        return -1;
    }
    *team = ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD : ctx->team;
    return 0;
}

ROUTINE(void, shmem_ctx_session_start, shmem_ctx_t ctx, long options,
        const shmem_ctx_session_config_t *config, long config_mask)
{
    (void)ctx, (void)options, (void)config, (void)config_mask;
    require_init(THIS_ROUTINE);
}

ROUTINE(void, shmem_ctx_session_stop, shmem_ctx_t ctx)
{
    require_init(THIS_ROUTINE);
    if (ctx == SHMEM_CTX_INVALID)
        return;
    worker_lock(net.worker);
    worker_progress(net.worker); /* sends the batch on its way */
    worker_unlock(net.worker);
}
