/* Starts a real job through `weft run`, since much that stops a user's job lies in the MPI. */
#include "cli/doctor/doctor.h"
#include "cli/job.h"
#include "cli/launcher.h"
#include "cli/subprocess.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RANKS_LABEL "ranks in the job:"
#define MARGIN (5 * SEC) /* to end a job in, before the other hosts give this one up */

enum { PORTS_FOR_TWO_RANKS = 4 };

/* A launcher that found another's variables would take itself for a part of that job. */
static bool is_from_launcher(const char *entry)
{
    static const char *const prefixes[] = {"OMPI_", "ORTE_", "PRTE_", "PMIX_", "PMI_", "SLURM"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(entry, prefixes[i]))
            return true;
    return false;
}

static struct words make_environment(bool is_nested)
{
    struct words environment = {0};
    words_add(&environment, "OMPI_ALLOW_RUN_AS_ROOT=1");
    words_add(&environment, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1");
    for (char **entry = environ; *entry; entry++)
        if (!is_nested || !is_from_launcher(*entry))
            words_add(&environment, *entry);
    return environment;
}

static struct words make_command(const struct launcher *launcher, char **options, int ranks)
{
    struct words command = {0};
    words_add(&command, own_path().text);
    words_add(&command, "run");
    words_add(&command, "--mpirun");
    words_add(&command, launcher->command);
    if (!*options) {
        words_add(&command, "-n");
        words_add(&command, ranks == 1 ? "1" : "2");
        if (launcher->mpi == OPEN_MPI && !launcher->is_srun)
            words_add(&command, "--oversubscribe");
    }
    for (; *options; options++)
        words_add(&command, *options);
    words_add(&command, installed_file(WEFT_TRIAL).text);
    words_add(&command, launcher_library(launcher).text);
    return command;
}

/* Its words on one line, from weft's own if there are any, and without Open MPI's rulers. */
static void quote_output(struct trial *trial, char *output)
{
    char *ours = strstr(output, "weft: "), *rest;
    for (char *word = strtok_r(ours ? ours : output, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest)) {
        size_t length = strlen(trial->text);
        if (!starts_with(word, "---"))
            snprintf(trial->text + length, sizeof trial->text - length, " %s", word);
    }
}

/* Launcher and library of different MPIs make every rank a job of its own. */
static void judge(struct trial *trial, struct answer *answer, uint64_t timeout_ns)
{
    const char *first = strstr(answer->text, RANKS_LABEL);
    if (answer->status == TIMED_OUT) {
        snprintf(trial->text, sizeof trial->text, "it had not ended after %d s.",
                 (int)(timeout_ns / SEC));
    } else if (answer->status != 0 || !first) {
        snprintf(trial->text, sizeof trial->text, "it ended with status %d.", answer->status);
    } else if (strstr(first + 1, RANKS_LABEL)) {
        snprintf(trial->text, sizeof trial->text, "each rank took itself for the whole job.");
    } else {
        trial->outcome = TRIAL_RAN;
        trial->ranks = strtoul(first + strlen(RANKS_LABEL), NULL, 10);
        return;
    }
    quote_output(trial, answer->text);
}

struct trial trial_run(const struct trial_options *options, const struct card *card)
{
    struct trial trial = {.outcome = TRIAL_FAILED};
    struct launcher launcher;
    if (!options->mpirun && !launcher_locate_default(&launcher))
        return (struct trial){.outcome = TRIAL_NO_MPI};
    launcher = launcher_inspect(options->mpirun, (char *[]){NULL});
    snprintf(trial.mpi, sizeof trial.mpi, "%s %.32s (%.160s)", mpi_name(launcher.mpi),
             launcher.version, launcher.path.text);
    if (launcher.obstacle[0] != '\0') {
        snprintf(trial.text, sizeof trial.text, "%s", launcher.obstacle);
        return trial;
    }
    bool is_nested = getenv("PMIX_NAMESPACE") != NULL;
    bool has_room = card->range_size == 0 || card->range_size >= PORTS_FOR_TWO_RANKS;
    struct words command = make_command(&launcher, options->launcher_options, has_room ? 2 : 1);
    struct words environment = make_environment(is_nested);
    uint64_t timeout_ns = job_patience() - MARGIN;
    struct answer answer =
        subprocess_run((const char *const *)command.at, environment.at, timeout_ns);
    judge(&trial, &answer, timeout_ns);
    words_free(&environment);
    words_free(&command);
    return trial;
}
