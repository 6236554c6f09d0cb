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
};

static void print_usage(FILE *out)
{
    fputs("usage: weft COMMAND [ARGUMENT...]\n"
          "       weft --help | --version\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'weft COMMAND --help' describes each.\n", out);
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
        if (equal(name, commands[i].name))
            return commands[i].run(arguments);
    }
    die(EXIT_USAGE, "there is no command '%s'; see 'weft --help'", name);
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
