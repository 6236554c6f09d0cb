/* Windows that are many, empty, shared or huge, and their attributes and hints. */
#include "checks.h"
#include "window.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOWS = 2000 };

/* Every third has no memory. */
void check_many_windows(void)
{
    static MPI_Win windows[WINDOWS];
    static int *memory[WINDOWS], own[WINDOWS];
    int next = (rank + 1) % ranks;
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Aint size = i % 3 == 0 ? 0 : sizeof(int);
        memory[i] = &own[i];
        if (i % 2 == 0)
            MPI_Win_create(size ? &own[i] : NULL, size, 1, MPI_INFO_NULL, WORLD, &windows[i]);
        else
            MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, (void *)&memory[i], &windows[i]);
        MPI_Win_lock_all(0, windows[i]);
        MPI_Put(&i, size > 0, MPI_INT, next, 0, size > 0, MPI_INT, windows[i]);
        MPI_Win_flush_local(next, windows[i]);
    }
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_unlock_all(windows[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < WINDOWS; i++) {
        EXPECT(i % 3 == 0 || *memory[i] == i, "window %d holds %d", i, *memory[i]);
        MPI_Win_free(&windows[i]);
    }
}

static bool lies_in_dev_shm(const void *address)
{
    char line[512], *rest;
    bool does = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT(maps, "cannot read the process's mappings");
    while (fgets(line, sizeof line, maps))
        does |= strtoul(line, &rest, 16) <= (uintptr_t)address &&
                (uintptr_t)address < strtoul(rest + 1, NULL, 16) && strstr(line, "/dev/shm");
    fclose(maps);
    return does;
}

/* Its parts follow each other. A container's /dev/shm would be too small for it. */
void check_shared_layout(void)
{
    enum { PART = 70 * MIB + 3 };
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint size;
    char *mine, *first;
    int unit, local_rank;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Win_allocate_shared(PART, 1, MPI_INFO_NULL, host, (void *)&mine, &window);
    memset(mine, 1 + local_rank, PART);
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, MPI_PROC_NULL, &size, &unit, (void *)&first);
    EXPECT(size == PART && mine == first + (size_t)local_rank * PART && first[PART - 1] == 1,
           "the parts are not side by side");
    EXPECT(!lies_in_dev_shm(mine), "the window lies in /dev/shm");
    MPI_Win_free(&window);

    MPI_Info apart;
    MPI_Info_create(&apart);
    MPI_Info_set(apart, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(local_rank, 1, apart, host, (void *)&mine, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, (void *)&first);
    EXPECT(size == 0 && !first, "an empty part that lies apart has an address");
    MPI_Win_free(&window);
    MPI_Info_free(&apart);
    MPI_Comm_free(&host);
}

static void expect_hint(MPI_Win window, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64] = "";
    int found;
    MPI_Win_get_info(window, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    EXPECT(strcmp(value, expected) == 0, "%s is '%s', not '%s'", key, value, expected);
    MPI_Info_free(&info);
}

void check_window_hints(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "rar,waw");
    struct window window = open_window(ALLOCATED, KIB, info);
    expect_hint(window.handle, "accumulate_ordering", "rar,waw");
    expect_hint(window.handle, "no_locks", "false");
    MPI_Info_set(info, "no_locks", "true");
    MPI_Win_set_info(window.handle, info);
    expect_hint(window.handle, "no_locks", "true");
    MPI_Info_free(&info);

    int *model, found;
    char *base;
    MPI_Win_get_attr(window.handle, MPI_WIN_MODEL, (void *)&model, &found);
    EXPECT(found && *model == MPI_WIN_UNIFIED, "the model is not unified");
    MPI_Win_get_attr(window.handle, MPI_WIN_BASE, (void *)&base, &found);
    EXPECT(found && base == window.local, "the base is wrong");
    close_window(&window);
}

/* The origin repeats one block, so only the target needs the memory. */
void check_huge_window(void)
{
    enum { BLOCK = 128 * KIB, BLOCKS = 2049 };
    skip_if_memory_is_short();
    size_t words = (size_t)BLOCK * BLOCKS;
    long *memory = rank == 1 ? allocate(words * sizeof(long)) : NULL;
    long *block = allocate(BLOCK * sizeof(long));
    for (long i = 0; i < BLOCK; i++)
        block[i] = i;
    MPI_Datatype repeated;
    MPI_Type_vector(BLOCKS, BLOCK, 0, MPI_LONG, &repeated);
    MPI_Type_commit(&repeated);
    MPI_Win window;
    MPI_Win_create(memory, memory ? (MPI_Aint)(words * sizeof(long)) : 0, sizeof(long),
                   MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        MPI_Put(block, 1, repeated, 1, 0, (int)words, MPI_LONG, window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        MPI_Accumulate(block, 1, repeated, 1, 0, (int)words, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (size_t i = 0; memory && i < words; i++)
        EXPECT(memory[i] == 2 * (long)(i % BLOCK), "word %zu is %ld", i, memory[i]);
    MPI_Win_free(&window);
    MPI_Type_free(&repeated);
    free(block);
    free(memory);
}
