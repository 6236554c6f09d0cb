#include "cli/launcher.h"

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
static int start(const char *const *words, pid_t *pid)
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
    int error = posix_spawn(pid, path, &actions, NULL, (char **)words, environ);
    if (error != 0)
        die(EXIT_FAILURE, "cannot run %s: %s", path, strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

/* Runs a program for the start of its output. */
static void ask(const char *const *words, char answer[ANSWER_MAX])
{
    pid_t pid;
    struct pollfd output = {.fd = start(words, &pid), .events = POLLIN};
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

/* What follows `label` on its line, or "". It cuts the answer there. */
static const char *value_after(char *answer, const char *label)
{
    char *value = strstr(answer, label);
    if (!value)
        return "";
    value += strlen(label);
    value += strspn(value, " \t");
    value[strcspn(value, "\n")] = '\0';
    return value;
}

/* Finds another program of the launcher's MPI. */
static bool find_tool(const struct launcher *launcher, const char *name, struct path *tool)
{
    char directory[PATH_MAX];
    if (!realpath(launcher->path.text, directory))
        return false;
    *strrchr(directory, '/') = '\0';
    *tool = path_format("%s/%s", directory, name);
    return is_program(tool->text);
}

/* Open MPI stops when a component that was asked for is missing. An MPICH that was built for
 * another device ignores the request, and would run the job without weft. */
static void check_device(struct launcher *launcher)
{
    char answer[ANSWER_MAX];
    struct path tool;
    if (!find_tool(launcher, "mpichversion", &tool)) {
        snprintf(launcher->obstacle, sizeof launcher->obstacle,
                 "no mpichversion beside it says whether this MPICH supports libfabric");
        return;
    }
    ask((const char *[]){tool.text, "--device", NULL}, answer);
    const char *device = value_after(answer, strstr(answer, "Device:") ? "Device:" : "");
    if (!starts_with(device, "ch4") || !strstr(device, "ofi"))
        snprintf(launcher->obstacle, sizeof launcher->obstacle,
                 "this MPICH cannot use libfabric: its device is %.64s, and weft needs ch4:ofi",
                 device);
}

void launcher_identify(struct launcher *launcher)
{
    static const struct {
        const char *sign, *version_label;
        enum mpi mpi;
    } kinds[] = {{"(Open MPI)", "(Open MPI)", OPEN_MPI},
                 {"(OpenRTE)", "(OpenRTE)", OPEN_MPI},
                 {"HYDRA", "Version:", MPICH},
                 {"", "", OTHER_MPI}};
    char answer[ANSWER_MAX];
    ask((const char *[]){launcher->path.text, "--version", NULL}, answer);
    size_t kind = 0;
    while (!strstr(answer, kinds[kind].sign))
        kind++;
    launcher->mpi = kinds[kind].mpi;
    snprintf(launcher->version, sizeof launcher->version, "%.63s",
             value_after(answer, kinds[kind].version_label));
    if (launcher->mpi == MPICH)
        check_device(launcher);
    if (launcher->mpi == OTHER_MPI)
        snprintf(launcher->obstacle, sizeof launcher->obstacle,
                 "it belongs to neither Open MPI nor MPICH (its version is '%s')",
                 launcher->version);
}

bool launcher_locate(const char *command, struct launcher *launcher)
{
    *launcher = (struct launcher){.command = command};
    return locate(command, launcher->path.text);
}

struct launcher launcher_find(const char *command)
{
    struct launcher launcher;
    if (command && !launcher_locate(command, &launcher))
        die(EXIT_FAILURE, "--mpirun: there is no program '%s'", command);
    if (!command && !launcher_locate("mpirun", &launcher) && !launcher_locate("mpiexec", &launcher))
        die(EXIT_FAILURE, "there is no mpirun or mpiexec in PATH: install Open MPI or MPICH, "
                          "or name the launcher with --mpirun");
    launcher_identify(&launcher);
    if (launcher.obstacle[0] != '\0')
        die(EXIT_FAILURE, "%s: %s; name another launcher with --mpirun", launcher.path.text,
            launcher.obstacle);
    return launcher;
}

const char *mpi_name(enum mpi mpi)
{
    static const char *const names[] = {
        [OTHER_MPI] = "unknown", [OPEN_MPI] = "Open MPI", [MPICH] = "MPICH"};
    return names[mpi];
}

bool launcher_component_directory(const struct launcher *launcher, struct path *directory)
{
    char answer[ANSWER_MAX];
    struct path tool;
    if (!find_tool(launcher, "ompi_info", &tool))
        return false;
    ask((const char *[]){tool.text, "--path", "pkglibdir", "--parsable", NULL}, answer);
    *directory = path_format("%s", value_after(answer, "path:pkglibdir:"));
    return directory->text[0] != '\0';
}
