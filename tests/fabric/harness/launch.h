/* What the runner and its ranks share. Tests do not need it. */
#pragma once

#include "harness/job.h"

struct transport {
    const char *name;
    enum transports bit;
    int hosts; /* of tests/cluster; 0 for a transport that needs no network */
    const char *settings[SETTINGS_MAX];
};

/* In shared memory, so that it survives its rank. */
struct trail {
    _Atomic(const char *) file;
    atomic_int line;
    char step[128];
    atomic_bool announced;
    bool crashed_on_purpose;
};

struct job {
    const struct test *test;
    const struct transport *transport;
    int pipes[RANKS_MAX][RANKS_MAX][2]; /* by writer, then reader */
    int logs[RANKS_MAX];
    struct trail *trails;
};

/* Runs the test and reports what went wrong. True if nothing did. */
bool job_run(const struct test *test, const struct transport *transport);

/* In a new child: becomes that rank of the job. */
_Noreturn void rank_run(struct job *job, int index);

/* The contents of a rank's log, to be freed. */
char *log_read(int log);
