/* Lets the job be asked, and puts the answers in OpenSHMEM's terms. */
#include "base/symbol.h"
#include "shmem/job.h"
#include "shmem/net.h"

#include <stdio.h>

static size_t count(void *owner, bool *are_ranks)
{
    (void)owner;
    *are_ranks = true;
    return (size_t)job.count;
}

static struct peer *peer_at(void *owner, size_t pe)
{
    (void)owner;
    return net.pes[pe].remote.peer;
}

static void name_variable(struct status_item *item)
{
    size_t offset = item->scope - (uintptr_t)job.heap;
    if (offset < job.heap_size)
        snprintf(item->name, sizeof item->name, "heap+%#zx", offset);
    else
        symbol_name((void *)item->scope, item->name, sizeof item->name);
    item->scope = 0;
}

static void complete(void *owner, struct status *status)
{
    (void)owner;
    status_for_each (item, status) {
        if (item->kind == ITEM_VARIABLE || item->kind == ITEM_LOCK)
            name_variable(item);
        else if (item->kind == ITEM_COLLECTIVE)
            snprintf(item->name, sizeof item->name, "%s", team_name(item->scope));
    }
}

/* At any thread level, another thread may store to the variable that a wait watches. Under a
 * launcher, one is PMIx's. */
void net_join_job(void)
{
    static const struct member_hooks hooks = {count, peer_at, complete, NULL, job_abort};
    worker_lock(net.worker);
    worker_join_job(net.worker, &(struct member_config){.hooks = &hooks,
                                                        .noun = "PE",
                                                        .rank = job.me,
                                                        .size = job.count,
                                                        .idle_threads = job.count > 1});
    worker_unlock(net.worker);
}
