#include "cli/launcher.h"

#include "cli/subprocess.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
static void check_device(struct launcher *launcher, const char *build_details)
{
    /* Asking mpichversion takes as long as starting a rank. */
    const char *option = strstr(build_details, "'--with-device=ch4:");
    if (option && memmem(option, strcspn(option + 1, "'") + 1, "ofi", strlen("ofi")))
        return;
    struct path tool;
    if (!find_tool(launcher, "mpichversion", &tool)) {
        snprintf(launcher->obstacle, sizeof launcher->obstacle,
                 "no mpichversion beside it says whether this MPICH supports libfabric");
        return;
    }
    struct answer answer = subprocess_ask((const char *[]){tool.text, "--device", NULL});
    const char *device = answer_after(&answer, strstr(answer.text, "Device:") ? "Device:" : "");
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
                 {"Intel(R) MPI", "Version", INTEL_MPI},
                 {"HYDRA", "Version:", MPICH},
                 {"", "", OTHER_MPI}};
    struct answer answer = subprocess_ask((const char *[]){launcher->path.text, "--version", NULL});
    size_t kind = 0;
    while (!strstr(answer.text, kinds[kind].sign))
        kind++;
    launcher->mpi = kinds[kind].mpi;
    if (launcher->mpi == MPICH)
        check_device(launcher, answer.text);
    snprintf(launcher->version, sizeof launcher->version, "%.63s",
             answer_after(&answer, kinds[kind].version_label));
    if (launcher->mpi == INTEL_MPI) /* its build follows */
        launcher->version[strcspn(launcher->version, " ")] = '\0';
    if (launcher->mpi == OTHER_MPI)
        snprintf(launcher->obstacle, sizeof launcher->obstacle,
                 "it belongs to none of Open MPI, MPICH and Intel MPI (its version is '%s')",
                 launcher->version);
}

bool launcher_locate(const char *command, struct launcher *launcher)
{
    *launcher = (struct launcher){.command = command};
    return locate(command, launcher->path.text);
}

bool launcher_locate_default(struct launcher *launcher)
{
    return launcher_locate("mpirun", launcher) || launcher_locate("mpiexec", launcher);
}

/* Finds the launcher that was installed with the MPI library that a program loads. */
static bool locate_for_program(const char *word, struct launcher *launcher)
{
    static const char *const places[] = {"../bin/mpiexec", "../../bin/mpiexec"};
    char ldd[PATH_MAX], program[PATH_MAX];
    if (!locate(word, program) || !locate("ldd", ldd))
        return false;
    struct answer answer = subprocess_ask((const char *[]){ldd, "--", program, NULL});
    char *library = strstr(answer_after(&answer, "libmpi.so"), "=> /");
    if (!library)
        return false;
    const char *directory = dirname(library + strlen("=> "));
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (launcher_locate(path_format("%s/%s", directory, places[i]).text, launcher))
            return true;
    return false;
}

struct launcher launcher_inspect(const char *command, char **words)
{
    struct launcher launcher;
    bool is_found = command && launcher_locate(command, &launcher);
    if (command && !is_found)
        die(EXIT_FAILURE, "--mpirun: there is no program '%s'", command);
    /* Known by its name, because even srun --version needs a cluster. */
    bool is_srun = command && equal(strrchr(launcher.path.text, '/'), "/srun");
    if (is_srun)
        for (is_found = false; *words && !is_found; words++)
            is_found = locate_for_program(*words, &launcher);
    if (!is_found && !launcher_locate_default(&launcher))
        die(EXIT_FAILURE, "there is no mpirun or mpiexec in PATH: %s",
            is_srun ? "load the program's MPI, so that weft can tell which it is"
                    : "install Open MPI or MPICH, or name the launcher with --mpirun");
    launcher.command = command ? command : launcher.command;
    launcher.is_srun = is_srun;
    launcher_identify(&launcher);
    return launcher;
}

struct launcher launcher_find(const char *command, char **words)
{
    struct launcher launcher = launcher_inspect(command, words);
    if (launcher.obstacle[0] != '\0')
        die(EXIT_FAILURE, "%s: %s; name another launcher with --mpirun", launcher.path.text,
            launcher.obstacle);
    return launcher;
}

const char *mpi_name(enum mpi mpi)
{
    static const char *const names[] = {[OTHER_MPI] = "unknown",
                                        [OPEN_MPI] = "Open MPI",
                                        [MPICH] = "MPICH",
                                        [INTEL_MPI] = "Intel MPI"};
    return names[mpi];
}

struct path launcher_library(const struct launcher *launcher)
{
    static const char *const directories[] = {"lib", "lib64", "lib/release"};
    const char *name = launcher->mpi == OPEN_MPI ? "libmpi.so.40" : "libmpi.so.12";
    char prefix[PATH_MAX];
    bool has_prefix = realpath(launcher->path.text, prefix) != NULL;
    const char *root = has_prefix ? dirname(dirname(prefix)) : NULL;
    for (size_t i = 0; root && i < COUNT_OF(directories); i++) {
        struct path library = path_format("%s/%s/%s", root, directories[i], name);
        if (access(library.text, R_OK) == 0)
            return library;
    }
    return path_format("%s", launcher->mpi == MPICH ? "libmpich.so.12" : name); /* as in Debian */
}
