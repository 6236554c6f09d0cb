/* launch/launch.h for OpenSHMEM, where a failure ends the job. */
#pragma once

#include "launch/launch.h"

struct launch launcher_join(const char *routine);
void launcher_exchange(const char *routine, const void *mine, void *all, size_t size);
void launcher_fence(const char *routine);
void launcher_abort(int status);
void launcher_leave(void);
