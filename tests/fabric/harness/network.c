#include "harness/network.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DESCRIPTORS_MAX = 256, SCRIPT_MAX = 2048, COLUMNS_BEFORE_SENT_BYTES = 8 };

void shell(const char *script)
{
    char *const words[] = {"sh", "-ec", (char *)script, NULL};
    pid_t child;
    int status;
    check_ok(posix_spawnp(&child, words[0], NULL, NULL, words, environ));
    check_equal(waitpid(child, &status, 0), child);
    if (status != 0)
        fail_rank("this failed: %s", script);
}

void on_each_host(const char *script)
{
    char whole[SCRIPT_MAX];
    snprintf(whole, sizeof whole, "H=%d; %s", host, script);
    shell(whole);
    barrier();
}

void firewall(const char *rule)
{
    char script[SCRIPT_MAX];
    snprintf(script, sizeof script,
             "nft 'table inet wall { chain in { type filter hook input priority 0; %s; }; }'",
             rule);
    shell(script);
}

void firewall_open(void)
{
    shell("nft delete table inet wall");
}

int64_t bytes_sent_on(const char *interface)
{
    FILE *devices = fopen("/proc/self/net/dev", "r");
    char line[512];
    while (devices && fgets(line, sizeof line, devices)) {
        char *rest = line + strspn(line, " ");
        if (strcmp(strsep(&rest, ":"), interface) != 0)
            continue;
        fclose(devices);
        for (int i = 0; i < COLUMNS_BEFORE_SENT_BYTES; i++)
            strtoll(rest, &rest, 10);
        return strtoll(rest, NULL, 10);
    }
    fail_rank("there is no interface %s", interface);
}

static bool is_connection(int fd)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_state == TCP_ESTABLISHED;
}

int connections_using(const char *congestion_control)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++) {
        char name[32] = "";
        socklen_t size = sizeof name - 1;
        count += is_connection(fd) &&
                 getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &size) == 0 &&
                 strcmp(name, congestion_control) == 0;
    }
    return count;
}

int connection_count(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        count += is_connection(fd);
    return count;
}

/* The helper thread may close a socket meanwhile, so the result does not matter. This stands for
 * the network, but ThreadSanitizer would take libc's connect() for a write that races with weft. */
void reset_connections(void)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        if (is_connection(fd))
            (void)syscall(SYS_connect, fd, &nowhere, sizeof nowhere);
}
