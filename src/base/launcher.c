#include "base/launcher.h"

#include "base/ip.h"
#include "base/parse.h"
#include "base/process.h"

#include <dirent.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a launcher gives each rank. It may itself run under another and pass that one's variables
 * on, so those of the inner launchers come first. All but the last hold the rank's number. */
static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK",
                                        "PMIX_NAMESPACE"};

int launcher_rank(void)
{
    for (size_t i = 0; i < COUNT_OF(variables) - 1; i++) {
        const char *text = getenv(variables[i]);
        char *end = NULL;
        long rank = text && *text ? strtol(text, &end, 10) : NO_RANK;
        if (rank >= 0 && rank < INT32_MAX && *end == '\0')
            return (int)rank;
    }
    return NO_RANK;
}

static bool number_from(const char *variable, int *number)
{
    const char *text = variable ? getenv(variable) : NULL;
    uint64_t value;
    bool is_given = text && parse_number(span_of(text), INT32_MAX, &value);
    if (is_given)
        *number = (int)value;
    return is_given;
}

/* Slurm comes last: the other launchers also run inside its allocations. */
struct place_in_job launcher_place(void)
{
    static const struct {
        const char *rank, *size, *job;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
        {"PMI_RANK", "PMI_SIZE", "PMI_JOBID"},
        {"PMIX_RANK", NULL, "PMIX_NAMESPACE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID"},
    };
    struct place_in_job place = {.rank = NO_RANK};
    for (size_t i = 0; place.rank == NO_RANK && i < COUNT_OF(launchers); i++) {
        if (!number_from(launchers[i].rank, &place.rank))
            continue;
        place.job = getenv(launchers[i].job);
        if (number_from(launchers[i].size, &place.size) && place.size <= place.rank)
            place.size = 0;
    }
    return place;
}

static bool is_as_here(const char *entry, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);
    return value && strncmp(entry, name, length) == 0 && entry[length] == '=' &&
           strcmp(entry + length + 1, value) == 0;
}

/* A wrapper was started with this very rank's variables, and the launcher was not. */
static bool is_wrapper(pid_t process)
{
    FILE *environment = process_open(process, "environ");
    if (!environment)
        return false;
    unsigned missing = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        missing |= getenv(variables[i]) ? 1U << i : 0;
    char *entry = NULL;
    for (size_t room = 0; getdelim(&entry, &room, '\0', environment) > 0;)
        for (size_t i = 0; i < COUNT_OF(variables); i++)
            missing &= is_as_here(entry, variables[i]) ? ~(1U << i) : ~0U;
    free(entry);
    fclose(environment);
    return missing == 0;
}

pid_t launcher_process(void)
{
    pid_t process = getppid();
    if (launcher_rank() == NO_RANK)
        return process;
    for (pid_t parent; is_wrapper(process) && (parent = process_facts(process).parent) > 1;)
        process = parent;
    return process;
}

/* Every version of PMIx since 2 is given NAME;tcp4://ADDRESS:PORT. */
static bool find_pmix_server(struct ip *ip, uint64_t *port)
{
    const char *uri = getenv("PMIX_SERVER_URI2");
    const char *slash = uri ? strrchr(uri, '/') : NULL;
    struct span rest = span_of(slash ? slash + 1 : ""), host;
    char text[IP_TEXT_MAX];
    return span_split(&rest, ':', &host) && span_copy(host, text, sizeof text) &&
           ip_parse(text, ip) && parse_number(rest, UINT16_MAX, port);
}

static bool leads_to(int fd, struct ip ip, uint64_t port)
{
    union socket_address peer = {0};
    return getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) == 0 &&
           peer.any.sa_family == AF_INET && ntohs(peer.v4.sin_port) == port &&
           ip_equal(ip_from_socket(&peer.any), ip);
}

/* PMIx does not tell its descriptor. */
void launcher_disable_nagle(void)
{
    struct ip ip;
    uint64_t port, fd;
    if (!find_pmix_server(&ip, &port))
        return;
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        if (parse_number(span_of(entry->d_name), INT32_MAX, &fd) && leads_to((int)fd, ip, port))
            setsockopt((int)fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    closedir(descriptors);
}
