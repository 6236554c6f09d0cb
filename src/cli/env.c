/* weft env: prints the selection for jobs that do not start through weft run. */
#include "cli/command.h"
#include "cli/selection.h"

#include <stdio.h>
#include <stdlib.h>

#define MCA_PREFIX "OMPI_MCA_"
/* What Open MPI 4 makes of a file's -x lines. Unlike mca_base_env_list, it leaves -x usable. */
#define OPEN_MPI_4_LIST "mca_base_env_list_internal"

static const char usage[] =
    "usage: weft env [--format FORM] [--mpirun PATH] [--via WAY]\n"
    "\n"
    "Prints what puts every job of an MPI on weft, with this environment's FI_WEFT_* settings.\n"
    "If it refuses, what it prints stops the script or module that evaluates it.\n"
    "\n"
    "  --format FORM   sh (the default), module, or mca for Open MPI's mca-params.conf\n"
    "  --mpirun PATH   the MPI's launcher (default: mpirun or mpiexec from PATH)\n"
    "  --via WAY       pml or provider, as for weft run\n"
    "\n"
    "Examples:\n"
    "  eval \"$(weft env)\"; mpirun -n 4 ./app\n"
    "  weft env --format module >modulefiles/weft\n";

/* Open MPI 4 passes on only the variables that it is given by name, and warns of one that is unset.
 * So every setting is made to exist, if only empty, and reaches the ranks whenever it gets a value.
 */
static void list_for_open_mpi_4(struct words *names, struct words *blanks)
{
    char *list = NULL;
    for (size_t i = 0; i < settings_count; i++)
        if (!words_have(names, settings_table[i].name))
            words_add(blanks, settings_table[i].name);
    for (size_t i = 0; i < names->count; i++)
        if (starts_with(names->at[i], "FI_"))
            append_item(&list, ';', names->at[i]);
    for (size_t i = 0; i < blanks->count; i++)
        append_item(&list, ';', blanks->at[i]);
    set_variable(MCA_PREFIX OPEN_MPI_4_LIST, list);
    words_add(names, MCA_PREFIX OPEN_MPI_4_LIST);
    free(list);
}

static void print_shell(const struct selection *selection, struct words *names)
{
    (void)selection;
    struct words blanks = {0};
    list_for_open_mpi_4(names, &blanks);
    print_exports(names);
    for (size_t i = 0; i < blanks.count; i++)
        printf("export %s=\"${%s-}\"\n", blanks.at[i], blanks.at[i]);
    words_free(&blanks);
}

static void print_module(const struct selection *selection, struct words *names)
{
    struct words blanks = {0};
    list_for_open_mpi_4(names, &blanks);
    printf("#%%Module\nmodule-whatis \"Runs the jobs of %s on weft " WEFT_VERSION "\"\n",
           mpi_name(selection->mpi));
    for (size_t i = 0; i < names->count; i++) {
        printf("setenv %s \"", names->at[i]);
        for (const char *letter = variable(names->at[i]); *letter; letter++)
            printf(strchr("\"$[]{}\\", *letter) ? "\\%c" : "%c", *letter);
        puts("\"");
    }
    for (size_t i = 0; i < blanks.count; i++)
        printf("if {![info exists env(%s)]} {setenv %s \"\"}\n", blanks.at[i], blanks.at[i]);
    words_free(&blanks);
}

static void print_parameters(const struct selection *selection, struct words *names)
{
    if (selection->mpi != OPEN_MPI)
        die(EXIT_FAILURE, "only Open MPI reads mca-params.conf, and this is %s",
            mpi_name(selection->mpi));
    for (size_t i = 0; i < names->count; i++)
        if (strpbrk(variable(names->at[i]), ";\r\n"))
            die(EXIT_FAILURE, "mca-params.conf cannot hold the semicolon or line break in %s",
                names->at[i]);
    if (selection->has_prrte && selection->via == VIA_PROVIDER)
        fputs("weft: this file cannot give the provider to ranks that Open MPI 5 spawns on other "
              "hosts; for programs that spawn, use another form\n",
              stderr);

    char *list = NULL;
    puts("# weft " WEFT_VERSION);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i];
        if (starts_with(name, MCA_PREFIX)) {
            printf("%s = %s\n", name + strlen(MCA_PREFIX), variable(name));
        } else if (starts_with(name, "FI_")) {
            char *assignment = format_or_die("%s=%s", name, variable(name));
            append_item(&list, ';', assignment);
            free(assignment);
        }
    }
    /* A user's own file serves every Open MPI, and version 4 refuses -x beside version 5's list. */
    printf("%s = %s\n", selection->has_prrte ? "mca_base_env_list" : OPEN_MPI_4_LIST, list);
    free(list);
}

static const struct form {
    const char *name;
    void (*print)(const struct selection *selection, struct words *names);
    const char *refusal;
} forms[] = {
    /* It ends a script, but not an interactive shell. */
    {"sh", print_shell, ": \"${weft_env?refused to select weft}\"\n"},
    {"module", print_module, "#%Module\nerror \"weft env refused to select weft\"\n"},
    {"mca", print_parameters, ""},
};

static const struct form *form = forms;

static void print_refusal(int status, void *unused)
{
    (void)unused;
    if (status != EXIT_SUCCESS)
        fputs(form->refusal, stdout);
}

static const struct form *form_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (span_is(span_of(name), forms[i].name))
            return &forms[i];
    die(EXIT_USAGE, "--format takes sh, module or mca, not '%s'", name);
}

int env_command(char **arguments)
{
    const char *format, *mpirun = NULL, *via = NULL;
    on_exit(print_refusal, NULL);
    for (; *arguments; arguments++) {
        if (take_option(&arguments, "--format", &format))
            form = form_named(format);
        else if (!take_option(&arguments, "--mpirun", &mpirun) &&
                 !take_option(&arguments, "--via", &via))
            return help_or_refuse("env", usage, *arguments);
    }
    checked_settings();
    enum via wanted = via_named(via);
    struct launcher launcher = launcher_find(mpirun, arguments);
    struct selection selection = selection_choose(&launcher, wanted, FOR_ANY_MPI);
    struct words names = {0};
    selection_apply(&selection, &names);
    form->print(&selection, &names);
    words_free(&names);
    return EXIT_SUCCESS;
}
