/* weft run: selects weft for every rank, then becomes the user's mpirun. */
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/selection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: weft run [OPTION...] [LAUNCHER-OPTION...] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts an Open MPI or MPICH job on weft, for example: weft run -n 4 ./app\n"
    "Every rank gets the FI_WEFT_* settings of this environment.\n"
    "\n"
    "  --dry-run       print the settings and the command as shell lines, and start nothing\n"
    "  --mpirun PATH   the launcher to use (default: mpirun or mpiexec from PATH)\n"
    "  --stats DIR     have each rank write its counters there, for 'weft report DIR'\n"
    "  --via WAY       pml, the direct Open MPI component, or provider, through libfabric\n"
    "                  (default: pml where it fits)\n"
    "\n"
    "These options come first. All that follows them goes to the launcher unchanged.\n";

struct options {
    bool help, dry_run;
    const char *mpirun, *stats, *via;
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
        } else if (!take_option(&words, "--mpirun", &options.mpirun) &&
                   !take_option(&words, "--stats", &options.stats) &&
                   !take_option(&words, "--via", &options.via)) {
            break;
        }
    }
    options.rest = *words && equal(*words, "--") ? words + 1 : words;
    return options;
}

static enum via parse_via(const char *text)
{
    if (!text)
        return VIA_ANY;
    if (span_is(span_of(text), "pml"))
        return VIA_PML;
    if (span_is(span_of(text), "provider"))
        return VIA_PROVIDER;
    die(EXIT_USAGE, "--via takes pml or provider, not '%s'", text);
}

/* Absolute, because a rank may start in another directory. */
static void set_stats_directory(const char *directory)
{
    char here[PATH_MAX] = "";
    if (directory[0] != '/' && !getcwd(here, sizeof here))
        die(EXIT_FAILURE, "--stats: cannot find the current directory: %s", strerror(errno));
    struct path path = path_format("%s%s%s", here, strlen(here) > 1 ? "/" : "", directory);
    set_variable("FI_WEFT_STATS", path.text);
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
    if (options.stats)
        set_stats_directory(options.stats);

    enum via wanted = parse_via(options.via);
    struct launcher launcher = launcher_find(options.mpirun);
    struct selection selection = selection_choose(&launcher, wanted);
    struct words names = {0};
    selection_apply(&selection, &names);
    struct words command = command_line_build(launcher.command, &selection, &names, options.rest);
    if (!options.dry_run) {
        execvp(launcher.command, command.at);
        die(EXIT_FAILURE, "cannot run %s: %s", launcher.command, strerror(errno));
    }
    print_script(&names, &command);
    words_free(&command);
    words_free(&names);
    return EXIT_SUCCESS;
}
