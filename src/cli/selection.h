/* The environment variables that make an MPI use weft and nothing else. */
#pragma once

#include "base/parse.h"
#include "cli/via.h"

/* One job is left no other transport. Variables that stay in a shell are also read by the next MPI
 * that is loaded, which may be unable to use weft, so those only put weft first. */
enum scope { FOR_ONE_JOB, FOR_ANY_MPI };

/* Open MPI's one-sided layers. */
enum osc { OSC_ANY, OSC_WEFT, OSC_PT2PT, OSC_RDMA };

struct selection {
    enum scope scope;
    bool has_prrte; /* the launcher of Open MPI 5 */
    bool has_lazy_btls;
    enum mpi mpi;
    enum via via;
    enum osc osc;
    const char *reason;      /* why not the direct component */
    struct path search_path; /* of Open MPI's components, with the direct one */
};

/* The value of --via, which may be NULL. Exits if it is wrong. */
enum via via_named(const char *text);

/* The direct component where it fits and the environment permits it, and otherwise the provider.
 * Exits if `wanted` does not fit. */
struct selection selection_choose(const struct launcher *launcher, enum via wanted,
                                  enum scope scope);

/* Sets the variables in this process, and lists their names and those of the user's FI_WEFT_*
 * and OpenSHMEM settings. Exits if the environment already asks for another transport. */
void selection_apply(const struct selection *selection, struct words *names);

/* Exits if a launcher option that sets the variable `prefix` + `name` would undo the selection.
 * One that asks for another one-sided layer over weft changes it. */
void selection_check_option(struct selection *selection, const char *prefix, struct span name,
                            const char *value);
