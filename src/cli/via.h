/* The two ways from an MPI into weft, and which of them fits a launcher. */
#pragma once

#include "cli/launcher.h"
#include "cli/support.h"

enum via { VIA_ANY, VIA_PROVIDER, VIA_PML };

/* This install's, found from the command's own place. */
struct path installed_provider(void);

/* Why this launcher's MPI cannot load the direct component. If it can, the result is NULL, and
 * `search_path` is the list of directories that Open MPI must take its components from. */
const char *component_obstacle(const struct launcher *launcher, struct path *search_path);
