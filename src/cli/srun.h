/* Slurm's srun as the launcher. It passes on its environment, unless it is told not to. */
#pragma once

#include "cli/selection.h"

/* Asks for the process manager's interface that the MPI speaks, unless the user has chosen one. */
void srun_choose_interface(enum mpi mpi, struct words *names);

/* As command_line_build(). */
struct words srun_command_line(const char *srun, struct selection *selection,
                               const struct words *names, char **arguments);
