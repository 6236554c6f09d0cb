/* The command as a rank of a launcher's job. Failures end the process, and so the job. */
#pragma once

#include "base/compiler.h"
#include "launch/launch.h"

/* Takes the result of a call of launch/launch.h. */
void job_check(const char *failure);

/* FI_WEFT_PEER_TIMEOUT, or 20 s if that is more. */
uint64_t job_patience(void);

/* Ends the process unless it is called again within job_patience().
 * PMIx has no time-out that holds when a rank has stopped or a daemon is cut off. */
void job_watch(void);

struct launch job_join(void);

/* Waits until every rank has got here, so that no exit status cuts another's output short. */
void job_leave(void);
