/* The collectives that only move data: broadcast, collect and all-to-all. */
#include "shmem/collectives.h"

/* ---- Broadcast ---- */

void ring_broadcast(const struct ring *ring, void *dest, const void *source, size_t size, int root)
{
    int position = ring_ahead(ring, -root);
    int span = subtree_span(position, ring->size);
    if (position > 0)
        ring_take(ring, ring_ahead(ring, -span), whole(position == span ? source : dest, size),
                  dest, NULL);
    struct parcel parcel = whole(position == 0 ? source : dest, size);
    for (int child = span / 2; child > 0; child /= 2)
        if (position + child < ring->size)
            ring_offer(ring, ring_ahead(ring, child), parcel);
    for (int child = span / 2; child > 0; child /= 2)
        if (position + child < ring->size)
            ring_settle(ring, ring_ahead(ring, child), parcel);
}

static int run_of(const struct group *group, int rank)
{
    int low = 0;
    int high = group->leaders.size;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(group->run_starts[middle] <= rank ? &low : &high) = middle;
    }
    return low;
}

void group_broadcast(const struct group *group, struct operands data, int root, enum root_copy copy)
{
    size_t size = check_operands(group, data);
    if (root < 0 || root >= group->size)
        fatal(group->routine, "PE_root (%d) is out of range: the collective has PEs 0 to %d", root,
              group->size - 1);
    int root_run = run_of(group, root);
    bool root_leads = root == group->run_starts[root_run + 1] - 1;
    if (group->leaders.me == root_run)
        ring_broadcast(&group->run, data.dest, data.source, size,
                       root - group->run_starts[root_run]);
    if (is_leader(group))
        ring_broadcast(&group->leaders, data.dest, root_leads ? data.source : data.dest, size,
                       root_run);
    if (group->leaders.me != root_run)
        ring_broadcast(&group->run, data.dest, data.dest, size, run_leader(group));
    if (group->me == root && copy == ROOT_COPIES)
        copy_unless_in_place(data.dest, data.source, size);
}

/* ---- Collect ---- */

/* Where contributions differ, the spare words hold this PE's end in dest, and the last PE's. */
enum { SPARE_END, SPARE_TOTAL };

struct collection {
    struct blocks blocks;
    const struct group *group;
    size_t each; /* PE's contribution, or 0 if they differ */
    size_t total;
};

static size_t start_of_rank(const struct collection *collection, int rank)
{
    const struct group *group = collection->group;
    if (rank == group->size)
        return collection->total;
    if (collection->each > 0 || rank == 0)
        return collection->each * (size_t)rank;
    uint64_t end = 0;
    get_bytes(group->routine, &end, &group->spare[SPARE_END], sizeof end, group->pes[rank - 1],
              BLOCKING);
    return end;
}

static size_t start_in_run(const struct blocks *blocks, int rank)
{
    const struct collection *collection = CONTAINER_OF(blocks, struct collection, blocks);
    return start_of_rank(collection, collection->group->me - collection->group->run.me + rank);
}

static size_t start_of_run(const struct blocks *blocks, int run)
{
    const struct collection *collection = CONTAINER_OF(blocks, struct collection, blocks);
    return start_of_rank(collection, collection->group->run_starts[run]);
}

static void gather_everywhere(struct collection collection, const void *source, size_t offset,
                              size_t size)
{
    const struct group *group = collection.group;
    char *dest = collection.blocks.array;
    require_symmetric(group->routine, "source", source, size);
    require_symmetric(group->routine, "dest", dest, collection.total);
    if (collection.total == 0)
        return;
    copy_unless_in_place(dest + offset, source, size);
    collection.blocks.start = start_in_run;
    ring_allgather(&group->run, &collection.blocks);
    if (is_one_run(group))
        return;
    collection.blocks.start = start_of_run;
    if (is_leader(group))
        ring_allgather(&group->leaders, &collection.blocks);
    ring_broadcast(&group->run, dest, dest, collection.total, run_leader(group));
}

void group_fcollect(const struct group *group, struct operands data)
{
    size_t size = checked_product(group->routine, data.count, data.width);
    size_t total = checked_product(group->routine, (size_t)group->size, size);
    gather_everywhere((struct collection){{.array = data.dest}, group, size, total}, data.source,
                      size * (size_t)group->me, size);
}

static void add_sizes(void *restrict into, const void *restrict from, size_t size)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint64_t *)into)[i] += ((const uint64_t *)from)[i];
}

/* Nobody has room for a table of all sizes, so each PE publishes where its own part ends. The
 * reduction shows that all have done so, and the sync that all have stopped looking. */
void group_collect(const struct group *group, struct operands data)
{
    size_t size = checked_product(group->routine, data.count, data.width);
    uint64_t *end = &group->spare[SPARE_END];
    uint64_t *total = &group->spare[SPARE_TOTAL];
    *end = *total = size;
    group_scan(group, (struct operands){end, end, 1, sizeof *end}, add_sizes, INCLUSIVE);
    group_reduce(group, (struct operands){total, total, 1, sizeof *total}, add_sizes);
    gather_everywhere((struct collection){{.array = data.dest}, group, 0, *total}, data.source,
                      *end - size, size);
    group_sync(group);
    *end = *total = 0;
}

/* ---- All-to-all ---- */

/* Returns the distance between elements, in bytes. */
static size_t check_strided(const struct group *group, const char *argument, const void *array,
                            struct operands data, ptrdiff_t stride)
{
    const char *routine = group->routine;
    if (stride < 1)
        fatal(routine, "the stride of %s (%td) must be at least 1", argument, stride);
    size_t step = checked_product(routine, (size_t)stride, data.width);
    size_t count = checked_product(routine, data.count, (size_t)group->size);
    if (count > 0)
        require_symmetric(routine, argument, array,
                          checked_product(routine, count, step) - step + data.width);
    return step;
}

/* Every block goes straight to its owner. Each PE starts at another, so that none is stormed. */
void group_alltoall(const struct group *group, struct operands data, ptrdiff_t dest_stride,
                    ptrdiff_t source_stride)
{
    size_t dest_step = check_strided(group, "dest", data.dest, data, dest_stride);
    size_t source_step = check_strided(group, "source", data.source, data, source_stride);
    if (data.count == 0)
        return;
    size_t at_once = dest_stride == 1 && source_stride == 1 ? data.count : 1;
    char *dest = (char *)data.dest + (size_t)group->me * data.count * dest_step;
    group_sync(group);
    for (int turn = 1; turn <= group->size; turn++) {
        int to = (group->me + turn) % group->size;
        const char *source = (const char *)data.source + (size_t)to * data.count * source_step;
        for (size_t i = 0; i < data.count; i += at_once)
            put_bytes(group->routine, dest + i * dest_step, source + i * source_step,
                      at_once * data.width, group->pes[to], DEFERRED);
    }
    quiet(group->routine);
    group_sync(group);
}
