#include "harness/process.h"
#include "harness/job.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int64_t clock_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int64_t now_ms(void)
{
    return clock_ms(CLOCK_MONOTONIC);
}

int64_t cpu_ms(void)
{
    return clock_ms(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t background_cpu_ms(void)
{
    return cpu_ms() - clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

int64_t least_cpu_ms(void (*call)(void *argument), void *argument, int64_t enough)
{
    enum { TRIES = 4 };
    int64_t least = INT64_MAX;
    for (int i = 0; i < TRIES && least > enough; i++) {
        int64_t start = cpu_ms();
        call(argument);
        int64_t used = cpu_ms() - start;
        least = used < least ? used : least;
    }
    return least;
}

void sleep_ms(int64_t duration)
{
    struct timespec left = {duration / 1000, duration % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static int64_t status_field(const char *path, const char *name)
{
    FILE *status = fopen(path, "r");
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, name, strlen(name)) == 0) {
            fclose(status);
            return strtoll(line + strlen(name), NULL, 10);
        }
    }
    fail_rank("no %s in %s", name, path);
}

int64_t resident_bytes(void)
{
    return status_field("/proc/self/status", "VmRSS:") * KIB;
}

int64_t shared_resident_bytes(void)
{
    return status_field("/proc/self/smaps_rollup", "Pss_Shmem:") * KIB;
}

int thread_count(void)
{
    return (int)status_field("/proc/self/status", "Threads:");
}

void await_thread_count(int most)
{
    while (HERE(thread_count()) > most)
        sleep_ms(1);
}

int descriptor_count(void)
{
    glob_t found;
    check_ok(glob("/proc/self/fd/*", 0, NULL, &found));
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

int mapping_count(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        fail_rank("cannot list the mappings");
    int count = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        count += letter == '\n';
    fclose(maps);
    return count;
}

static char state_in(const char *path)
{
    char state = 0;
    FILE *status = fopen(path, "r");
    if (!status || fscanf(status, "%*s %*s %c", &state) != 1)
        fail_rank("cannot read %s", path);
    fclose(status);
    return state;
}

bool is_stopped(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    return state_in(path) == 'T';
}

static bool is_asleep(pid_t process)
{
    char pattern[64], own[64];
    glob_t found;
    bool asleep = true;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", process);
    snprintf(own, sizeof own, "/proc/%d/task/%d/stat", getpid(), gettid());
    check_ok(glob(pattern, 0, NULL, &found));
    for (size_t i = 0; asleep && i < found.gl_pathc; i++)
        asleep = strcmp(found.gl_pathv[i], own) == 0 || state_in(found.gl_pathv[i]) == 'S';
    globfree(&found);
    return asleep;
}

void await_sleep(pid_t process)
{
    enum { GLANCES = 10 };
    for (int in_a_row = 0; in_a_row < GLANCES; sleep_ms(1))
        in_a_row = HERE(is_asleep(process)) ? in_a_row + 1 : 0;
}

int64_t background_context_switches(void)
{
    glob_t found;
    int64_t total = 0;
    check_ok(glob("/proc/self/task/*/status", 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (status_field(path, "Pid:") != gettid())
            total += status_field(path, "voluntary_ctxt_switches:") +
                     status_field(path, "nonvoluntary_ctxt_switches:");
    }
    globfree(&found);
    return total;
}
