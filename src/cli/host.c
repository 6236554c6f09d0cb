#include "cli/host.h"

#include "base/parse.h"
#include "cli/support.h"

#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

size_t host_addresses(const struct settings *settings, struct host_address **addresses)
{
    int count = interfaces_survey(settings, addresses);
    if (count < 0)
        die(EXIT_FAILURE, "cannot list the network interfaces: %s", error_text(-count));
    return count;
}

unsigned host_mtu(const char *interface)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    unsigned mtu = ioctl(fd, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;
    close(fd);
    return mtu;
}

/* The child stops itself once its siblings may attach. */
static pid_t start_target(void)
{
    pid_t target = fork_or_die();
    if (target == 0) {
        prctl(PR_SET_PTRACER, getppid());
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(target, NULL, WUNTRACED);
    return target;
}

int host_try_attach(void)
{
    pid_t target = start_target(), reader = fork_or_die();
    if (reader == 0) {
        pid_t copy;
        struct iovec near = {&copy, sizeof copy}, far = {&target, sizeof target};
        _exit(process_vm_readv(target, &near, 1, &far, 1, 0) < 0 ? errno : 0);
    }
    int status = 0;
    waitpid(reader, &status, 0);
    kill(target, SIGKILL);
    waitpid(target, NULL, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM; /* seccomp may kill the caller */
}
