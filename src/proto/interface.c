#include "proto/interface.h"

/* Each weight outranks all those below it together. */
enum {
    PER_KIND = 2048,
    SAME_SUBNET = 1024,
    NOT_LINK_LOCAL = 256,
    PER_DOUBLING_OF_SPEED = 4,
    IPV4 = 1, /* shorter headers, and more of them fit an address */
    ASSUMED_SPEED = 1000,
};

int interface_score(const struct interface *interface)
{
    unsigned speed = interface->speed ? interface->speed : ASSUMED_SPEED;
    int doublings = 31 - __builtin_clz(speed);
    return (INTERFACE_LOOPBACK - interface->kind) * PER_KIND +
           (ip_is_link_local(interface->ip) ? 0 : NOT_LINK_LOCAL) +
           doublings * PER_DOUBLING_OF_SPEED + (ip_is_v4(interface->ip) ? IPV4 : 0);
}

int interface_pair_score(const struct interface *local, const struct interface *remote)
{
    int near = interface_score(local);
    int far = interface_score(remote);
    /* Every link has the link-local subnet, so sharing it says nothing. */
    bool neighbours = !ip_is_link_local(remote->ip) && interface_shares_subnet(local, remote->ip);
    return (near < far ? near : far) + (neighbours ? SAME_SUBNET : 0);
}

bool interface_shares_subnet(const struct interface *local, struct ip remote)
{
    return ip_is_v4(local->ip) == ip_is_v4(remote) && ip_in_block(remote, local->ip, local->prefix);
}
