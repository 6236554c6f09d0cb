#include "cli/job.h"

#include "base/clock.h"
#include "cli/support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_MIN (20 * SEC)

void job_check(const char *failure)
{
    if (failure)
        die(EXIT_FAILURE, "%s", failure);
}

static void give_up(int signal)
{
    static const char message[] =
        "weft: no word from the other ranks within FI_WEFT_PEER_TIMEOUT: one has stopped or runs "
        "another program, or the launcher's own network is down\n";
    (void)signal;
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(EXIT_FAILURE);
}

uint64_t job_patience(void)
{
    return max_u64(checked_settings()->peer_timeout_ns, PATIENCE_MIN);
}

void job_watch(void)
{
    signal(SIGALRM, give_up);
    alarm(min_u64(job_patience() / SEC, INT_MAX));
}

struct launch job_join(void)
{
    struct launch launch;
    job_watch();
    job_check(launch_join(&launch));
    return launch;
}

void job_leave(void)
{
    fflush(stdout);
    job_watch();
    job_check(launch_fence());
    launch_leave();
    alarm(0);
}
