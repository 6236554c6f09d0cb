/* The runner's side of a job: starts the ranks, watches them, and reports. */
#include "harness/launch.h"
#include "harness/process.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* A test that needs the default FI_WEFT_PEER_TIMEOUT to notice a death must run out of time. */
enum { DEFAULT_RANKS = 2, DEFAULT_SECONDS = 50, SANITIZER_SLOWDOWN = 5 };

struct child {
    pid_t pid; /* 0 once it has been reaped */
    int status;
};

static void job_open(struct job *job)
{
    job->trails = mmap(NULL, RANKS_MAX * sizeof *job->trails, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(job->trails != MAP_FAILED);
    for (int from = 0; from < ranks; from++) {
        job->logs[from] = memfd_create("stderr", 0);
        assert_int_equal(fcntl(job->logs[from], F_SETFL, O_APPEND), 0);
        for (int to = 0; to < ranks; to++)
            assert_int_equal(pipe(job->pipes[from][to]), 0);
    }
}

static void start_ranks(struct job *job, struct child *children)
{
    fflush(NULL);
    for (int i = 0; i < ranks; i++) {
        children[i].pid = fork();
        assert_true(children[i].pid >= 0);
        if (children[i].pid == 0)
            rank_run(job, i);
    }
    for (int from = 0; from < ranks; from++) {
        for (int to = 0; to < ranks; to++) {
            close(job->pipes[from][to][0]);
            close(job->pipes[from][to][1]);
        }
    }
}

/* False as soon as a rank fails or time runs out. */
static bool watch_ranks(const struct job *job, struct child *children)
{
    int64_t seconds = job->test->seconds ? job->test->seconds : DEFAULT_SECONDS;
    int64_t deadline = now_ms() + 1000 * seconds * (SANITIZED ? SANITIZER_SLOWDOWN : 1);
    for (int running = ranks; running > 0; sleep_ms(1)) {
        for (int i = 0; i < ranks; i++) {
            struct child *child = &children[i];
            if (!child->pid || waitpid(child->pid, &child->status, WNOHANG) <= 0)
                continue;
            child->pid = 0;
            running--;
            if (child->status != 0 && !job->trails[i].crashed_on_purpose)
                return false;
        }
        if (now_ms() > deadline) {
            print_error("timed out\n");
            return false;
        }
    }
    return true;
}

static bool all_silent(const struct job *job)
{
    for (int i = 0; i < ranks; i++) {
        if (lseek(job->logs[i], 0, SEEK_END) != 0) {
            print_error("rank %d wrote to standard error\n", i);
            return false;
        }
    }
    return true;
}

/* All are stopped first, or the later ones would complain of the earlier ones' death. */
static void kill_survivors(const struct child *children)
{
    for (int i = 0; i < ranks; i++)
        if (children[i].pid && kill(children[i].pid, SIGSTOP) == 0)
            waitid(P_PID, children[i].pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT);
    for (int i = 0; i < ranks; i++)
        if (children[i].pid && kill(children[i].pid, SIGKILL) == 0)
            waitpid(children[i].pid, NULL, 0);
}

static void report(const struct job *job, const struct child *child, int index)
{
    if (child->pid) {
        print_error("rank %d was still running", index);
    } else if (WIFSIGNALED(child->status)) {
        print_error("rank %d died (%s)", index, strsignal(WTERMSIG(child->status)));
    } else {
        print_error("rank %d exited with %d", index, WEXITSTATUS(child->status));
    }
    const struct trail *trail = &job->trails[index];
    if (trail->file)
        print_error(", last at %s:%d", basename(trail->file), trail->line);
    print_error("%s%s\n", trail->step[0] ? ", in step: " : "", trail->step);
    char *log = log_read(job->logs[index]);
    fputs(log, stderr);
    free(log);
}

bool job_run(const struct test *test, const struct transport *transport)
{
    struct job job = {.test = test, .transport = transport};
    struct child children[RANKS_MAX] = {0};
    ranks = test->ranks ? test->ranks : DEFAULT_RANKS;
    assert_in_range(ranks, 1, RANKS_MAX);
    job_open(&job);
    start_ranks(&job, children);

    bool passed = watch_ranks(&job, children) && (test->may_log || all_silent(&job));
    kill_survivors(children);
    for (int i = 0; i < ranks; i++) {
        if (!passed)
            report(&job, &children[i], i);
        close(job.logs[i]);
    }
    munmap(job.trails, RANKS_MAX * sizeof *job.trails);
    return passed;
}
