/* What launch.c needs of a launcher's client library: pmix.c, or absent.c in a build without it.
 * These also define launch_publish(), launch_fetch(), launch_abort() and launch_leave(). */
#pragma once

#include "launch/launch.h"

const char *client_connect(struct launch *launch);
const char *client_fence(void);

const char *launch_failure(const char *format, ...) PRINTF_LIKE(1);
