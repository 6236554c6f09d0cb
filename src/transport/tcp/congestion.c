/* Which congestion control the sockets use. */
#include "transport/tcp/sockets.h"

#include "base/fd.h"
#include "base/parse.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static bool try_algorithm(struct tcp *tcp, int fd, const char *name)
{
    if (setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name)) < 0)
        return false;
    memcpy(tcp->congestion, name, strlen(name) + 1);
    return true;
}

static bool system_uses_bbr(int fd)
{
    char name[CONGESTION_NAME_SIZE] = "";
    socklen_t size = sizeof name - 1;
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &size);
    return starts_with(name, "bbr");
}

/* BBR paces each burst at the rate that it last saw, which for a job that talks in bursts is far
 * below the link's: a 1 MiB message takes up to three times as long. Anyone may choose Reno. */
int congestion_choose(struct tcp *tcp, const char *wanted)
{
    int fd = fd_socket(AF_INET, SOCK_STREAM);
    int status = 0;
    if (fd < 0)
        return 0; /* the listener will say what is wrong */
    if (*wanted && !try_algorithm(tcp, fd, wanted)) {
        log_error("FI_WEFT_CONGESTION=\"%s\" is %s; it accepts a name from "
                  "net.ipv4.tcp_allowed_congestion_control",
                  wanted, errno == EPERM ? "not allowed to this user" : "unknown to this kernel");
        status = -EINVAL;
    }
    if (!*wanted && system_uses_bbr(fd) && !try_algorithm(tcp, fd, "cubic"))
        try_algorithm(tcp, fd, "reno");
    fd_close(fd);
    return status;
}

void congestion_apply(const struct tcp *tcp, int fd)
{
    if (*tcp->congestion)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, tcp->congestion,
                   (socklen_t)strlen(tcp->congestion));
}
