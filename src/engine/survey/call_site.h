/* Where in the program this thread is. */
#pragma once

#include "proto/status.h"

struct call_site {
    char call[sizeof((struct status){0}.call)];     /* of MPI or OpenSHMEM, or empty */
    char caller[sizeof((struct status){0}.caller)]; /* the program's function */
};

/* It takes the loader's lock, so the caller should hold no other. */
struct call_site call_site_find(void);
