/* The subcommands of `weft`. Each takes the words after its name and returns the exit status. */
#pragma once

int run_command(char **arguments);
