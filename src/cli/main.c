#include "base/parse.h"
#include "cli/command.h"
#include "cli/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const struct command {
    const char *name, *summary;
    int (*run)(char **arguments);
} commands[] = {
    {"run", "start an MPI job on weft", run_command},
    {"env", "print what selects weft, for a shell, a module or Open MPI", env_command},
    {"key", "make a secret for FI_WEFT_KEY_FILE", key_command},
    {"why", "ask a running job why it is stuck or slow", why_command},
    {"top", "watch the ranks and rails of a running job", top_command},
    {"report", "summarise the statistics of a job", report_command},
    {"info", "show this host's interfaces, MPIs and settings", info_command},
    {"doctor", "check this host, or every rail of a cluster", doctor_command},
    {"bench", "measure latency, message rate and bandwidth", bench_command},
};

static void print_usage(FILE *out)
{
    fputs("usage: weft COMMAND [ARGUMENT...]\n"
          "       weft --help | --version\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  weft run -n 4 ./app\n"
          "  mpirun -H a,b weft doctor\n"
          "\n'weft COMMAND --help' describes each command.\n",
          out);
}

static _Noreturn void refuse_unknown(const char *name)
{
    for (size_t limit = 0; limit <= 2; limit++)
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            if (edit_distance(span_of(name), commands[i].name) <= limit)
                die(EXIT_USAGE, "there is no command '%s'; did you mean 'weft %s'?", name,
                    commands[i].name);
    die(EXIT_USAGE, "there is no command '%s'; see 'weft --help'", name);
}

static int dispatch(const char *name, char **arguments)
{
    if (is_help(name) || equal(name, "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (equal(name, "--version")) {
        puts("weft " WEFT_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!equal(name, commands[i].name))
            continue;
        if (commands[i].run != env_command && (!*arguments || !is_help(*arguments)))
            checked_settings();
        return commands[i].run(arguments);
    }
    refuse_unknown(name);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argv[1], argv + 2);
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
