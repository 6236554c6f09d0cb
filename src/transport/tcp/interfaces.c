#include "transport/tcp/interfaces.h"

#include "base/fd.h"
#include "transport/tcp/evidence.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Through a socket, because /sys may belong to another network namespace. */
static bool ask_device(int fd, const char *name, unsigned long question, struct ifreq *request)
{
    snprintf(request->ifr_name, sizeof request->ifr_name, "%.*s", (int)strcspn(name, ":"), name);
    return ioctl(fd, question, request) == 0;
}

static uint32_t speed_of(int fd, const char *name)
{
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    if (!ask_device(fd, name, SIOCETHTOOL, &request))
        return 0;
    /* Not ethtool_cmd_speed(), whose signed shift overflows when the speed is unknown. */
    uint32_t speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
    return speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
}

static bool is_virtual(int fd, const char *name)
{
    static const char *const drivers[] = {"bridge", "openvswitch", "wireguard", "vxlan", "dummy"};
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (void *)&info};
    if (!ask_device(fd, name, SIOCETHTOOL, &request))
        return false;
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcmp(info.driver, drivers[i]) == 0)
            return true;
    return false;
}

static enum interface_kind kind_of(int fd, const struct ifaddrs *entry, struct ip ip)
{
    if (ip_is_loopback(ip))
        return INTERFACE_LOOPBACK;
    if (!(entry->ifa_flags & IFF_RUNNING))
        return INTERFACE_NO_CARRIER;
    bool is_tunnel = entry->ifa_flags & IFF_POINTOPOINT;
    return is_tunnel || is_virtual(fd, entry->ifa_name) ? INTERFACE_VIRTUAL : INTERFACE_PLAIN;
}

static uint8_t prefix_of(const struct ifaddrs *entry, struct ip ip)
{
    if (!entry->ifa_netmask)
        return IP_BITS;
    struct ip mask = ip_from_socket(entry->ifa_netmask);
    size_t first = ip_is_v4(ip) ? IP_V4_OFFSET : 0;
    size_t bits = first * 8;
    for (size_t i = first; i < sizeof mask.bytes; i++)
        bits += (size_t)__builtin_popcount(mask.bytes[i]);
    return (uint8_t)bits;
}

static bool serves_at(const struct settings *settings, struct ip ip)
{
    for (size_t i = 0; i < settings->service_ip_count; i++)
        if (ip_equal(settings->service_ips[i], ip))
            return true;
    return settings->service_ip_count == 0;
}

static struct host_address describe(int fd, const struct ifaddrs *entry,
                                    const struct settings *settings)
{
    struct ip ip = ip_from_socket(entry->ifa_addr);
    struct ifreq request = {0};
    ask_device(fd, entry->ifa_name, SIOCGIFINDEX, &request);
    struct host_address address = {.interface = {.ip = ip,
                                                 .link = (uint32_t)request.ifr_ifindex,
                                                 .speed = speed_of(fd, entry->ifa_name),
                                                 .prefix = prefix_of(entry, ip),
                                                 .kind = (uint8_t)kind_of(fd, entry, ip)}};
    snprintf(address.name, sizeof address.name, "%s", entry->ifa_name);
    if (!(entry->ifa_flags & IFF_UP))
        address.use = USE_DOWN;
    else if (!settings_allow_interface(settings, entry->ifa_name, ip) || !serves_at(settings, ip))
        address.use = USE_EXCLUDED;
    return address;
}

static int best_first(const void *left, const void *right)
{
    const struct host_address *a = left;
    const struct host_address *b = right;
    if (a->use != b->use)
        return (int)a->use - (int)b->use;
    int difference = interface_score(&b->interface) - interface_score(&a->interface);
    return difference ? difference : memcmp(&a->interface.ip, &b->interface.ip, sizeof(struct ip));
}

/* Interfaces take turns at the limited places, and then families, so that one's aliases crowd out
 * no other network. */
static size_t turn_of(const struct host_address *addresses, size_t index)
{
    const struct interface *own = &addresses[index].interface;
    size_t of_family = 0;
    bool is_first = true;
    for (size_t i = 0; i < index && of_family < HOST_IPS_MAX; i++) {
        if (addresses[i].interface.link == own->link) {
            is_first = false;
            of_family += ip_is_v4(addresses[i].interface.ip) == ip_is_v4(own->ip);
        }
    }
    return is_first ? 0 : 1 + of_family;
}

