/* Hears from the kernel when the host's addresses change, and tells the mesh. */
#include "transport/tcp/sockets.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/tuning.h"
#include "transport/tcp/interfaces.h"

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <sys/socket.h>

/* What the messages say does not matter, and neither does it if some were dropped. */
static void monitor_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct tcp_monitor *monitor = CONTAINER_OF(watch, struct tcp_monitor, watch);
    char byte;
    while (recv(watch->fd, &byte, sizeof byte, 0) > 0)
        continue;
    monitor->due = min_u64(monitor->due, clock_now() + tuning.address_settle_time);
}

/* Where this is forbidden, the interfaces stay as they were at the start. */
void monitor_open(struct tcp *tcp)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups =
                                     RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    struct watch *watch = &tcp->monitor.watch;
    *watch = (struct watch){fd_socket(AF_NETLINK, SOCK_RAW), monitor_ready};
    tcp->monitor.due = NEVER;
    if (watch->fd >= 0 && (bind(watch->fd, (struct sockaddr *)&groups, sizeof groups) < 0 ||
                           poller_add(tcp->poller, watch, EPOLLIN) < 0))
        monitor_close(tcp);
}

void monitor_close(struct tcp *tcp)
{
    if (tcp->monitor.watch.ready)
        poller_close_watch(tcp->poller, &tcp->monitor.watch);
}

/* Containers come and go with their link-local ports, which matter only to a host with no other. */
static bool has_all_of(const struct mesh_config *whole, const struct mesh_config *part)
{
    for (size_t i = 0; i < part->interface_count; i++) {
        const struct interface *wanted = &part->interfaces[i];
        bool is_there = ip_is_link_local(wanted->ip) && !ip_is_link_local(part->interfaces[0].ip);
        for (size_t j = 0; j < whole->interface_count && !is_there; j++)
            is_there = ip_equal(whole->interfaces[j].ip, wanted->ip) &&
                       whole->interfaces[j].link == wanted->link;
        if (!is_there)
            return false;
    }
    return true;
}

void monitor_tick(struct tcp *tcp, uint64_t now)
{
    if (now < tcp->monitor.due)
        return;
    struct mesh_config *fresh = malloc(sizeof *fresh);
    if (fresh)
        *fresh = tcp->config;
    bool is_listed = fresh && interfaces_list(&tcp->monitor.settings, fresh) == 0;
    tcp->monitor.due = is_listed ? NEVER : now + tuning.address_settle_time;
    if (is_listed && !(has_all_of(fresh, &tcp->config) && has_all_of(&tcp->config, fresh))) {
        log_info("this host's addresses have changed: %zu are in use", fresh->interface_count);
        tcp->config = *fresh;
        listeners_add_new(tcp);
        mesh_set_interfaces(tcp->mesh, fresh);
    }
    free(fresh);
}
