#include "cli/why/look.h"

#include "base/clock.h"

#include <stdlib.h>

bool take_look_option(struct look_options *options, const char *word)
{
    if (equal(word, "--json"))
        options->as_json = true;
    else if (*word != '-' && !options->job)
        options->job = word;
    else
        return false;
    return true;
}

/* The pause runs from the end of a survey, unless that waited for silent ranks. */
static bool ask(struct look *look)
{
    uint64_t start = clock_now();
    statuses_clear(&look->before);
    look->before = look->now;
    bool has_answer = ask_job(look->job, &look->now);
    look->asked_at = look->now.count == look->now.size ? clock_now() : start;
    return has_answer;
}

bool look_again(struct look *look, uint64_t interval)
{
    picture_free(&look->picture);
    if (look->now.count == 0 && !ask(look))
        return false;
    system_clock.sleep(&system_clock, look->asked_at + interval, -1);
    if (!ask(look))
        return false;
    if (!picture_draw(&look->picture, &look->before, &look->now))
        die(EXIT_FAILURE, "out of memory");
    return true;
}

void look_free(struct look *look)
{
    picture_free(&look->picture);
    statuses_clear(&look->before);
    statuses_clear(&look->now);
}
