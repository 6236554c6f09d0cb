/* What /proc says about a process of this host. */
#pragma once

#include "base/compiler.h"

#include <stdio.h>
#include <sys/types.h>

enum process_state {
    PROCESS_UNKNOWN,
    PROCESS_RUNNING,
    PROCESS_ASLEEP,
    PROCESS_STOPPED,
    PROCESS_GONE
};

struct process_facts {
    enum process_state state; /* of its main thread */
    pid_t parent;
    int threads;
    char name[16];
};

/* Zeros for what cannot be told. */
struct process_facts process_facts(pid_t process);

/* One of its files there, or null. */
FILE *process_open(pid_t process, const char *name);
