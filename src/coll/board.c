/* Putting and taking. The usual beat moves one cache line from each writer to its readers. */
#include "coll/board.h"

/* The load orders the readers' last reads before the writer's next stores. */
static ALWAYS_INLINE bool is_taken(struct board *board, struct posting *posting)
{
    for (; posting->first < posting->end; posting->first++) {
        struct neighbour *reader = &board->neighbours[posting->first];
        if (likely(reader->passed > posting->stamp))
            continue;
        reader->passed = atomic_load_explicit(&reader->shared->passed, memory_order_acquire);
        if (reader->passed <= posting->stamp) {
            board->awaited = posting->first;
            return false;
        }
    }
    return true;
}

bool board_is_settled(struct board *board)
{
    for (size_t i = 0; i < SLOTS; i++)
        if (!is_taken(board, &board->postings[i]))
            return false;
    return true;
}

static bool is_free(const struct cell_user *user)
{
    struct posting *posting = user->board ? &user->board->postings[user->stamp % SLOTS] : NULL;
    return !posting || posting->stamp != user->stamp || is_taken(user->board, posting);
}

/* Waiting for another group's cell could deadlock: its readers may be waiting for this group. */
static NOINLINE uint8_t claim_cell(struct board *board, uint64_t stamp)
{
    struct boards *boards = board->boards;
    for (size_t tries = 0; tries < BOARD_CELLS; tries++) {
        unsigned cell = boards->last_cell = (boards->last_cell + 1) % BOARD_CELLS;
        if (is_free(&boards->cell_users[cell])) {
            boards->cell_users[cell] = (struct cell_user){board, stamp};
            return (uint8_t)cell;
        }
    }
    return IN_MESSAGES;
}

ALWAYS_INLINE bool board_claim(struct board *board, uint32_t beat, size_t extent, uint8_t *where,
                               char **room)
{
    uint64_t stamp = board->base + beat;
    if (unlikely(!is_taken(board, &board->postings[stamp % SLOTS])))
        return false;
    struct slot *slot = &board->own->slots[stamp % SLOTS];
    *where = likely(extent <= sizeof slot->bytes) ? IN_SLOT : claim_cell(board, stamp);
    *room = *where < BOARD_CELLS ? board->boards->file->cells[*where] : slot->bytes;
    return true;
}

ALWAYS_INLINE void board_publish(struct board *board, uint32_t beat, union label label, int first,
                                 int end)
{
    uint64_t stamp = board->base + beat;
    struct slot *slot = &board->own->slots[stamp % SLOTS];
    slot->label = label;
    atomic_store_explicit(&slot->stamp, stamp, memory_order_release);
    board->postings[stamp % SLOTS] = (struct posting){stamp, first, end};
}

ALWAYS_INLINE enum sighting board_look(struct board *board, const struct step *take, size_t *spins,
                                       union label *label)
{
    uint64_t stamp = board->base + take->beat;
    struct neighbour *neighbour = &board->neighbours[take->peer];
    const struct slot *slot = &neighbour->shared->slots[stamp % SLOTS];
    size_t end = take->offset + take->block.size;
    const char *last_byte = end <= sizeof slot->bytes ? slot->bytes + end - 1 : slot->bytes;
    uint64_t seen;
    size_t left = *spins;
    do {
        __builtin_prefetch(last_byte); /* so that its miss overlaps the stamp's */
        seen = atomic_load_explicit(&slot->stamp, memory_order_acquire);
    } while (seen < stamp && left > 0 && --left > 0);
    *spins = left;
    if (seen != stamp) {
        board->awaited = take->peer;
        return seen < stamp ? NOT_YET : seen == UINT64_MAX ? ABANDONED : MISSED;
    }
    label->word = __atomic_load_n(&slot->label.word, __ATOMIC_RELAXED);
    /* It has left all earlier collectives, which usually spares a look at its `passed`. */
    neighbour->passed = max_u64(neighbour->passed, board->base);
    return SIGHTED;
}

ALWAYS_INLINE const char *board_bytes(const struct board *board, int writer, uint32_t beat,
                                      union label label, size_t offset, size_t size)
{
    const struct neighbour *neighbour = &board->neighbours[writer];
    const struct slot *slot = &neighbour->shared->slots[(board->base + beat) % SLOTS];
    if (likely(label.where == IN_SLOT))
        return offset + size <= sizeof slot->bytes ? slot->bytes + offset : NULL;
    unsigned cell = label.where & ~(unsigned)LENT;
    return cell < BOARD_CELLS ? neighbour->file->cells[cell] + offset : NULL;
}
