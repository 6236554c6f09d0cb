/* The clock, and what the kernel says about this process. */
#pragma once

#include "base/compiler.h"

int64_t now_ms(void);
int64_t cpu_ms(void);
void sleep_ms(int64_t duration);

int64_t resident_bytes(void);
int thread_count(void);
int descriptor_count(void);

/* Of every thread but the caller. */
int64_t background_context_switches(void);
