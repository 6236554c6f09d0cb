/* The engine's part in a job. */
#pragma once

#include "engine/engine.h"

/* Opens a worker that serves the symmetric segments. Failures end the job. */
struct address remote_start(const char *routine, const struct settings *settings);

void remote_meet(const char *routine, int pe, const struct address *address);

/* Connects to the next PE, so that no PE's death goes unnoticed. */
void remote_watch_neighbour(const char *routine);

/* Tells every PE that the job is ending, and stops the worker. */
void remote_announce_exit(int status);

void remote_finish(void);
