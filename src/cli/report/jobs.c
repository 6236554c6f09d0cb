/* Tells jobs apart. A launcher's name for a job may be absent, or repeat from run to run, so
 * workers that talked or shared a process form a group first. Groups of one name and size then join
 * up in order of time, until a rank would come twice. */
#include "cli/report/collection.h"

static int compare_labels(const struct record *a, const struct record *b)
{
    if (a->has_launcher != b->has_launcher)
        return COMPARE(a->has_launcher, b->has_launcher);
    return a->size != b->size ? COMPARE(a->size, b->size) : strcmp(a->job, b->job);
}

static struct record *leader_of(struct record *record)
{
    while (record->leader != record)
        record = record->leader = record->leader->leader;
    return record;
}

static void unite(struct record *a, struct record *b)
{
    if (!b || compare_labels(a, b) != 0)
        return;
    a = leader_of(a);
    b = leader_of(b);
    if (a->started_ms < b->started_ms)
        b->leader = a;
    else
        a->leader = b;
}

static void form_groups(const struct collection *collection)
{
    struct map by_process = {0};
    for (size_t i = 0; i < collection->count; i++)
        collection->records[i]->leader = collection->records[i];
    for (size_t i = 0; i < collection->count; i++) {
        struct record *record = collection->records[i];
        unite(record, map_get(&by_process, record->process));
        remember(&by_process, record->process, record);
        for (size_t peer = 0; peer < record->peer_count; peer++)
            unite(record, map_get(&collection->by_id, record->peers[peer].id));
    }
    for (size_t i = 0; i < collection->count; i++)
        collection->records[i]->leader = leader_of(collection->records[i]);
    map_clear(&by_process);
}

static int by_start(const struct record *a, const struct record *b)
{
    return a->started_ms != b->started_ms ? COMPARE(a->started_ms, b->started_ms)
                                          : COMPARE(a->ids[0], b->ids[0]);
}

static int by_group(const void *left, const void *right)
{
    const struct record *a = *(struct record *const *)left, *b = *(struct record *const *)right;
    int order = compare_labels(a, b);
    if (order != 0)
        return order;
    return a->leader != b->leader ? by_start(a->leader, b->leader) : by_start(a, b);
}

static int by_job_and_rank(const void *left, const void *right)
{
    const struct record *a = *(struct record *const *)left, *b = *(struct record *const *)right;
    if (a->job_leader != b->job_leader)
        return by_start(a->job_leader, b->job_leader);
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : by_start(a, b);
}

static bool fits_in(const struct map *ranks, struct record *const *group, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!group[i]->has_launcher || map_get(ranks, (uint64_t)group[i]->rank))
            return false;
    return true;
}

static void join_groups(struct record **records, size_t count)
{
    struct map ranks = {0};
    const struct record *job_leader = NULL;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && records[end]->leader == records[start]->leader)
            end++;
        if (!job_leader || compare_labels(job_leader, records[start]) != 0 ||
            !fits_in(&ranks, records + start, end - start)) {
            job_leader = records[start];
            map_clear(&ranks);
        }
        for (size_t i = start; i < end; i++) {
            records[i]->job_leader = job_leader;
            if (!records[i]->has_launcher) /* number them in the order of their starts */
                records[i]->rank = (int)(i - start);
            remember(&ranks, (uint64_t)records[i]->rank, records[i]);
        }
    }
    map_clear(&ranks);
}

void collection_sort_into_jobs(struct collection *collection)
{
    form_groups(collection);
    qsort(collection->records, collection->count, sizeof(struct record *), by_group);
    join_groups(collection->records, collection->count);
    qsort(collection->records, collection->count, sizeof(struct record *), by_job_and_rank);
}
