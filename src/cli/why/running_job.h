/* The user's jobs that have ranks on this host, and asking them. */
#pragma once

#include "base/parse.h"
#include "cli/support.h"
#include "why/picture.h"

#include <jansson.h>

struct local_rank {
    uint64_t job;
    char noun[8];
    int rank;
    pid_t pid;
    char socket[108]; /* its abstract name */
};

/* Through one front: a program may use both MPI and OpenSHMEM. */
struct running_job {
    struct local_rank *ranks; /* in order */
    size_t count;
    size_t willing; /* the one that answered last */
};

enum { FRONTS_MAX = 2 };

struct choice {
    struct running_job fronts[FRONTS_MAX];
    size_t count;
    struct local_rank *all; /* holds their ranks */
};

/* jobs.c. `name` is null, a program's name, or the id of a rank's process or of an ancestor. Unless
 * that picks one job, it lists those that there are, and exits. */
struct choice choose_job(const char *command, const char *name, bool as_json);

/* A socket that is connected to that rank, or negative. */
int call_rank(const struct local_rank *rank);

/* ask.c. Has some rank survey the job. False if none answers. */
bool ask_job(struct running_job *job, struct statuses *statuses);

/* What /proc says of this host's ranks, for when none answers. Returns whether any is left. */
bool describe_silence(const struct running_job *job, char **text);

/* json.c */
json_t *text_json(const char *untrusted);
json_t *job_json(const struct picture *picture);
json_t *ranks_json(const struct picture *picture);
void print_json(json_t *json);
