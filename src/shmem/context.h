/* A context: a team's numbering of PEs. All contexts share one stream of operations. */
#pragma once

#include "base/list.h"
#include "shmem/export.h"
#include "shmem/job.h"

struct weft_shmem_ctx {
    shmem_team_t team;
    const int *world_pes; /* the team's array: by number in the team */
    int count;            /* of its PEs */
    struct list link;     /* in the team's list of contexts */
};

static ALWAYS_INLINE int ctx_world_pe(const char *routine, shmem_ctx_t ctx, int pe)
{
    if (ctx == SHMEM_CTX_DEFAULT)
        return pe; /* the access checks it */
    require_init(routine);
    if (unlikely(ctx == SHMEM_CTX_INVALID))
        fatal(routine, "ctx is SHMEM_CTX_INVALID");
    if (unlikely((unsigned)pe >= (unsigned)ctx->count))
        fatal(routine, "pe (%d) is out of range: the context's team has PEs 0 to %d", pe,
              ctx->count - 1);
    return ctx->world_pes[pe];
}

/* Defines shmem_NAME and shmem_ctx_NAME. `parameters` are in brackets and end with `int pe`, which
 * the body, given last, sees as a number in the world team. */
#define ROUTINE_WITH_CTX(result, name, parameters, ...)                      \
    ROUTINE(result, shmem_##name, UNBRACKET parameters)                      \
    {                                                                        \
        __VA_ARGS__;                                                         \
    }                                                                        \
    ROUTINE(result, shmem_ctx_##name, shmem_ctx_t ctx, UNBRACKET parameters) \
    {                                                                        \
        pe = ctx_world_pe(THIS_ROUTINE, ctx, pe);                            \
        __VA_ARGS__;                                                         \
    }
#define UNBRACKET(...) __VA_ARGS__
