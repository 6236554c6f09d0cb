/* Successive looks at a job, for the two commands that ask one. */
#pragma once

#include "cli/why/running_job.h"

struct look_options {
    const char *job; /* or null */
    bool as_json;
};

/* Takes `word` if it is one of the options that both have. */
bool take_look_option(struct look_options *options, const char *word);

struct look {
    struct running_job *job;
    struct statuses before, now;
    uint64_t asked_at;
    struct picture picture;
};

/* Draws the job as it is over at least `interval`, since the last look if there was one. False if
 * no rank answers. */
bool look_again(struct look *look, uint64_t interval);
void look_free(struct look *look);
