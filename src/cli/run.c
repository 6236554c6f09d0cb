/* weft run: selects weft for every rank, then becomes the user's mpirun. */
#include "base/settings.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/selection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: weft run [--dry-run] [--mpirun PATH] [LAUNCHER-OPTION...] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts an Open MPI or MPICH job on weft, for example: weft run -n 4 ./app\n"
    "Every rank gets the FI_WEFT_* settings of this environment.\n"
    "\n"
    "  --dry-run       print the settings and the command as shell lines, and start nothing\n"
    "  --mpirun PATH   the launcher to use (default: mpirun or mpiexec from PATH)\n"
    "\n"
    "These options come first. All that follows them goes to the launcher unchanged.\n";

struct options {
    bool help, dry_run;
    const char *mpirun;
    char **rest;
};

static struct options parse_options(char **words)
{
    struct options options = {0};
    for (; *words; words++) {
        if (is_help(*words)) {
            options.help = true;
        } else if (equal(*words, "--dry-run")) {
            options.dry_run = true;
        } else if (starts_with(*words, "--mpirun=")) {
            options.mpirun = strchr(*words, '=') + 1;
        } else if (equal(*words, "--mpirun")) {
            options.mpirun = *++words;
            if (!options.mpirun)
                die(EXIT_USAGE, "--mpirun needs the launcher's name or path");
        } else {
            break;
        }
    }
    options.rest = *words && equal(*words, "--") ? words + 1 : words;
    return options;
}

static void print_script(const struct words *names, const struct words *command)
{
    for (size_t i = 0; i < names->count; i++) {
        printf("export %s=", names->at[i]);
        print_quoted(getenv(names->at[i]));
        putchar('\n');
    }
    for (size_t i = 0; i < command->count; i++) {
        print_quoted(command->at[i]);
        putchar(i + 1 < command->count ? ' ' : '\n');
    }
}

int run_command(char **arguments)
{
    struct options options = parse_options(arguments);
    if (options.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!*options.rest)
        die(EXIT_USAGE, "there is no program to run; see 'weft run --help'");
    struct settings settings;
    if (settings_load(&settings) != 0)
        return EXIT_USAGE;

    struct launcher launcher = launcher_find(options.mpirun);
    struct words names = {0};
    selection_apply(launcher.mpi, &names);
    struct words command = command_line_build(launcher, &names, options.rest);
    if (!options.dry_run) {
        execvp(launcher.command, command.at);
        die(EXIT_FAILURE, "cannot run %s: %s", launcher.command, strerror(errno));
    }
    print_script(&names, &command);
    words_free(&command);
    words_free(&names);
    return EXIT_SUCCESS;
}
