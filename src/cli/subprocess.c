#include "cli/subprocess.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANSWER_TIME (30 * SEC)
#define TIME_TO_END (3 * SEC) /* for a launcher to end its ranks */

enum { TICK_MS = 2, KILLED_BY = 128 };

/* Returns the pipe that carries all that the program prints. */
static int start(const char *const *words, char *const *environment, pid_t *pid)
{
    const char *path = words[0];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        die(EXIT_FAILURE, "cannot run %s: %s", path, strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error = posix_spawn(pid, path, &actions, NULL, (char **)words, environment);
    if (error != 0)
        die(EXIT_FAILURE, "cannot run %s: %s", path, strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

/* Reads on past what fits, so that the program never blocks. False if nothing came in that time. */
static bool take_output(struct pollfd *output, int timeout_ms, struct answer *answer)
{
    char piece[PIPE_BUF];
    if (poll(output, 1, timeout_ms) <= 0)
        return false;
    ssize_t count = read(output->fd, piece, sizeof piece);
    if (count <= 0) {
        output->fd = -1;
        return false;
    }
    size_t length = strlen(answer->text);
    memcpy(answer->text + length, piece, min_u64(count, sizeof answer->text - 1 - length));
    return true;
}

/* The pipe's end is no sign of the program's: a daemon that it started may hold it open. */
static bool await_exit(pid_t pid, int fd, uint64_t timeout_ns, struct answer *answer)
{
    struct pollfd output = {.fd = fd, .events = POLLIN};
    uint64_t deadline = clock_now() + timeout_ns;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (clock_now() >= deadline)
            return false;
        take_output(&output, TICK_MS, answer);
    }
    while (clock_now() < deadline && take_output(&output, 0, answer))
        continue;
    answer->status = WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
    return true;
}

struct answer subprocess_run(const char *const *words, char *const *environment,
                             uint64_t timeout_ns)
{
    struct answer answer = {0};
    pid_t pid;
    int fd = start(words, environment, &pid);
    if (!await_exit(pid, fd, timeout_ns, &answer)) {
        kill(pid, SIGTERM);
        if (!await_exit(pid, fd, TIME_TO_END, &answer)) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
        }
        answer.status = TIMED_OUT;
    }
    close(fd);
    return answer;
}

struct answer subprocess_ask(const char *const *words)
{
    return subprocess_run(words, environ, ANSWER_TIME);
}

const char *answer_after(struct answer *answer, const char *label)
{
    char *value = strstr(answer->text, label);
    if (!value)
        return "";
    value += strlen(label);
    value += strspn(value, " \t");
    value[strcspn(value, "\n")] = '\0';
    return value;
}
