/* Fence and quiet. As specified, they do nothing on SHMEM_CTX_INVALID. */
#include "shmem/context.h"
#include "shmem/memory.h"

#define DEFINE_ORDERING(name)                        \
    ROUTINE(void, shmem_##name, void)                \
    {                                                \
        name(THIS_ROUTINE);                          \
    }                                                \
    ROUTINE(void, shmem_ctx_##name, shmem_ctx_t ctx) \
    {                                                \
        if (ctx != SHMEM_CTX_INVALID)                \
            name(THIS_ROUTINE);                      \
    }

DEFINE_ORDERING(fence)
DEFINE_ORDERING(quiet)

ROUTINE(void, shmem_pe_quiet, const int *target_pes, size_t npes)
{
    quiet_pes(THIS_ROUTINE, target_pes, npes);
}

ROUTINE(void, shmem_ctx_pe_quiet, shmem_ctx_t ctx, const int *target_pes, size_t npes)
{
    int batch[256]; /* of PEs that are awaited together */
    for (size_t done = 0; done < npes && ctx != SHMEM_CTX_INVALID;) {
        size_t count = 0;
        while (count < COUNT_OF(batch) && done < npes)
            batch[count++] = ctx_world_pe(THIS_ROUTINE, ctx, target_pes[done++]);
        quiet_pes(THIS_ROUTINE, batch, count);
    }
}
