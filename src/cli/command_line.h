/* Turns the user's launcher arguments into a command that gives every rank our variables. */
#pragma once

#include "cli/selection.h"

/* `names` are variables of this process. Exits if an option would keep the job off weft. */
struct words command_line_build(const char *launcher, struct selection *selection,
                                const struct words *names, char **arguments);
