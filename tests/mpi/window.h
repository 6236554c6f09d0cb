/* Windows of every flavour over all ranks, and epochs of every kind. */
#pragma once

#include "support.h"

enum flavour { CREATED, ALLOCATED, DYNAMIC, FLAVOURS };
enum epoch { FENCE, PSCW, LOCK, EPOCHS };

struct window {
    MPI_Win handle;
    enum flavour flavour;
    char *local;
    MPI_Aint *bases; /* the displacement of each rank's first byte */
};

/* It starts as zeros, and its unit is a byte. */
struct window open_window(enum flavour flavour, MPI_Aint size, MPI_Info info);
void close_window(struct window *window);

/* Every rank may reach every other between these two. */
void begin_epoch(const struct window *window, enum epoch epoch);
void end_epoch(const struct window *window, enum epoch epoch);
