#include "cli/launcher.h"

#include "cli/support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_MAX = 4 * KIB, ANSWER_TIMEOUT_MS = 30000 };

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Finds `command` as a shell would. */
static bool locate(const char *command, char path[PATH_MAX])
{
    if (strchr(command, '/'))
        return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX && is_program(path);
    for (const char *at = getenv("PATH"); at;) {
        int length = (int)strcspn(at, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "./", command) <
                PATH_MAX &&
            is_program(path))
            return true;
        at = at[length] ? at + length + 1 : NULL;
    }
    return false;
}

/* Returns the pipe that carries all that the program prints. */
static int start(const char *path, const char *option, pid_t *pid)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        die(EXIT_FAILURE, "cannot run %s: %s", path, strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    char *words[] = {(char *)path, (char *)option, NULL};
    int error = posix_spawn(pid, path, &actions, NULL, words, environ);
    if (error != 0)
        die(EXIT_FAILURE, "cannot run %s: %s", path, strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

/* Runs a program for the start of its output. */
static void ask(const char *path, const char *option, char answer[ANSWER_MAX])
{
    pid_t pid;
    struct pollfd output = {.fd = start(path, option, &pid), .events = POLLIN};
    size_t length = 0;
    while (length < ANSWER_MAX - 1 && poll(&output, 1, ANSWER_TIMEOUT_MS) > 0) {
        ssize_t count = read(output.fd, answer + length, ANSWER_MAX - 1 - length);
        if (count <= 0)
            break;
        length += count;
    }
    answer[length] = '\0';
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    close(output.fd);
}

/* Open MPI stops when a component that was asked for is missing. An MPICH that was built for
 * another device ignores the request, and would run the job without weft. */
static void require_ofi_device(const char *launcher)
{
    char directory[PATH_MAX], tool[PATH_MAX + NAME_MAX], answer[ANSWER_MAX];
    if (!realpath(launcher, directory))
        die(EXIT_FAILURE, "%s: %s", launcher, strerror(errno));
    *strrchr(directory, '/') = '\0';
    snprintf(tool, sizeof tool, "%s/mpichversion", directory);
    if (!is_program(tool))
        die(EXIT_FAILURE, "cannot tell whether this MPICH supports libfabric: %s is missing", tool);

    ask(tool, "--device", answer);
    char *label = strstr(answer, "Device:");
    char *device = label ? label + strlen("Device:") : answer;
    device += strspn(device, " \t");
    device[strcspn(device, "\n")] = '\0';
    if (!starts_with(device, "ch4") || !strstr(device, "ofi"))
        die(EXIT_FAILURE,
            "the MPICH of %s cannot use libfabric: its device is %s, and weft needs ch4:ofi",
            launcher, device);
}

static enum mpi identify(const char *path)
{
    char answer[ANSWER_MAX];
    ask(path, "--version", answer);
    if (strstr(answer, "(Open MPI)") || strstr(answer, "(OpenRTE)"))
        return OPEN_MPI;
    if (strstr(answer, "HYDRA")) {
        require_ofi_device(path);
        return MPICH;
    }
    die(EXIT_FAILURE,
        "%s belongs to neither Open MPI nor MPICH (its version is '%.*s'); "
        "name another with --mpirun",
        path, (int)strcspn(answer, "\n"), answer);
}

struct launcher launcher_find(const char *command)
{
    char path[PATH_MAX];
    if (command) {
        if (!locate(command, path))
            die(EXIT_FAILURE, "--mpirun: there is no program '%s'", command);
    } else if (locate("mpirun", path)) {
        command = "mpirun";
    } else if (locate("mpiexec", path)) {
        command = "mpiexec";
    } else {
        die(EXIT_FAILURE, "there is no mpirun or mpiexec in PATH: install Open MPI or MPICH, "
                          "or name the launcher with --mpirun");
    }
    return (struct launcher){command, identify(path)};
}
