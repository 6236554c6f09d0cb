/* The environment variables that make an MPI use weft and nothing else. */
#pragma once

#include "base/parse.h"
#include "cli/launcher.h"
#include "cli/support.h"

/* Sets them in this process, and lists their names and those of the user's FI_WEFT_* settings.
 * Exits if the environment already asks for another transport. */
void selection_apply(enum mpi mpi, struct words *names);

/* Exits if a launcher option that sets the variable `prefix` + `name` would undo the selection. */
void selection_check_option(enum mpi mpi, const char *prefix, struct span name, const char *value);
