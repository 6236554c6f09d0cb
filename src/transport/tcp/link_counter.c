/* An interface's count of bytes sent. It is asked through netlink, because /sys may belong to
 * another network namespace. */
#include "transport/tcp/sockets.h"

#include "base/fd.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

uint64_t link_bytes_sent(uint32_t link)
{
    struct {
        struct nlmsghdr header;
        struct if_stats_msg filter;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = RTM_GETSTATS,
                   .nlmsg_flags = NLM_F_REQUEST},
        .filter = {.ifindex = link, .filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64)}};
    /* The kernel answers within send(), and the counters after tx_bytes are cut off. */
    struct PACKED {
        struct nlmsghdr header;
        struct if_stats_msg filter;
        struct rtattr attribute;
        uint64_t rx_packets, tx_packets, rx_bytes, tx_bytes;
    } reply;
    int fd = fd_socket(AF_NETLINK, SOCK_RAW);
    bool is_known = fd >= 0 && send(fd, &request, sizeof request, 0) > 0 &&
                    recv(fd, &reply, sizeof reply, 0) == sizeof reply &&
                    reply.header.nlmsg_type == RTM_NEWSTATS &&
                    reply.attribute.rta_type == IFLA_STATS_LINK_64;
    fd_close(fd);
    return is_known ? reply.tx_bytes : 0;
}
