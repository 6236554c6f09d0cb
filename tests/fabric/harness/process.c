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

bool is_stopped(pid_t process)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE *status = fopen(path, "r");
    if (!status || fscanf(status, "%*s %*s %c", &state) != 1)
        fail_rank("cannot read %s", path);
    fclose(status);
    return state == 'T';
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
