/* Finds the user's mpirun and tells which MPI it belongs to. */
#pragma once

#include "cli/support.h"

enum mpi { OTHER_MPI = 0, OPEN_MPI = 1, MPICH = 2 };

struct launcher {
    const char *command; /* a name in PATH, or a path */
    struct path path;
    enum mpi mpi;
    char version[64];
    char obstacle[256]; /* why its jobs cannot run on weft; empty if they can */
};

/* `command` is the user's choice, or NULL. Exits unless it finds an MPI that can run on weft. */
struct launcher launcher_find(const char *command);

/* False if there is no such program. */
bool launcher_locate(const char *command, struct launcher *launcher);

/* Runs a located launcher to fill in the rest. */
void launcher_identify(struct launcher *launcher);

const char *mpi_name(enum mpi mpi);

/* Where an Open MPI keeps its own components. */
bool launcher_component_directory(const struct launcher *launcher, struct path *directory);
