/* Making, mapping and reusing the memory of boards. */
#include "coll/board.h"

#include "base/fd.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct board_mapping {
    struct board_file *file;
    size_t users;
};

void boards_init(struct boards *boards)
{
    *boards = (struct boards){0};
    list_init(&boards->retired);
}

static bool create_file(struct boards *boards)
{
    int fd = memfd_new("weft-boards", sizeof *boards->file, &boards->memfd);
    void *file = fd < 0
                     ? MAP_FAILED
                     : mmap(NULL, sizeof *boards->file, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED) {
        fd_close(fd);
        return false;
    }
    boards->file = file;
    randombytes_buf(&boards->file->cookie, sizeof boards->file->cookie);
    return true;
}

/* ---- Neighbours' files ---- */

static struct board_file *map_file(struct boards *boards, const struct board_card *card)
{
    struct board_mapping *mapping = map_get(&boards->mappings, card->cookie);
    if (mapping) {
        mapping->users++;
        return mapping->file;
    }
    struct board_file *file = memfd_map(&card->memfd, sizeof *file);
    if (file && file->cookie == card->cookie && (mapping = malloc(sizeof *mapping)) &&
        map_put(&boards->mappings, card->cookie, mapping) == 0) {
        *mapping = (struct board_mapping){file, 1};
        return file;
    }
    free(mapping);
    if (file)
        munmap(file, sizeof *file);
    return NULL;
}

static void unmap_file(struct boards *boards, struct board_file *file)
{
    struct board_mapping *mapping = map_get(&boards->mappings, file->cookie);
    if (!mapping || --mapping->users > 0)
        return;
    map_remove(&boards->mappings, file->cookie);
    munmap(file, sizeof *file);
    free(mapping);
}

/* ---- Boards ---- */

static void board_free(struct board *board)
{
    struct boards *boards = board->boards;
    for (int local = 0; local < board->locals; local++)
        if (board->neighbours[local].file)
            unmap_file(boards, board->neighbours[local].file);
    for (size_t cell = 0; cell < BOARD_CELLS; cell++)
        if (boards->cell_users[cell].board == board)
            boards->cell_users[cell].board = NULL;
    boards->is_taken[board->own - boards->file->boards] = board->own->passed == UINT64_MAX;
    list_remove(&board->link);
    free(board);
}

static void free_settled(struct boards *boards)
{
    list_for_each_safe (link, &boards->retired)
        if (board_is_settled(CONTAINER_OF(link, struct board, link)))
            board_free(CONTAINER_OF(link, struct board, link));
}

struct board *board_new(struct boards *boards, int locals, int local, struct board_card *card)
{
    *card = (struct board_card){.index = BOARDS};
    free_settled(boards);
    const bool *vacancy = memchr(boards->is_taken, false, BOARDS);
    if (!vacancy || (!boards->file && !create_file(boards)))
        return NULL;
    struct board *board = calloc(1, sizeof *board + (size_t)locals * sizeof *board->neighbours);
    if (!board)
        return NULL;
    uint32_t index = (uint32_t)(vacancy - boards->is_taken);
    boards->is_taken[index] = true;
    board->boards = boards;
    board->own = &boards->file->boards[index];
    board->locals = locals;
    board->local = local;
    board->neighbours[local].passed = UINT64_MAX;
    *card =
        (struct board_card){boards->memfd, boards->file->cookie, board->own->passed, index, false};
    return board;
}

bool board_join(struct board *board, const struct board_card *cards)
{
    for (int local = 0; local < board->locals; local++) {
        struct neighbour *neighbour = &board->neighbours[local];
        board->base = max_u64(board->base, cards[local].passed + 1);
        if (local == board->local)
            continue;
        if (cards[local].index >= BOARDS ||
            !(neighbour->file = map_file(board->boards, &cards[local])))
            return false;
        neighbour->shared = &neighbour->file->boards[cards[local].index];
    }
    return true;
}

void board_retire(struct board *board)
{
    list_append(&board->boards->retired, &board->link);
    free_settled(board->boards);
}

void board_abandon(struct board *board)
{
    for (size_t i = 0; i < SLOTS; i++)
        atomic_store(&board->own->slots[i].stamp, UINT64_MAX);
    atomic_store(&board->own->passed, UINT64_MAX);
    board_retire(board);
}

/* Neighbours that are still reading keep the file alive by their mappings. */
void boards_destroy(struct boards *boards)
{
    list_for_each_safe (link, &boards->retired)
        board_free(CONTAINER_OF(link, struct board, link));
    map_clear(&boards->mappings);
    if (boards->file) {
        munmap(boards->file, sizeof *boards->file);
        fd_close(boards->memfd.fd);
    }
}
