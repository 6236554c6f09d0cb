/* Finds the user's mpirun and tells which MPI it belongs to. */
#pragma once

enum mpi { OPEN_MPI = 1, MPICH = 2 };

struct launcher {
    const char *command; /* a name in PATH, or a path */
    enum mpi mpi;
};

/* `command` is the user's choice, or NULL. Exits unless it finds an MPI that can run on weft. */
struct launcher launcher_find(const char *command);
