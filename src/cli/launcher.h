/* Finds the user's mpirun and tells which MPI it belongs to. */
#pragma once

#include "cli/support.h"

enum mpi { OTHER_MPI = 0, OPEN_MPI = 1, MPICH = 2, INTEL_MPI = 4 };

struct launcher {
    const char *command; /* a name in PATH, or a path */
    bool is_srun;        /* which has no MPI: the rest describes the mpirun of the program's */
    struct path path;
    enum mpi mpi;
    char version[64];
    char obstacle[256]; /* why its jobs cannot run on weft; empty if they can */
};

/* `command` is the user's choice, or NULL. Under srun, the MPI is that of the first MPI program
 * among `words`, or else the one in PATH. Exits if there is no launcher. */
struct launcher launcher_inspect(const char *command, char **words);

/* The same, but exits unless the MPI can run on weft. */
struct launcher launcher_find(const char *command, char **words);

/* False if there is no such program. */
bool launcher_locate(const char *command, struct launcher *launcher);
bool launcher_locate_default(struct launcher *launcher);

/* Runs a located launcher to fill in the rest. */
void launcher_identify(struct launcher *launcher);

const char *mpi_name(enum mpi mpi);

/* The MPI's library: a path, or else a name for the loader to find. */
struct path launcher_library(const struct launcher *launcher);
