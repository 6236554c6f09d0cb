/* The launcher (mpirun, srun) that started this process, as the environment describes it. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

enum { NO_RANK = -1 };

/* This process's number in its job, or NO_RANK if no launcher started it. */
int launcher_rank(void);

struct place_in_job {
    int rank, size;  /* NO_RANK and 0 where nothing says */
    const char *job; /* or null; it may repeat from run to run */
};

/* The same and more, also from a launcher that has started no MPI. */
struct place_in_job launcher_place(void);

/* The ancestor that started this host's ranks, past any wrapper scripts. Without a launcher it is
 * the parent. */
pid_t launcher_process(void);

/* PMIx leaves Nagle's algorithm on in its connection to the launcher. As a rank finalizes, it sends
 * requests that have no reply, and the next then waits 40 ms for a delayed acknowledgement. */
void launcher_disable_nagle(void);
