#include "window.h"

#include <stdlib.h>
#include <string.h>

struct window open_window(enum flavour flavour, MPI_Aint size, MPI_Info info)
{
    struct window window = {.flavour = flavour, .bases = allocate(ranks * sizeof(MPI_Aint))};
    MPI_Aint base = 0;
    if (flavour == ALLOCATED) {
        MPI_Win_allocate(size, 1, info, WORLD, (void *)&window.local, &window.handle);
    } else if (flavour == CREATED) {
        window.local = allocate(size);
        MPI_Win_create(window.local, size, 1, info, WORLD, &window.handle);
    } else {
        window.local = allocate(size);
        MPI_Win_create_dynamic(info, WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.local, size);
        MPI_Get_address(window.local, &base);
    }
    memset(window.local, 0, size);
    MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, WORLD);
    return window;
}

void close_window(struct window *window)
{
    MPI_Barrier(WORLD);
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->local);
    MPI_Win_free(&window->handle);
    if (window->flavour != ALLOCATED)
        free(window->local);
    free(window->bases);
}

void begin_epoch(const struct window *window, enum epoch epoch)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->handle);
    } else if (epoch == PSCW) {
        MPI_Group all;
        MPI_Comm_group(WORLD, &all);
        MPI_Win_post(all, 0, window->handle);
        MPI_Win_start(all, 0, window->handle);
        MPI_Group_free(&all);
    } else {
        MPI_Barrier(WORLD);
        MPI_Win_lock_all(0, window->handle);
    }
}

void end_epoch(const struct window *window, enum epoch epoch)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    } else if (epoch == PSCW) {
        MPI_Win_complete(window->handle);
        MPI_Win_wait(window->handle);
    } else {
        MPI_Win_unlock_all(window->handle);
        MPI_Barrier(WORLD);
    }
}
