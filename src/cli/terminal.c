#include "cli/terminal.h"

#include "cli/support.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* A launcher gives its ranks a terminal wherever its own output goes. */
static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && refusal[0]) && !(terminal && equal(terminal, "dumb")) &&
           !getenv("PMIX_NAMESPACE") && isatty(STDOUT_FILENO);
}

const char *colour(enum colour which)
{
    static const char *const escapes[] = {
        [PLAIN] = "\033[0m", [BOLD] = "\033[1m",   [DIM] = "\033[2m",
        [RED] = "\033[31m",  [GREEN] = "\033[32m", [YELLOW] = "\033[33m"};
    return wants_colour() ? escapes[which] : "";
}

void print_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(colour(BOLD), stdout);
    vprintf(format, arguments);
    puts(colour(PLAIN));
    va_end(arguments);
}
