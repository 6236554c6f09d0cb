#include "transport/tcp/evidence.h"

#include "base/fd.h"

#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DUMP_PART_MAX = 32 * KIB,
    HAS_ANSWERED = NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE | NUD_PERMANENT,
};

/* ---- Neighbours: a launcher has just talked to this host's peers, or to its router ---- */

static bool neighbour_ip(const struct nlmsghdr *message, struct ip *ip)
{
    int left = (int)NLMSG_PAYLOAD(message, sizeof(struct ndmsg));
    const struct rtattr *attribute =
        (const void *)((const char *)message + NLMSG_SPACE(sizeof(struct ndmsg)));
    while (RTA_OK(attribute, left) && attribute->rta_type != NDA_DST)
        attribute = RTA_NEXT(attribute, left);
    size_t size = RTA_OK(attribute, left) ? RTA_PAYLOAD(attribute) : 0;
    if (size == sizeof(struct in_addr))
        *ip = ip_from_v4(RTA_DATA(attribute));
    else if (size == sizeof *ip)
        memcpy(ip, RTA_DATA(attribute), size);
    else
        return false;
    return true;
}

static void note_neighbour(const struct nlmsghdr *message, struct host_address *addresses,
                           size_t count)
{
    const struct ndmsg *neighbour = NLMSG_DATA(message);
    struct ip ip;
    if (message->nlmsg_len < NLMSG_SPACE(sizeof *neighbour) ||
        !(neighbour->ndm_state & HAS_ANSWERED) || !neighbour_ip(message, &ip))
        return;
    for (size_t i = 0; i < count; i++) {
        const struct interface *own = &addresses[i].interface;
        /* A router may lie outside the subnet: the interface's first address stands for it then. */
        bool serves = interface_shares_subnet(own, ip) ||
                      (addresses[i].turn <= 1 && ip_is_v4(own->ip) == ip_is_v4(ip) &&
                       (own->prefix == IP_BITS || (neighbour->ndm_flags & NTF_ROUTER)));
        if (own->link == (uint32_t)neighbour->ndm_ifindex && serves)
            addresses[i].evidence = EVIDENCE_NEIGHBOUR;
    }
}

/* The kernel makes each part of a dump as the last is read, so no read has to wait. */
static void read_neighbours(int fd, void *part, struct host_address *addresses, size_t count)
{
    for (int size; (size = (int)recv(fd, part, DUMP_PART_MAX, 0)) > 0;) {
        for (struct nlmsghdr *at = part; NLMSG_OK(at, (unsigned)size); at = NLMSG_NEXT(at, size)) {
            if (at->nlmsg_type != RTM_NEWNEIGH)
                return;
            note_neighbour(at, addresses, count);
        }
    }
}

static void find_neighbours(struct host_address *addresses, size_t count)
{
    struct {
        struct nlmsghdr header;
        struct ndmsg filter;
    } request = {.header = {.nlmsg_len = sizeof request,
                            .nlmsg_type = RTM_GETNEIGH,
                            .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    int fd = fd_socket(AF_NETLINK, SOCK_RAW);
    void *part = malloc(DUMP_PART_MAX);
    if (fd >= 0 && part && send(fd, &request, sizeof request, 0) > 0)
        read_neighbours(fd, part, addresses, count);
    free(part);
    fd_close(fd);
}

/* ---- The host's name. Only the file is asked: a name server could take seconds. ---- */

/* Compares the first labels, since either may lack its domain. */
static bool is_same_host(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncasecmp(a, b, length) == 0;
}

static bool line_names(char *line, const char *host, struct ip *ip)
{
    static const char blanks[] = " \t\r\n";
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    const char *word = strtok_r(line, blanks, &rest);
    if (!word || !ip_parse(word, ip))
        return false;
    while ((word = strtok_r(NULL, blanks, &rest)))
        if (is_same_host(word, host))
            return true;
    return false;
}

static void find_host_name(struct host_address *addresses, size_t count)
{
    char host[HOST_NAME_SIZE + 1] = "";
    FILE *file = gethostname(host, sizeof host - 1) == 0 ? fopen("/etc/hosts", "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        struct ip ip;
        if (!line_names(line, host, &ip))
            continue;
        for (size_t i = 0; i < count; i++)
            if (ip_equal(addresses[i].interface.ip, ip))
                addresses[i].evidence = EVIDENCE_HOST_NAME;
    }
    free(line);
    fclose(file);
}

void evidence_gather(struct host_address *addresses, size_t count)
{
    find_neighbours(addresses, count);
    find_host_name(addresses, count);
}
