#include "base/clock.h"
#include "base/process.h"
#include "cli/why/running_job.h"
#include "why/phrase.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT_CALL (200 * MSEC) /* without a greeting, after which another rank is called too */
#define GREETING_TIMEOUT (2 * SEC)
#define ANSWER_TIMEOUT (6 * SEC) /* longer than any survey */

enum { CALLS_MAX = 8, ANSWER_MAX = 256 * MIB };

static bool has_greeted(int fd)
{
    uint8_t version;
    if (read(fd, &version, sizeof version) != sizeof version)
        return false;
    if (version != WIRE_VERSION)
        die(EXIT_FAILURE,
            "that job runs a weft with wire version %d, and this command has %d; ask with its own",
            version, WIRE_VERSION);
    return true;
}

/* The socket of the first rank to greet, or negative. It passes over those that are stopped. */
static int reach_some_rank(struct running_job *job)
{
    struct pollfd calls[CALLS_MAX];
    size_t called[CALLS_MAX], count = 0, tried = 0, first = job->willing;
    int answered = -1;
    for (uint64_t deadline = clock_now() + GREETING_TIMEOUT;
         answered < 0 && clock_now() < deadline;) {
        for (size_t before = count; count == before && count < CALLS_MAX && tried < job->count;) {
            called[count] = (first + tried++) % job->count;
            const struct local_rank *rank = &job->ranks[called[count]];
            bool is_stopped = process_facts(rank->pid).state == PROCESS_STOPPED;
            calls[count] = (struct pollfd){is_stopped ? -1 : call_rank(rank), POLLIN, 0};
            count += calls[count].fd >= 0;
        }
        if (count == 0)
            break;
        poll(calls, count, NEXT_CALL / MSEC);
        for (size_t i = 0; i < count && answered < 0; i++) {
            if (!calls[i].revents)
                continue;
            if (has_greeted(calls[i].fd)) {
                answered = calls[i].fd;
                job->willing = called[i];
            } else {
                close(calls[i].fd);
            }
            calls[i].fd = -1;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (calls[i].fd >= 0)
            close(calls[i].fd);
    return answered;
}

/* The caller frees it. */
static char *read_answer(int fd, size_t *size)
{
    char *answer = NULL, part[64 * KIB];
    FILE *out = or_die(open_memstream(&answer, size));
    uint64_t deadline = clock_now() + ANSWER_TIMEOUT;
    for (ssize_t got; ftell(out) < ANSWER_MAX &&
                      poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds_until(deadline)) > 0 &&
                      (got = read(fd, part, sizeof part)) > 0;)
        fwrite(part, 1, (size_t)got, out);
    fclose(out);
    return or_die(answer);
}

bool ask_job(struct running_job *job, struct statuses *statuses)
{
    *statuses = (struct statuses){0};
    int fd = reach_some_rank(job);
    if (fd < 0)
        return false;
    size_t size;
    char *answer = read_answer(fd, &size);
    close(fd);
    struct status status;
    for (size_t at = 0; status_parse(answer + at, size - at, &status); at += status_size(&status))
        statuses_add(statuses, &status);
    free(answer);
    return statuses->count > 0;
}

bool describe_silence(const struct running_job *job, char **text)
{
    static const char *const states[] = {[PROCESS_RUNNING] = "computing",
                                         [PROCESS_ASLEEP] = "asleep",
                                         [PROCESS_STOPPED] = "stopped"};
    struct status speaker;
    struct rank_list ranks = {allocate_or_die(job->count, sizeof(int)), 0};
    char *list = NULL;
    memcpy(speaker.noun, job->ranks->noun, sizeof speaker.noun);
    for (enum process_state state = PROCESS_RUNNING; state <= PROCESS_STOPPED; state++) {
        ranks.count = 0;
        for (size_t i = 0; i < job->count; i++)
            if (process_facts(job->ranks[i].pid).state == state)
                ranks.at[ranks.count++] = job->ranks[i].rank;
        if (ranks.count > 0)
            append_item(&list, ';',
                        phrase_format(" %s %s %s", phrase_ranks(&speaker, ranks).text,
                                      ranks.count == 1 ? "is" : "are", states[state])
                            .text);
    }
    *text = list
                ? format_or_die("no %s on this host answers:%s. Ask on another of the job's hosts.",
                                speaker.noun, list)
                : NULL;
    free(list);
    free(ranks.at);
    return *text != NULL;
}
