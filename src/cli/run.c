/* weft run: selects weft for every rank, then becomes the user's mpirun. */
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/selection.h"
#include "cli/srun.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: weft run [OPTION...] [LAUNCHER-OPTION...] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts an Open MPI, MPICH or Intel MPI job on weft, for example: weft run -n 4 ./app\n"
    "Every rank gets the FI_WEFT_* settings of this environment.\n"
    "\n"
    "  --abort-on-deadlock\n"
    "                  explain a proven deadlock, and end the job with status 70\n"
    "  --dry-run       print the settings and the command as shell lines, and start nothing\n"
    "  --encrypt       encrypt and authenticate weft's traffic between hosts; see also 'weft key'\n"
    "  --mpirun PATH   the launcher, which may be srun (default: mpirun or mpiexec from PATH)\n"
    "  --stats DIR     have each rank write its counters there, for 'weft report DIR'\n"
    "  --via WAY       pml, the direct Open MPI component, or provider, through libfabric\n"
    "                  (default: pml where it fits)\n"
    "\n"
    "These options come first. All that follows them goes to the launcher unchanged.\n";

struct options {
    bool help, dry_run, encrypt, aborts_on_deadlock;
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
        } else if (equal(*words, "--abort-on-deadlock")) {
            options.aborts_on_deadlock = true;
        } else if (equal(*words, "--encrypt")) {
            options.encrypt = true;
        } else if (!take_option(&words, "--mpirun", &options.mpirun) &&
                   !take_option(&words, "--stats", &options.stats) &&
                   !take_option(&words, "--via", &options.via)) {
            break;
        }
    }
    options.rest = *words && equal(*words, "--") ? words + 1 : words;
    return options;
}

static void print_script(const struct words *names, const struct words *command)
{
    print_exports(names);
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
    if (options.stats) /* a rank may start in another directory */
        set_variable("FI_WEFT_STATS", absolute_path(options.stats).text);
    if (options.encrypt)
        set_variable("FI_WEFT_ENCRYPT", "on");
    if (options.aborts_on_deadlock)
        set_variable("FI_WEFT_ABORT_ON_DEADLOCK", "on");

    enum via wanted = via_named(options.via);
    struct launcher launcher = launcher_find(options.mpirun, options.rest);
    struct selection selection = selection_choose(&launcher, wanted, FOR_ONE_JOB);
    if (options.aborts_on_deadlock && selection.via != VIA_PML)
        fputs("weft: through the provider no deadlock of MPI can be proven, so none ends the job; "
              "FI_WEFT_STALL_TIMEOUT still explains one\n",
              stderr);
    struct words names = {0};
    __auto_type build = launcher.is_srun ? srun_command_line : command_line_build;
    /* A first pass, since the launcher's options may change the selection. */
    struct words command = build(launcher.command, &selection, &names, options.rest);
    words_free(&command);
    selection_apply(&selection, &names);
    command = build(launcher.command, &selection, &names, options.rest);
    if (launcher.is_srun)
        srun_choose_interface(launcher.mpi, &names);
    if (!options.dry_run) {
        execvp(launcher.command, command.at);
        die(EXIT_FAILURE, "cannot run %s: %s", launcher.command, strerror(errno));
    }
    print_script(&names, &command);
    words_free(&command);
    words_free(&names);
    return EXIT_SUCCESS;
}
