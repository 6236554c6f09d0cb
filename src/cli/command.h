/* The subcommands of `weft`. Each takes the words after its name and returns the exit status.
 * The settings have been checked, unless the first word asks for help. */
#pragma once

int run_command(char **arguments);
int env_command(char **arguments); /* checks the settings itself */
int key_command(char **arguments);
int why_command(char **arguments);
int top_command(char **arguments);
int report_command(char **arguments);
int info_command(char **arguments);
int doctor_command(char **arguments);
int bench_command(char **arguments);
