/* Puts, gets and signals, their order, and the memory that they reach. */
#include "checks.h"

enum { LARGEST = (2 << 20) + 3 };

#define TYPED_ACCESS(name, T, op)                                                         \
    static void access_##name(void)                                                       \
    {                                                                                     \
        T *cells = symmetric(8 * sizeof(T));                                              \
        uint64_t *signal = symmetric(sizeof *signal);                                     \
        T mine[2] = {(T)(me + 1), (T)(me + 2)};                                           \
        T back[4] = {0};                                                                  \
        shmem_##name##_p(&cells[0], mine[0], next);                                       \
        shmem_##name##_put(&cells[1], mine, 2, next);                                     \
        shmem_ctx_##name##_put_nbi(SHMEM_CTX_DEFAULT, &cells[3], mine, 2, next);          \
        shmem_##name##_put_signal(&cells[5], mine, 2, signal, 9, SHMEM_SIGNAL_SET, next); \
        shmem_barrier_all();                                                              \
        CHECK(cells[0] == (T)(previous + 1) && cells[7] == 0 && *signal == 9);            \
        for (int i = 1; i < 7; i++)                                                       \
            CHECK(cells[i] == (T)(previous + 2 - i % 2));                                 \
        CHECK(shmem_##name##_g(&cells[0], next) == mine[0]);                              \
        shmem_##name##_get(back, &cells[1], 2, next);                                     \
        CHECK(back[0] == mine[0] && back[1] == mine[1] && back[2] == 0);                  \
        shmem_##name##_get_nbi(&back[2], &cells[2], 1, next);                             \
        shmem_quiet();                                                                    \
        CHECK(back[2] == mine[1] && back[3] == 0);                                        \
    }
#define CALL_ACCESS(name, T, op) access_##name();

WEFT_SHMEM_RMA_TYPES(TYPED_ACCESS, )

#define SIZED_ACCESS(bits, op)                                       \
    static void access_##bits(void)                                  \
    {                                                                \
        enum { SIZE = 3 * bits / 8 };                                \
        char *cells = symmetric(SIZE + 1);                           \
        char mine[SIZE];                                             \
        char back[SIZE + 1] = "";                                    \
        fill(mine, SIZE, me);                                        \
        shmem_put##bits(cells, mine, 3, next);                       \
        shmem_barrier_all();                                         \
        CHECK(is_filled(cells, SIZE, previous) && cells[SIZE] == 0); \
        shmem_get##bits(back, cells, 3, next);                       \
        CHECK(is_filled(back, SIZE, me) && back[SIZE] == 0);         \
    }
#define CALL_SIZED_ACCESS(bits, op) access_##bits();

WEFT_SHMEM_RMA_SIZES(SIZED_ACCESS, )

void check_typed_access(void)
{
    WEFT_SHMEM_RMA_TYPES(CALL_ACCESS, )
    WEFT_SHMEM_RMA_SIZES(CALL_SIZED_ACCESS, )
}

static void move_bytes(char *target, char *mine, size_t size, bool blocks)
{
    fill(mine, size, me + blocks);
    (blocks ? shmem_putmem : shmem_putmem_nbi)(target, mine, size, next);
    if (!blocks)
        shmem_quiet();
    memset(mine, 0, size); /* the source is free now */
    shmem_barrier_all();
    CHECK(is_filled(target, size, previous + blocks) && target[size] == 0);
    (blocks ? shmem_getmem : shmem_getmem_nbi)(mine, target, size, next);
    if (!blocks)
        shmem_quiet();
    CHECK(is_filled(mine, size, me + blocks) && mine[size] == 0);
    shmem_sync_all();
}

void check_sizes(void)
{
    static const size_t sizes[] = {0, 1, 7, 63, 257, 4096, 8193, 70001, LARGEST};
    char *target = (char *)symmetric(LARGEST + 2) + 1;
    char *mine = calloc(1, LARGEST + 1);
    CHECK(mine);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        move_bytes(target, mine, sizes[i], true);
        move_bytes(target, mine, sizes[i], false);
    }
    free(mine);
}

