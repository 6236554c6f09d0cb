/* The two ways from an MPI into weft, and which of them fits a launcher. */
#pragma once

#include "cli/launcher.h"
#include "cli/support.h"

/* Two names of one parameter of Open MPI's. The long one wins. */
#define COMPONENT_PATH "OMPI_MCA_mca_base_component_path"
#define LONG_COMPONENT_PATH "OMPI_MCA_opal_mca_base_component_path"

enum via { VIA_ANY, VIA_PROVIDER, VIA_PML };

/* This install's, found from the command's own place. */
struct path installed_provider(void);

/* Why this launcher's MPI cannot load the direct component. If it can, the result is NULL, and
 * `search_path` is the list of directories that Open MPI must take its components from. */
const char *component_obstacle(const struct launcher *launcher, struct path *search_path);
