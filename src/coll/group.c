#include "coll/collective.h"

#include <stdlib.h>

struct coll *coll_open(const struct coll_config *config)
{
    struct coll *coll = calloc(1, sizeof *coll);
    if (!coll)
        return NULL;
    coll->config = *config;
    coll->keeps_stats = worker_keeps_stats(config->worker);
    list_init(&coll->spares);
    boards_init(&coll->boards);
    return coll;
}

void coll_close(struct coll *coll)
{
    if (!coll)
        return;
    list_for_each_safe (link, &coll->spares)
        collective_destroy(CONTAINER_OF(link, struct collective, link));
    boards_destroy(&coll->boards);
    free(coll);
}

static struct placements *place(const struct coll_member *members, int size, int me)
{
    uint64_t *hosts = reallocarray(NULL, (size_t)size, sizeof *hosts);
    for (int rank = 0; hosts && rank < size; rank++)
        hosts[rank] = members[rank].host;
    struct placements *placements = hosts ? placements_new(hosts, size, me) : NULL;
    free(hosts);
    return placements;
}

struct coll_group *coll_group_open(struct coll *coll, struct coll_member *members, int size, int me,
                                   uint64_t context)
{
    struct coll_group *group = calloc(1, sizeof *group);
    if (!group || !(group->placements = place(members, size, me))) {
        free(group);
        free(members);
        return NULL;
    }
    group->coll = coll;
    group->serial = __atomic_add_fetch(&coll->groups_opened, 1, __ATOMIC_RELAXED);
    group->members = members;
    group->context = context;
    for (size_t mode = 0; mode < COUNT_OF(group->sequences); mode++)
        list_init(&group->sequences[mode].queue);
    return group;
}

/* A program may end with a collective that it never waited for. That stops, and keeps the group. */
void coll_group_close(struct coll_group *group)
{
    struct worker *worker = group->coll->config.worker;
    worker_lock(worker);
    group->is_closed = true;
    if (group->collectives == 0) {
        for (size_t mode = 0; mode < COUNT_OF(group->sequences); mode++)
            sequence_close(&group->sequences[mode]);
        free(group->placements);
        free(group->members);
        free(group);
    }
    worker_unlock(worker);
}
