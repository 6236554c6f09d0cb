/* The pool of cells, which carry the bodies that are too long for a ring. A cell is free again once
 * its receiver's position has passed the last frame that points into it. */
#include "transport/shm/channel.h"

#include <string.h>

enum { HOLDERS_PER_SEARCH = 4 };

void shm_free_cells(struct shm_channel *channel, uint64_t head)
{
    struct shm *shm = channel->shm;
    size_t due = 0;
    while (due < channel->cell_count && channel->cells[due].due <= head)
        due++;
    /* The oldest goes on top, for it is the least likely to be in the receiver's own cache. */
    for (size_t i = due; i-- > 0;)
        shm->free_cells[shm->free_cell_count++] = channel->cells[i].cell;
    channel->cell_count -= due;
    memmove(channel->cells, channel->cells + due, channel->cell_count * sizeof *channel->cells);
    if (channel->cell_count == 0)
        list_detach(&channel->cell_holder_link);
}

void shm_reclaim_cells(struct shm_channel *channel)
{
    shm_read_head(channel);
    shm_free_cells(channel, channel->out.head);
}

/* Takes the holders in turn, a few at a time, so that no message pays for them all. */
static void reclaim_from_next_holders(struct shm *shm)
{
    for (int i = 0; i < HOLDERS_PER_SEARCH && !list_empty(&shm->cell_holders); i++) {
        struct list *link = shm->cell_holders.next;
        list_remove(link);
        list_append(&shm->cell_holders, link);
        shm_reclaim_cells(CONTAINER_OF(link, struct shm_channel, cell_holder_link));
    }
}

/* A dynamic threshold, as in a switch's shared buffer: no peer takes more than twice what is left.
 * Two get all that they can use, more get equal shares, and a newcomer still finds a cell. */
static bool has_its_share(const struct shm_channel *channel)
{
    return channel->cell_count >= 2 * channel->shm->free_cell_count;
}

static bool may_allocate(const struct shm_channel *channel)
{
    return channel->cell_count < CELLS_PER_PEER && !has_its_share(channel);
}

static bool allocate_cell(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    if (has_its_share(channel))
        reclaim_from_next_holders(shm);
    if (!may_allocate(channel))
        shm_reclaim_cells(channel);
    if (!may_allocate(channel))
        return false;
    channel->cells[channel->cell_count++] =
        (struct held_cell){channel->out.tail, shm->free_cells[--shm->free_cell_count]};
    channel->cell_used = 0;
    list_append_once(&shm->cell_holders, &channel->cell_holder_link);
    return true;
}

char *shm_pool_room(struct shm_channel *channel, size_t size)
{
    bool fits = channel->cell_count > 0 && channel->cell_used + size <= CELL_SIZE;
    if (!fits && !allocate_cell(channel))
        return NULL;
    size_t cell = channel->cells[channel->cell_count - 1].cell;
    return channel->shm->segment->cells + cell * CELL_SIZE + channel->cell_used;
}
