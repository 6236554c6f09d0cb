/* The clock, and what the kernel says about this process. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

int64_t now_ms(void);
int64_t cpu_ms(void);
void sleep_ms(int64_t duration);

int64_t resident_bytes(void);
int thread_count(void);
int descriptor_count(void);
int mapping_count(void);

/* The kernel counts a thread for a moment after it has been joined. */
void await_thread_count(int most);

bool is_stopped(pid_t process);

/* Of every thread but the caller. */
int64_t background_context_switches(void);
