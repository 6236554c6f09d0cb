/* A rank's side of a job: its surroundings, its pipes and its checks. */
#include "harness/launch.h"
#include "harness/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int rank, ranks, host;

static struct job *job;

/* ---- Checks ---- */

void fail_rank(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

void check_at(const char *file, int line, const char *text, bool holds)
{
    if (!holds)
        fail_rank("%s:%d: not true: %s", file, line, text);
}

void check_range_at(const char *file, int line, const char *text, int64_t value, int64_t low,
                    int64_t high)
{
    if (value < low || value > high)
        fail_rank("%s:%d: %s is %" PRId64 ", past the limit of %" PRId64, file, line, text, value,
                  value < low ? low : high);
}

void check_equal_at(const char *file, int line, const char *text, int64_t value, int64_t expected)
{
    if (value != expected)
        fail_rank("%s:%d: %s is %" PRId64 ", not %" PRId64, file, line, text, value, expected);
}

void step(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->trails[rank].step, sizeof job->trails[rank].step, format, arguments);
    va_end(arguments);
}

void mark_place(const char *file, int line)
{
    atomic_store_explicit(&job->trails[rank].file, file, memory_order_relaxed);
    atomic_store_explicit(&job->trails[rank].line, line, memory_order_relaxed);
}

char *log_read(int log)
{
    size_t size = (size_t)lseek(log, 0, SEEK_END);
    char *text = calloc(size + 1, 1);
    if (!text || pread(log, text, size, 0) < 0)
        fail_rank("cannot read a rank's standard error");
    return text;
}

int times_logged(const char *text)
{
    char *log = log_read(STDERR_FILENO), *rest = log;
    int lines = 0;
    while (rest)
        lines += strstr(strsep(&rest, "\n"), text) != NULL;
    free(log);
    return lines;
}

bool logged(const char *text)
{
    return times_logged(text) > 0;
}

void clear_log(void)
{
    check_ok(ftruncate(STDERR_FILENO, 0));
}

/* ---- Out of band ---- */

void tell(int to, const void *bytes, size_t size)
{
    check_equal(TEMP_FAILURE_RETRY(write(job->pipes[rank][to][1], bytes, size)), size);
}

void hear(int from, void *bytes, size_t size)
{
    if (TEMP_FAILURE_RETRY(read(job->pipes[from][rank][0], bytes, size)) != (ssize_t)size)
        fail_rank("rank %d has gone", from);
}

bool has_told(int from)
{
    return poll(&(struct pollfd){job->pipes[from][rank][0], POLLIN, 0}, 1, 0) > 0;
}

void barrier_calling(void (*idle)(void *argument), void *argument)
{
    char byte = 0;
    for (int to = 0; to < ranks; to++)
        tell(to, &byte, 1);
    for (int from = 0; from < ranks; from++) {
        while (idle && !has_told(from))
            idle(argument);
        hear(from, &byte, 1);
    }
}

void announce(void)
{
    job->trails[rank].announced = true;
}

bool has_announced(int other)
{
    return job->trails[other].announced;
}

pid_t stop_rank(int other)
{
    pid_t pid = getpid();
    char go = 0;
    if (rank == other) {
        hear(0, &go, sizeof go); /* until then, rank 0's transfers may need this one's helper */
        tell(0, &pid, sizeof pid);
        raise(SIGSTOP);
    } else if (rank == 0) {
        tell(other, &go, sizeof go);
        hear(other, &pid, sizeof pid);
        while (!is_stopped(pid))
            sleep_ms(1);
    }
    return pid;
}

void await_exit(int other)
{
    char byte;
    check_equal(TEMP_FAILURE_RETRY(read(job->pipes[other][rank][0], &byte, 1)), 0);
}

void expect_kill(void)
{
    job->trails[rank].crashed_on_purpose = true;
}

void crash(void)
{
    expect_kill();
    for (;;)
        raise(SIGKILL);
}

/* ---- Starting ---- */

static void keep_own_pipes(void)
{
    for (int from = 0; from < ranks; from++) {
        for (int to = 0; to < ranks; to++) {
            if (to != rank)
                close(job->pipes[from][to][0]);
            if (from != rank)
                close(job->pipes[from][to][1]);
        }
    }
}

/* cmocka catches crashes, and whoever started the runner may have ignored SIGPIPE. */
static void reset_signals(void)
{
    static const int caught[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS, SIGABRT, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        signal(caught[i], SIG_DFL);
}

static void enter_host(void)
{
    char path[64];
    snprintf(path, sizeof path, "/run/netns/host%d", host);
    int network = open(path, O_RDONLY);
    check_ok(setns(network, CLONE_NEWNET));
    close(network);
    check_ok(unshare(CLONE_NEWUTS));
    check_ok(sethostname(basename(path), strlen(basename(path))));
}

static void forget_inherited_settings(void)
{
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, "FI_WEFT_", strlen("FI_WEFT_")) != 0) {
            entry++;
            continue;
        }
        char *name = strndup(*entry, strcspn(*entry, "="));
        check_ok(unsetenv(name));
        free(name);
    }
    if (getenv("WEFT_TEST_ENCRYPT"))
        check_ok(setenv("FI_WEFT_ENCRYPT", "on", 1));
}

static void apply_settings(const char *const settings[SETTINGS_MAX])
{
    for (size_t i = 0; i < SETTINGS_MAX && settings[i]; i++)
        check_ok(putenv((char *)settings[i]));
}

void rank_run(struct job *own_job, int index)
{
    job = own_job;
    rank = index;
    check_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
    check_equal(dup2(job->logs[rank], STDERR_FILENO), STDERR_FILENO);
    keep_own_pipes();
    reset_signals();

    const struct test *test = job->test;
    if (job->transport->hosts) {
        host = test->hosts[rank] ? test->hosts[rank] : 1 + rank % job->transport->hosts;
        enter_host();
    }
    forget_inherited_settings();
    apply_settings(job->transport->settings);
    apply_settings(test->settings);

    test->body();
    exit(EXIT_SUCCESS);
}