static int likeliest_first(const void *left, const void *right)
{
    const struct host_address *a = left;
    const struct host_address *b = right;
    if (ip_is_link_local(a->interface.ip) != ip_is_link_local(b->interface.ip))
        return ip_is_link_local(a->interface.ip) ? 1 : -1;
    if (a->evidence != b->evidence)
        return (int)b->evidence - (int)a->evidence;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return best_first(a, b);
}

/* Link-local addresses matter only to a host that has no other. */
static bool fit_short_address(const struct host_address *addresses, size_t count)
{
    struct address trial = {0};
    for (size_t i = 0; i < count; i++) {
        struct ip ip = addresses[i].interface.ip;
        if ((!ip_is_link_local(ip) || ip_is_link_local(addresses[0].interface.ip)) &&
            !address_add_ip(&trial, ip))
            return false;
    }
    return true;
}

/* The best keeps its place: a fast network may not have been used yet. */
static void order_for_peers(struct host_address *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        addresses[i].turn = turn_of(addresses, i);
    if (!fit_short_address(addresses, count))
        evidence_gather(addresses, count);
    if (count > 1)
        qsort(addresses + 1, count - 1, sizeof *addresses, likeliest_first);
    for (size_t i = HOST_IPS_MAX; i < count; i++)
        addresses[i].use = USE_TOO_MANY;
}

static void rank(struct host_address *addresses, size_t count)
{
    size_t usable = 0;
    qsort(addresses, count, sizeof *addresses, best_first);
    for (size_t i = 0; i < count && addresses[i].use == USE_YES; i++) {
        /* Loopback serves only a host that has nothing else. */
        if (addresses[i].interface.kind == INTERFACE_LOOPBACK &&
            addresses[0].interface.kind != INTERFACE_LOOPBACK)
            addresses[i].use = USE_LOOPBACK_NEEDLESS;
        else
            usable++;
    }
    order_for_peers(addresses, usable);
}

static bool is_ip(const struct ifaddrs *entry)
{
    return entry->ifa_addr &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

int interfaces_survey(const struct settings *settings, struct host_address **addresses)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) < 0)
        return -errno;
    size_t count = 0;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        count += is_ip(entry);

    int fd = fd_socket(AF_INET, SOCK_DGRAM);
    *addresses = fd < 0 ? NULL : calloc(count + 1, sizeof **addresses);
    if (*addresses) {
        struct host_address *next = *addresses;
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
            if (is_ip(entry))
                *next++ = describe(fd, entry, settings);
        rank(*addresses, count);
    }
    fd_close(fd);
    freeifaddrs(entries);
    if (fd < 0)
        return fd;
    return *addresses ? (int)count : -ENOMEM;
}

int interfaces_list(const struct settings *settings, struct mesh_config *config)
{
    struct host_address *addresses = NULL;
    int count = interfaces_survey(settings, &addresses);
    if (!addresses)
        return count;
    size_t used = 0;
    for (; used < (size_t)count && addresses[used].use == USE_YES; used++) {
        config->interfaces[used] = addresses[used].interface;
        memcpy(config->interface_names[used], addresses[used].name, INTERFACE_NAME_SIZE);
    }
    config->interface_count = used;
    free(addresses);
    return 0;
}

int interfaces_choose(const struct settings *settings, struct mesh_config *config)
{
    int status = interfaces_list(settings, config);
    if (status < 0) {
        log_error("cannot list the network interfaces: %s", error_text(-status));
        return status;
    }
    size_t used = config->interface_count;
    if (used == 0 && settings->service_ip_count > 0) {
        log_error("cannot serve at %s: no interface that weft may use has that address",
                  ip_format(settings->service_ips[0]).text);
        return -EADDRNOTAVAIL;
    }
    if (used > 0 || settings->iface_rule_count == 0)
        return 0;
    log_error("FI_WEFT_IFACE selects no interface that is up and has an address; it takes names, "
              "globs or CIDR blocks, with ^ to exclude");
    return -ENODEV;
}
