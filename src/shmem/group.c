#include "shmem/group.h"

#include "base/map.h"
#include "shmem/memory.h"
#include "shmem/net.h"
#include "shmem/segments.h"

#include <stdlib.h>

void *collective_memory(const char *routine, size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        out_of_memory(routine);
    return memory;
}

int rank_of(const int *pes, int size, int pe)
{
    for (int rank = 0; rank < size; rank++)
        if (pes[rank] == pe)
            return rank;
    return -1;
}

struct group group_open(const char *routine, int *pes, int size, uint64_t context)
{
    struct coll_member *members = collective_memory(routine, (size_t)size, sizeof *members);
    for (int rank = 0; rank < size; rank++)
        members[rank] = (struct coll_member){
            net.pes[pes[rank]].remote, (uint64_t)job.domains[pes[rank]], job.heaps[pes[rank]]};
    struct group group = {routine, pes, size, rank_of(pes, size, job.me), context, NULL};
    if (!(group.coll = coll_group_open(net.coll, members, size, group.me, context)))
        out_of_memory(routine);
    return group;
}

void group_close(struct group *group)
{
    coll_group_close(group->coll);
    free(group->pes);
    *group = (struct group){0};
}

/* ---- Active sets ---- */

static struct map active_sets; /* by context, under the worker's lock */

static void check_active_set(const char *routine, int start, int log_stride, int size)
{
    if (start < 0 || log_stride < 0 || log_stride > 30 || size < 1 ||
        start + ((int64_t)(size - 1) << log_stride) >= job.count)
        fatal(routine,
              "PE_start (%d), logPE_stride (%d) and PE_size (%d) are no active set: the job has "
              "PEs 0 to %d",
              start, log_stride, size, job.count - 1);
    int distance = job.me - start;
    if (distance < 0 || distance % (1 << log_stride) != 0 || distance >> log_stride >= size)
        fatal(routine,
              "this PE is not in the active set of PE_start (%d), logPE_stride (%d) and PE_size "
              "(%d)",
              start, log_stride, size);
}

static NOINLINE struct group *add_active_set(const char *routine, int start, int log_stride,
                                             int size, uint64_t context)
{
    int *pes = collective_memory(routine, (size_t)size, sizeof *pes);
    for (int rank = 0; rank < size; rank++)
        pes[rank] = start + (rank << log_stride);
    struct group *group = collective_memory(routine, 1, sizeof *group);
    *group = group_open(routine, pes, size, context);
    worker_lock(net.worker);
    int status = map_put(&active_sets, context, group);
    worker_unlock(net.worker);
    if (status < 0)
        out_of_memory(routine);
    return group;
}

/* pSync is never touched. It only tells apart the collectives that threads run side by side. */
struct group *active_set_enter(const char *routine, int start, int log_stride, int size,
                               long *words)
{
    require_init(routine);
    struct place sync = locate(routine, "pSync", words, sizeof *words, 0);
    check_active_set(routine, start, log_stride, size);
    uint64_t context =
        hash_u64(hash_u64((uint64_t)start << 32 | (uint64_t)size) + (uint64_t)log_stride);
    if (job.thread_level == THREAD_LEVEL_MULTIPLE)
        context = hash_u64(hash_u64(context + sync.key) + sync.address);
    worker_lock(net.worker);
    struct group *group = map_get(&active_sets, context);
    worker_unlock(net.worker);
    return group_enter(group ? group : add_active_set(routine, start, log_stride, size, context),
                       routine);
}

void active_sets_close(void)
{
    for (size_t i = 0; i < active_sets.capacity; i++) {
        struct group *group = active_sets.slots[i].value;
        if (group)
            group_close(group);
        free(group);
    }
    map_clear(&active_sets);
}
