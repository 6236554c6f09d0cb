/* A stack for each simulated process, so that the engine can block while others run. */
#pragma once

#include <stddef.h>

struct fiber;

/* `body` first runs at fiber_resume(). Any earlier fiber with that index is abandoned. */
struct fiber *fiber_new(size_t index, void (*body)(void *), void *argument);

/* From the main stack. Returns once the fiber yields or its body returns. */
void fiber_resume(struct fiber *fiber);
void fiber_yield(void);
