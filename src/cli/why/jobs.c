/* Finds jobs by the sockets on which their ranks listen. */
#include "base/fd.h"
#include "base/process.h"
#include "cli/terminal.h"
#include "cli/why/running_job.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct local_ranks {
    struct local_rank *at;
    size_t count;
};

/* Anybody can take such a name, so the kernel is asked who has. */
int call_rank(const struct local_rank *rank)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    size_t length = strlen(rank->socket);
    memcpy(name.sun_path + 1, rank->socket, length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        die(EXIT_FAILURE, "cannot make a socket: %s", strerror(errno));
    if (connect(fd, (struct sockaddr *)&name,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0 &&
        fd_is_same_user(fd, NULL))
        return fd;
    close(fd);
    return -1;
}

static bool take_number(struct span *rest, uint64_t *number)
{
    struct span word;
    span_split(rest, ' ', &word);
    return parse_number(word, UINT32_MAX, number);
}

static bool parse_name(const char *name, struct local_rank *rank)
{
    struct span rest = span_of(name + strlen(INQUIRY_PREFIX)), job, noun;
    uint64_t user, number, pid;
    if (!span_copy(span_of(name), rank->socket, sizeof rank->socket) ||
        !take_number(&rest, &user) || !span_split(&rest, ' ', &job) ||
        !span_split(&rest, ' ', &noun) || !span_copy(noun, rank->noun, sizeof rank->noun) ||
        !take_number(&rest, &number) || !take_number(&rest, &pid))
        return false;
    rank->job = strtoull(job.start, NULL, 16);
    rank->rank = (int)number;
    rank->pid = (pid_t)pid;
    return user == geteuid() && number < RANKS_MAX;
}

static int by_job_and_rank(const void *left, const void *right)
{
    const struct local_rank *a = left, *b = right;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return equal(a->noun, b->noun) ? a->rank - b->rank : strcmp(a->noun, b->noun);
}

/* A connection that has been accepted shows under its listener's name, without that flag. */
static struct local_ranks find_ranks(void)
{
    static const char listening[] = " 00010000 ";
    struct local_ranks ranks = {0};
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        die(EXIT_FAILURE, "cannot read /proc/net/unix: %s", strerror(errno));
    for (char line[512]; fgets(line, sizeof line, sockets);) {
        const char *name = strstr(line, " @" INQUIRY_PREFIX " ");
        struct local_rank rank;
        line[strcspn(line, "\n")] = '\0';
        if (!name || !strstr(line, listening) || !parse_name(name + strlen(" @"), &rank))
            continue;
        ranks.at = or_die(reallocarray(ranks.at, ranks.count + 1, sizeof rank));
        ranks.at[ranks.count++] = rank;
    }
    fclose(sockets);
    if (ranks.count > 0)
        qsort(ranks.at, ranks.count, sizeof *ranks.at, by_job_and_rank);
    return ranks;
}

static bool is_named(const struct running_job *job, const char *name)
{
    uint64_t wanted;
    if (!parse_number(span_of(name), INT32_MAX, &wanted))
        return equal(process_facts(job->ranks->pid).name, name);
    for (size_t i = 0; i < job->count; i++)
        for (pid_t pid = job->ranks[i].pid; pid > 0; pid = process_facts(pid).parent)
            if (pid == (pid_t)wanted)
                return true;
    return false;
}

static bool is_genuine(const struct running_job *job)
{
    for (size_t i = 0; i < job->count; i++) {
        int fd = call_rank(&job->ranks[i]);
        if (fd >= 0)
            return close(fd) == 0;
    }
    return false;
}

static struct choice next_job(struct local_ranks ranks, size_t *at)
{
    struct choice job = {.all = ranks.at};
    for (const struct local_rank *first = &ranks.at[*at];
         *at < ranks.count && ranks.at[*at].job == first->job; ++*at) {
        struct local_rank *rank = &ranks.at[*at];
        bool is_new_front = rank == first || !equal(rank->noun, rank[-1].noun);
        if (is_new_front && job.count < FRONTS_MAX)
            job.fronts[job.count++].ranks = rank;
        job.fronts[job.count - 1].count++;
    }
    return job;
}

static _Noreturn void list_jobs(const char *command, const struct choice *jobs, size_t count,
                                bool as_json)
{
    json_t *list = json_array();
    if (!as_json)
        print_heading("%8s  %-16s %s", "JOB", "PROGRAM", "RANKS HERE");
    for (size_t i = 0; i < count; i++) {
        const struct running_job *job = jobs[i].fronts;
        struct process_facts facts = process_facts(job->ranks->pid);
        json_array_append_new(list,
                              json_pack("{si so si}", "job", job->ranks->pid, "program",
                                        text_json(facts.name), "ranks_here", (int)job->count));
        if (!as_json)
            printf("%8d  %s %zu\n", job->ranks->pid, padded(facts.name, 16).text, job->count);
    }
    if (as_json)
        print_json(json_pack("{so}", "jobs", list));
    else
        json_decref(list);
    fflush(stdout);
    die(EXIT_USAGE, "%zu of your jobs are running here; name one: weft %s JOB", count, command);
}

struct choice choose_job(const char *command, const char *name, bool as_json)
{
    struct local_ranks ranks = find_ranks();
    struct choice *jobs = allocate_or_die(ranks.count, sizeof *jobs);
    size_t count = 0;
    for (size_t at = 0; at < ranks.count;) {
        jobs[count] = next_job(ranks, &at);
        count += (!name || is_named(jobs[count].fronts, name)) && is_genuine(jobs[count].fronts);
    }
    if (count > 1)
        list_jobs(command, jobs, count, as_json);
    if (count == 0 && name)
        die(EXIT_FAILURE, "no job of yours on this host is '%s'; 'weft %s' lists them",
            printable(name).text, command);
    if (count == 0)
        die(EXIT_FAILURE,
            "no job of yours is running on weft on this host; ask on one of its hosts, "
            "and inside its container");
    struct choice chosen = *jobs;
    free(jobs);
    return chosen;
}
