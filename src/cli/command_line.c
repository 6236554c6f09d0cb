#include "cli/command_line.h"

#include <stdlib.h>

/* Options of these launchers that take no value. Any other is assumed to take one, so a mistake
 * has some of the program's arguments checked, and never lets an option pass unchecked. */
static const char flags[] =
    " allow-run-as-root bynode byslot d disable-auto-cleanup disable-x display-allocation"
    " display-map enable-x envall envnone genvall genvnone l merge-stderr-to-stdout nolocal"
    " nooversubscribe oversubscribe prepend-rank print-all-exitcodes q quiet report-bindings"
    " print-rank-map tag-output timestamp-output use-hwthread-cpus v verbose ";

static void check_assignment(struct selection *selection, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (equals)
        selection_check_option(selection, "", (struct span){assignment, equals - assignment},
                               equals + 1);
}

/* Checks the option at words[0], and returns how many words it takes up. */
static size_t check_option(struct selection *selection, char **words)
{
    const char *option = words[0] + strspn(words[0], "-"), *first = words[1];
    if (selection->mpi == OPEN_MPI && (equal(option, "app") || starts_with(option, "app=")))
        die(EXIT_USAGE, "with --app, Open MPI may not pass weft's settings to other hosts; "
                        "give the programs on the command line, separated by ':'");
    if (starts_with(option, "x="))
        check_assignment(selection, option + strlen("x="));
    if (!first || first[0] == '-' || strchr(option, '=') || is_listed(flags, option))
        return 1;

    bool sets_variable = is_listed(" x env genv ", option);
    bool sets_parameter = is_listed(" mca gmca omca gomca ", option);
    if (sets_variable && (strchr(first, '=') || equal(option, "x"))) {
        check_assignment(selection, first);
        return 2;
    }
    if (!words[2])
        return 2;
    if (sets_variable || sets_parameter) {
        selection_check_option(selection, sets_parameter ? "OMPI_MCA_" : "", span_of(first),
                               words[2]);
        return 3;
    }
    return is_listed(" prtemca pmixmca gpmixmca ", option) ? 3 : 2;
}

/* Checks the options of one program, and returns how many words there are up to the next ":". */
static size_t check_program(struct selection *selection, char **words)
{
    size_t count = 0;
    while (words[count] && words[count][0] == '-')
        count += check_option(selection, words + count);
    while (words[count] && !equal(words[count], ":"))
        count++;
    return count;
}

static void add_variables(struct words *command, enum mpi mpi, const struct words *names)
{
    for (size_t i = 0; i < names->count; i++) {
        words_add(command, mpi == OPEN_MPI ? "-x" : "-genv");
        words_add(command, names->at[i]);
        if (mpi != OPEN_MPI)
            words_add(command, variable(names->at[i]));
    }
}

struct words command_line_build(const char *launcher, struct selection *selection,
                                const struct words *names, char **arguments)
{
    struct words command = {0};
    words_add(&command, launcher);
    add_variables(&command, selection->mpi, names);
    for (;;) {
        for (size_t left = check_program(selection, arguments); left > 0; left--)
            words_add(&command, *arguments++);
        if (!*arguments)
            return command;
        words_add(&command, *arguments++);
        if (selection->mpi == OPEN_MPI) /* its -x holds for one program only */
            add_variables(&command, selection->mpi, names);
    }
}
