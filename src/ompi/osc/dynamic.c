/* The memory that is attached to a dynamic window. Its region spans the address space, and admits
 * what lies in attachments. Like Open MPI's osc/pt2pt, it lets those overlap. */
#include "ompi/osc/window.h"

#include <stdlib.h>

/* They are sorted by `start`. */
struct attachment {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this one and those before it */
};

static size_t count_starting_by(const struct attachments *all, uint64_t address)
{
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all->entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool attachments_admit(const struct region *region, uint64_t address, uint64_t size)
{
    const struct attachments *all = &CONTAINER_OF(region, struct window, region)->attachments;
    for (uint64_t covered = address; covered < address + size;) {
        size_t before = count_starting_by(all, covered);
        if (before == 0 || all->entries[before - 1].reach <= covered)
            return false;
        covered = all->entries[before - 1].reach;
    }
    return true;
}

/* After a change at `index`. */
static void update_reach(struct attachments *all, size_t index)
{
    for (size_t i = index; i < all->count; i++) {
        uint64_t reach = max_u64(all->entries[i].end, i > 0 ? all->entries[i - 1].reach : 0);
        if (i > index && reach == all->entries[i].reach)
            return;
        all->entries[i].reach = reach;
    }
}

static int attach(struct attachments *all, struct attachment added)
{
    if (all->count == all->capacity) {
        size_t capacity = 2 * all->capacity + 8;
        struct attachment *entries = reallocarray(all->entries, capacity, sizeof *entries);
        if (!entries)
            return MPI_ERR_RMA_ATTACH;
        *all = (struct attachments){entries, all->count, capacity};
    }
    size_t index = count_starting_by(all, added.start);
    memmove(&all->entries[index + 1], &all->entries[index], (all->count++ - index) * sizeof added);
    all->entries[index] = added;
    update_reach(all, index);
    return MPI_SUCCESS;
}

int osc_attach(ompi_win_t *win, void *base, size_t size)
{
    struct window *window = window_of(win);
    struct attachment added = {.start = (uintptr_t)base};
    if (!window->is_dynamic)
        return MPI_ERR_RMA_FLAVOR;
    if (size > PTRDIFF_MAX || __builtin_add_overflow(added.start, size, &added.end))
        return MPI_ERR_SIZE;
    worker_lock(front.worker);
    int status = attach(&window->attachments, added);
    worker_unlock(front.worker);
    return status;
}

int osc_detach(ompi_win_t *win, const void *base)
{
    struct window *window = window_of(win);
    struct attachments *all = &window->attachments;
    if (!window->is_dynamic)
        return MPI_ERR_RMA_FLAVOR;
    worker_lock(front.worker);
    size_t after = count_starting_by(all, (uintptr_t)base);
    bool is_attached = after > 0 && all->entries[after - 1].start == (uintptr_t)base;
    if (is_attached) {
        memmove(&all->entries[after - 1], &all->entries[after],
                (all->count-- - after) * sizeof *all->entries);
        update_reach(all, after - 1);
        window->region.version++;
    }
    worker_unlock(front.worker);
    return is_attached ? MPI_SUCCESS : MPI_ERR_BASE;
}