void check_strides(void)
{
    enum { CELLS = 16 };
    static const int mine[CELLS] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    int *single = symmetric(sizeof mine);
    int *blocks = symmetric(sizeof mine);
    shmem_int_iput(single, mine, 3, 2, 4, next);
    shmem_int_ibput(blocks, mine, 5, 3, 2, 3, next);
    shmem_barrier_all();
    CHECK(!memcmp(single, (int[CELLS]){1, 0, 0, 3, 0, 0, 5, 0, 0, 7}, sizeof mine));
    CHECK(!memcmp(blocks, (int[CELLS]){1, 2, 0, 0, 0, 4, 5, 0, 0, 0, 7, 8}, sizeof mine));

    int back[CELLS] = {0};
    shmem_iget32(back, single, 2, 3, 4, previous);
    CHECK(!memcmp(back, (int[CELLS]){1, 0, 3, 0, 5, 0, 7}, sizeof back));
    shmem_ibget(back, blocks, 3, 5, 2, 3, previous);
    CHECK(!memcmp(back, (int[CELLS]){1, 2, 3, 4, 5, 0, 7, 8}, sizeof back));
}

/* The flag is on the heap, so that a store may race with data that goes through the engine. */
void check_ordering(void)
{
    enum { ROUNDS = 9, SIZE = 300000 };
    long *flag = shmem_calloc(1, sizeof *flag);
    char *data = symmetric(SIZE);
    char *mine = symmetric(SIZE);
    for (int round = 1; round <= ROUNDS; round++) {
        size_t size = round % 2 ? SIZE : 24;
        fill(mine, size, round + me);
        shmem_putmem_nbi(data, mine, size, next);
        if (round % 3 == 0)
            shmem_quiet();
        else if (round % 3 == 1)
            shmem_pe_quiet(&next, 1);
        else
            shmem_fence();
        shmem_long_atomic_set(flag, round, next);
        shmem_long_wait_until(flag, SHMEM_CMP_EQ, round);
        CHECK(is_filled(data, size, round + previous));
        shmem_barrier_all();
    }
    shmem_free(flag);
}

void check_signals(void)
{
    static const size_t sizes[] = {0, 8, 5000, 400000};
    uint64_t *signal = symmetric(sizeof *signal);
    char *data = symmetric(sizes[3]);
    char *mine = symmetric(sizes[3]);
    for (uint64_t round = 0; round < 2 * COUNT_OF(sizes); round++) {
        size_t size = sizes[round / 2];
        fill(mine, size, me + (int)round);
        if (round % 2)
            shmem_putmem_signal(data, mine, size, signal, round + 1, SHMEM_SIGNAL_SET, next);
        else
            shmem_putmem_signal_nbi(data, mine, size, signal, 1, SHMEM_SIGNAL_ADD, next);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, round) == round + 1);
        CHECK(is_filled(data, size, previous + (int)round));
        shmem_barrier_all();
    }
    shmem_signal_set(signal, 100, next);
    shmem_barrier_all();
    shmem_signal_add(signal, 2, 0);
    shmem_barrier_all();
    CHECK(shmem_signal_fetch(signal) == 100 + (me == 0 ? 2 * (uint64_t)pes : 0));
}

void check_pointers(void)
{
    int *cell = symmetric(sizeof *cell);
    int *on_heap = shmem_malloc(sizeof *on_heap);
    int on_stack = 0;
    *cell = *on_heap = me + 1;
    shmem_barrier_all();
    CHECK(shmem_ptr(cell, me) == cell && !shmem_pe_accessible(pes));
    for (int pe = 0; pe < pes; pe++) {
        int neighbour = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
        int *direct = shmem_ptr(on_heap, pe);
        CHECK(neighbour < 0 ? !direct : direct && *direct == pe + 1);
        CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, on_heap, neighbour) == direct);
        direct = shmem_ptr(cell, pe);
        CHECK(!direct || *direct == pe + 1);
        CHECK(shmem_pe_accessible(pe) && shmem_addr_accessible(cell, pe));
        CHECK(!shmem_addr_accessible(&on_stack, pe));
    }
    CHECK(!shmem_team_ptr(SHMEM_TEAM_INVALID, on_heap, 0));
    shmem_free(on_heap);
}

void check_heap(void)
{
    enum { SIZE = 1000, ALIGNMENT = 1 << 16 };
    char *block = shmem_malloc_with_hints(SIZE, SHMEM_MALLOC_ATOMICS_REMOTE);
    char *aligned = shmem_align(ALIGNMENT, SIZE);
    CHECK(block && aligned && (uintptr_t)aligned % ALIGNMENT == 0);
    fill(block, SIZE, me);
    block = shmem_realloc(block, 1000 * SIZE);
    CHECK(block);
    shmem_getmem(aligned, block, SIZE, next);
    CHECK(is_filled(aligned, SIZE, next));
    CHECK(!shmem_malloc(SIZE_MAX / 2) && !shmem_malloc(0));
    shmem_free(block);
    shmem_free(aligned);
    block = shmem_calloc(1000, SIZE);
    CHECK(block && is_zero(block, 1000 * SIZE));
    shmem_free(block);
}
