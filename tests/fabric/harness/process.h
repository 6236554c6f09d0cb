/* The clock, and what the kernel says about this process. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

int64_t now_ms(void);
int64_t cpu_ms(void);
int64_t background_cpu_ms(void); /* of every thread but the caller */
void sleep_ms(int64_t duration);

int64_t resident_bytes(void);
int64_t shared_resident_bytes(void);
int thread_count(void);
int descriptor_count(void);
int mapping_count(void);

/* The kernel counts a thread for a moment after it has been joined. */
void await_thread_count(int most);

bool is_stopped(pid_t process);

/* Returns once all of its threads but the caller stay asleep. One that spins or yields never counts
 * as asleep, however seldom it gets a core. */
void await_sleep(pid_t process);

/* The processor time of the cheapest of a few calls, or of the first that is within `enough`. A
 * stall of the machine may be charged to one call, but spinning is charged to all. */
int64_t least_cpu_ms(void (*call)(void *argument), void *argument, int64_t enough);

/* Of every thread but the caller. */
int64_t background_context_switches(void);
