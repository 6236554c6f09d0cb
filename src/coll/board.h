/* Boards: the shared memory through which the ranks of a group on one host put and take. All under
 * the worker's lock.
 *
 * Each process has one file, which only it writes. That holds a board for each group, with a slot
 * for each of the latest beats, and cells that its groups share, for what is too long for a slot.
 * Beats are stamped with numbers that only rise, also from one group to the next on the same board,
 * so a stale look at a board never misleads. Any change here needs a new WIRE_VERSION. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "base/memfd.h"
#include "coll/plan/plan.h"
#include "transport/shm/stores.h"

enum {
    SLOTS = 2 * BEATS_AHEAD,
    SLOT_SIZE = 6 * CACHE_LINE,
    BOARDS = 512,
    /* Together more than a core's cache, or a writer would take back lines that readers hold. */
    BOARD_CELLS = 16,
};

/* What comes with a beat or a message, and says what it belongs to. */
union label {
    struct {
        uint32_t size;      /* the low bits of the size that all ranks must agree on */
        uint16_t signature; /* of the kind, the root and the collective's number */
        uint8_t error;
        uint8_t where; /* a cell's index, perhaps with LENT, or one of the other two */
    };
    uint64_t word;
};

enum {
    LENT = 0x40, /* each long put is only its offset in the writer's exposed memory */
    IN_SLOT = 0x80,
    IN_MESSAGES = 0x81, /* as other groups hold every cell */
};

struct slot {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t stamp;
    union label label;
    char bytes[SLOT_SIZE - 2 * sizeof(uint64_t)];
};

struct shared_board {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t passed; /* its owner reads no stamp below this */
    struct slot slots[SLOTS];
};

struct board_file {
    uint64_t cookie; /* hosts that were cloned may agree in all of a `struct memfd` */
    struct shared_board boards[BOARDS];
    _Alignas(4 * KIB) char cells[BOARD_CELLS][BEAT_MAX];
};

/* A process's own. */
struct boards {
    struct board_file *file; /* null until first needed */
    struct memfd memfd;
    bool is_taken[BOARDS];
    struct cell_user {
        struct board *board; /* or null */
        uint64_t stamp;
    } cell_users[BOARD_CELLS];
    unsigned last_cell;
    struct stores stores;
    struct map mappings; /* of neighbours' files, by cookie */
    struct list retired; /* boards of closed groups that are still being read */
};

struct neighbour {
    struct shared_board *shared;
    struct board_file *file;
    uint64_t passed; /* as last known */
};

struct board {
    struct boards *boards;
    struct shared_board *own;
    uint64_t base; /* the stamp of this collective's first beat */
    struct posting {
        uint64_t stamp;
        int first, end; /* of the readers that may yet need it */
    } postings[SLOTS];
    int awaited; /* the neighbour that the last call to fail is waiting for */
    int locals, local;
    struct list link;
    struct neighbour neighbours[];
};

/* What the others need to find a board. */
struct board_card {
    struct memfd memfd;
    uint64_t cookie, passed;
    uint32_t index; /* BOARDS for none */
    uint32_t has_joined;
};

/* ---- board_file.c ---- */

void boards_init(struct boards *boards);
void boards_destroy(struct boards *boards);

/* Null if there is none to be had. It fills in the card in any case. */
struct board *board_new(struct boards *boards, int locals, int local, struct board_card *card);

/* Maps the neighbours' boards. False if any cannot be. */
bool board_join(struct board *board, const struct board_card *cards);

void board_retire(struct board *board);

/* Makes the neighbours' waits on it fail from now on. */
void board_abandon(struct board *board);

/* ---- board.c ---- */

/* Whether all that was put has been taken. */
bool board_is_settled(struct board *board);

/* False while the beat's slot is still being read. Otherwise `where` is set, and unless that is
 * IN_MESSAGES, so is `room`. */
bool board_claim(struct board *board, uint32_t beat, size_t extent, uint8_t *where, char **room);

void board_publish(struct board *board, uint32_t beat, union label label, int first, int end);

enum sighting { NOT_YET, SIGHTED, MISSED, ABANDONED };

/* It may use up `spins`. MISSED means that the ranks have not counted their beats alike. */
enum sighting board_look(struct board *board, const struct step *take, size_t *spins,
                         union label *label);

/* Where the bytes of a sighted beat are. Null if the label is not valid for that range. */
const char *board_bytes(const struct board *board, int writer, uint32_t beat, union label label,
                        size_t offset, size_t size);

static inline void board_pass(struct board *board, uint32_t beat)
{
    atomic_store_explicit(&board->own->passed, board->base + beat, memory_order_release);
}

static inline void board_end_collective(struct board *board, uint32_t beats)
{
    board->base += beats;
}

/* For a neighbour that is lost. */
static inline void board_forget_awaited(struct board *board)
{
    board->neighbours[board->awaited].passed = UINT64_MAX;
}
