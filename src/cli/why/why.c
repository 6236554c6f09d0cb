/* weft why: asks a running job, and prints its explanation. */
#include "base/clock.h"
#include "cli/command.h"
#include "cli/why/look.h"
#include "why/explanation.h"

#include <stdlib.h>

#define INTERVAL (600 * MSEC) /* for which a wait must last to count as stuck */

static const char usage[] =
    "usage: weft why [JOB] [--json]\n"
    "\n"
    "Asks a running job of yours why it is stuck or slow. Run it on any of the job's hosts.\n"
    "JOB is needed only if several run there: the program's name, or the process id of a rank\n"
    "or of the launcher. Without it they are listed.\n"
    "\n"
    "  --json   print the answer as JSON, with every rank\n";

static void print_line(const char *line)
{
    puts(line);
}

static json_t *numbers_json(struct rank_list ranks)
{
    json_t *list = json_array();
    for (int i = 0; i < ranks.count; i++)
        json_array_append_new(list, json_integer(ranks.at[i]));
    return list;
}

static json_t *finding_json(enum finding_kind kind, const char *text, struct rank_list ranks)
{
    return json_pack("{ss so so}", "kind", finding_name(kind), "text", text_json(text), "ranks",
                     numbers_json(ranks));
}

static json_t *group_json(const struct rank_group *group)
{
    json_t *details = json_array();
    for (int i = 0; i < group->line_count; i++)
        json_array_append_new(details, text_json(group->lines[i].text));
    return json_pack("{so so so}", "ranks", numbers_json(group->ranks), "state",
                     text_json(group->state.text), "details", details);
}

static json_t *explanation_json(const struct explanation *explanation)
{
    const struct picture *picture = explanation->picture;
    json_t *findings = json_array(), *groups = json_array();
    for (const struct finding *each = explanation->findings;
         each < explanation->findings + explanation->finding_count; each++)
        json_array_append_new(findings, finding_json(each->kind, each->text, each->ranks));
    for (int i = 0; i < explanation->group_count; i++)
        json_array_append_new(groups, group_json(&explanation->groups[i]));
    return json_pack("{ss sb so so so so}", "conclusion", finding_name(explanation->findings->kind),
                     "deadlock", picture->deadlocked > 0, "findings", findings, "job",
                     job_json(picture), "groups", groups, "ranks", ranks_json(picture));
}

static void tell(const struct picture *picture, bool as_json)
{
    struct explanation *explanation = or_die(explain(picture));
    if (as_json)
        print_json(explanation_json(explanation));
    else
        explanation_print(explanation, print_line);
    explanation_free(explanation);
}

static void tell_of_silence(const struct running_job *job, bool as_json)
{
    char *text;
    if (!describe_silence(job, &text))
        die(EXIT_FAILURE, "the job has ended");
    if (as_json)
        print_json(json_pack("{ss sb s[o]}", "conclusion", finding_name(FINDING_NO_ANSWER),
                             "deadlock", false, "findings",
                             finding_json(FINDING_NO_ANSWER, text, (struct rank_list){0})));
    else
        printf("No answer: %s\n", text);
    free(text);
}

static int count_still(const struct look *look)
{
    int count = 0;
    for (int rank = 0; rank < look->picture.size; rank++)
        count += look->picture.ranks[rank].is_still;
    return count;
}

int why_command(char **arguments)
{
    struct look_options options = {0};
    for (; *arguments; arguments++)
        if (!take_look_option(&options, *arguments))
            return help_or_refuse("why", usage, *arguments);

    /* Of MPI and OpenSHMEM in one program, the one in which more ranks wait knows more. */
    struct choice choice = choose_job("why", options.job, options.as_json);
    struct look looks[FRONTS_MAX] = {0};
    const struct look *best = NULL;
    for (size_t i = 0; i < choice.count; i++) {
        looks[i].job = &choice.fronts[i];
        if (look_again(&looks[i], INTERVAL) &&
            (!best || count_still(&looks[i]) > count_still(best)))
            best = &looks[i];
    }
    if (best)
        tell(&best->picture, options.as_json);
    else
        tell_of_silence(choice.fronts, options.as_json);
    for (size_t i = 0; i < choice.count; i++)
        look_free(&looks[i]);
    free(choice.all);
    return EXIT_SUCCESS;
}
