#include "cli/srun.h"

#include <stdio.h>
#include <stdlib.h>

/* The options that take no value in a word of its own. As with mpirun, any other is assumed to. */
static const char flags[] =
    " -E -H -I -K -O -Q -X -Z -k -l -s -u -v --contiguous --disable-status --exact --exclusive"
    " --bcast --compress --immediate --kill-on-bad-exit --label --multi-prog --nice --no-allocate"
    " --no-kill --overcommit --overlap --oversubscribe --preserve-env --propagate --pty --quiet"
    " --quit-on-interrupt --spread-job --test-only --unbuffered --use-min-nodes --verbose --x11 ";

void srun_choose_interface(enum mpi mpi, struct words *names)
{
    if (!getenv("SLURM_MPI_TYPE"))
        set_variable("SLURM_MPI_TYPE", mpi == OPEN_MPI ? "pmix" : "pmi2");
    words_add(names, "SLURM_MPI_TYPE");
}

/* Adds an --export option with the user's list and, unless that has ALL, our variables. */
static void add_export(struct words *command, const char *users, struct selection *selection,
                       const struct words *names)
{
    bool has_all = false;
    struct span list = span_of(users), item, name;
    bool has_none = span_is(list, "NONE") || span_is(list, "NIL") || list.length == 0;
    while (list.length > 0) {
        span_split(&list, ',', &item);
        has_all |= span_is(item, "ALL");
        if (span_split(&item, '=', &name)) {
            char *value = or_die(strndup(item.start, item.length));
            selection_check_option(selection, "", name, value);
            free(value);
        }
    }
    char *option = or_die(strdup(has_none ? "" : users));
    for (size_t i = 0; !has_all && i < names->count; i++)
        append_item(&option, ',', names->at[i]);
    char *word = format_or_die("--export=%s", option);
    words_add(command, word);
    free(word);
    free(option);
}

static bool takes_next_word(char **words)
{
    const char *option = words[0];
    bool is_joined = option[1] == '-' ? strchr(option, '=') != NULL : strlen(option) > 2;
    return words[1] && words[1][0] != '-' && !is_joined && !is_listed(flags, option);
}

/* Copies one part of a heterogeneous job, and returns the words that follow it. */
static char **add_part(struct words *command, char **words, struct selection *selection,
                       const struct words *names)
{
    /* sbatch --export=NONE leaves this to the steps of its script. */
    const char *list = getenv(getenv("SRUN_EXPORT_ENV") ? "SRUN_EXPORT_ENV" : "SLURM_EXPORT_ENV");
    if (list)
        add_export(command, list, selection, names);
    for (; *words && **words == '-' && !equal(*words, "--"); words++) {
        if (take_option(&words, "--export", &list)) {
            add_export(command, list, selection, names);
            continue;
        }
        words_add(command, *words);
        if (takes_next_word(words))
            words_add(command, *++words);
    }
    while (*words && !equal(*words, ":"))
        words_add(command, *words++);
    return words;
}

struct words srun_command_line(const char *srun, struct selection *selection,
                               const struct words *names, char **arguments)
{
    struct words command = {0};
    words_add(&command, srun);
    while (*(arguments = add_part(&command, arguments, selection, names)))
        words_add(&command, *arguments++);
    return command;
}
